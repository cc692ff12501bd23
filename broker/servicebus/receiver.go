package servicebus

import (
	"context"
	"errors"
	"fmt"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
)

// peekPageSize is the most that Service Bus returns from one peek.
const peekPageSize = 250

var errUnsealed = errors.New("the client decoded a message that should have reached it sealed")

// receiver reads the source's dead letters over a connection of its own, so that no failure
// elsewhere can cost it its locks.
type receiver struct {
	bus        *bus
	connection *connection
	link       *azservicebus.Receiver
}

func (b *bus) newReceiver() (*receiver, error) {
	if b.settings.Discover != "" {
		return nil, errPattern
	}
	connection, err := b.namespace.connect()
	if err != nil {
		return nil, err
	}
	// To the SDK a queue's name is only a path, so this reaches a subscription as well.
	link, err := connection.client.NewReceiverForQueue(b.readPath(), nil)
	if err != nil {
		connection.close()
		return nil, err
	}
	return &receiver{bus: b, connection: connection, link: link}, nil
}

// unseal returns the bytes that the broker sent.
func unseal(message *azservicebus.ReceivedMessage) ([]byte, error) {
	if raw := message.RawAMQPMessage; len(raw.Body.Data) != 1 || raw.MessageAnnotations != nil {
		return nil, errUnsealed
	}
	return message.Body, nil
}

func (r *receiver) peek(ctx context.Context, fromSequence int64, limit int) ([]lazaret.DeadLetter, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	messages, err := r.link.PeekMessages(ctx, limit, &azservicebus.PeekMessagesOptions{FromSequenceNumber: &fromSequence})
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", r.bus.readPath(), err)
	}
	letters := make([]lazaret.DeadLetter, len(messages))
	for i, message := range messages {
		encoded, err := unseal(message)
		if err != nil {
			return nil, err
		}
		letters[i], _ = r.bus.capture(encoded)
	}
	return letters, nil
}

// Peek implements broker.Peeker. When see stops early, the count comes from the management API,
// or failing that from peeking at the rest.
func (b *bus) Peek(ctx context.Context, see func(lazaret.DeadLetter) bool) (broker.Backlog, error) {
	if see == nil {
		return b.count(ctx)
	}
	r, err := b.newReceiver()
	if err != nil {
		return broker.Backlog{}, err
	}
	defer r.connection.close() //nolint:contextcheck // It must close after ctx has ended too.
	var backlog broker.Backlog
	for from, showing := int64(0), true; ; {
		page, err := r.peek(ctx, from, peekPageSize)
		if err != nil || len(page) == 0 {
			return backlog, err
		}
		for _, letter := range page {
			if showing && !see(letter) {
				if counts, err := b.namespace.management.counts(ctx, b.entity); err == nil {
					return broker.Backlog{Count: counts.of(b.settings)}, nil
				}
				showing = false
			}
			backlog.Count++
		}
		last := page[len(page)-1].Origin.Sequence
		if last == nil || *last < from {
			return backlog, errors.New("the broker's sequence numbers do not lead to a next page")
		}
		from = *last + 1
	}
}

// count asks the management API. Failing that, one peeked message tells whether there are any.
func (b *bus) count(ctx context.Context) (broker.Backlog, error) {
	if b.settings.Discover != "" {
		return broker.Backlog{}, errPattern
	}
	if counts, err := b.namespace.management.counts(ctx, b.entity); err == nil {
		return broker.Backlog{Count: counts.of(b.settings)}, nil
	}
	r, err := b.newReceiver()
	if err != nil {
		return broker.Backlog{}, err
	}
	defer r.connection.close() //nolint:contextcheck // It must close after ctx has ended too.
	first, err := r.peek(ctx, 0, 1)
	return broker.Backlog{Unknown: len(first) > 0}, err
}
