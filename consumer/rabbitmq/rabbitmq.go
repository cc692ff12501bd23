// Package rabbitmq is the consumer's transport for a RabbitMQ queue. A retry waits in a quorum
// queue that the transport declares, named "<queue>.wait.<longest delay>ms".
package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lazaret-dlq/lazaret/consumer"
)

const (
	connectTimeout = 30 * time.Second
	closeTimeout   = 3 * time.Second
)

// Options name a queue and its dead-letter queue. Both must exist.
type Options struct {
	// URL is an amqp:// or amqps:// URI.
	URL                    string
	Queue, DeadLetterQueue string
	// Prefetch is the most messages held at once. The default is 32.
	Prefetch int
}

type transport struct {
	Options
	// link is nil while there is no connection.
	link *link
}

// link is one connection. A delivery can be settled only on the link that brought it.
type link struct {
	socket     net.Conn
	connection *amqp.Connection
	channel    *amqp.Channel
	arrivals   <-chan amqp.Delivery
	publisher  publisher
}

// New connects. A connection that is lost later is made again.
func New(options Options) (consumer.Transport, error) {
	if options.URL == "" || options.Queue == "" || options.DeadLetterQueue == "" || options.Queue == options.DeadLetterQueue {
		return nil, errors.New("rabbitmq: URL, Queue and another queue as DeadLetterQueue are required")
	}
	t := &transport{Options: options}
	if err := t.connect(context.Background()); err != nil {
		return nil, err
	}
	return t, nil
}

func (t *transport) connect(ctx context.Context) error {
	if _, err := amqp.ParseURI(t.URL); err != nil {
		return errors.New("rabbitmq: URL is not an AMQP URI") // The cause would quote the password.
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	// The client's calls ignore ctx, and end only with their socket.
	var socket net.Conn
	keepOpen := func() bool { return true }
	connection, err := amqp.DialConfig(t.URL, amqp.Config{Locale: "en_US", Dial: func(network, address string) (_ net.Conn, err error) {
		if socket, err = new(net.Dialer).DialContext(ctx, network, address); err == nil {
			keepOpen = context.AfterFunc(ctx, func() { _ = socket.Close() })
		}
		return socket, err
	}})
	if err != nil {
		return fmt.Errorf("rabbitmq: %w", err)
	}
	channel, arrivals, err := t.subscribe(connection)
	if err != nil {
		_ = connection.Close()
		return fmt.Errorf("rabbitmq: %w", err)
	}
	keepOpen()
	t.link = &link{socket: socket, connection: connection, channel: channel, arrivals: arrivals, publisher: newPublisher(connection)}
	return nil
}

func (t *transport) subscribe(connection *amqp.Connection) (*amqp.Channel, <-chan amqp.Delivery, error) {
	channel, err := connection.Channel()
	if err != nil {
		return nil, nil, err
	}
	if _, err := channel.QueueDeclarePassive(t.DeadLetterQueue, true, false, false, false, nil); err != nil {
		return nil, nil, err
	}
	if err := channel.Qos(cmp.Or(t.Prefetch, 32), 0, false); err != nil {
		return nil, nil, err
	}
	arrivals, err := channel.Consume(t.Queue, "", false, false, false, false, nil)
	return channel, arrivals, err
}

func (t *transport) Receive(ctx context.Context, _ int) ([]consumer.Delivery, error) {
	if t.link == nil {
		if err := t.connect(ctx); err != nil {
			return nil, err
		}
	}
	select {
	case received, open := <-t.link.arrivals:
		if !open {
			return nil, errors.Join(errors.New("rabbitmq: the subscription has ended"), t.Close(ctx))
		}
		return []consumer.Delivery{&delivery{options: &t.Options, publisher: &t.link.publisher, channel: t.link.channel, received: received}}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (t *transport) Ordered() bool { return false }

func (t *transport) Close(context.Context) error {
	closing := t.link
	if t.link = nil; closing == nil || closing.connection.IsClosed() {
		return nil
	}
	// A blocked broker never answers, but its heartbeats keep moving a deadline for reading.
	defer time.AfterFunc(closeTimeout, func() { _ = closing.socket.Close() }).Stop()
	return closing.connection.Close()
}
