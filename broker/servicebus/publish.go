package servicebus

import (
	"context"
	"errors"
	"fmt"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/go-amqp"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
)

// refusal explains one of the broker's ways of saying that it has not taken a message.
type refusal struct {
	meaning   string
	permanent bool
}

var errTooLarge = errors.New("with its properties, the message is larger than the entity allows")

var refusals = map[amqp.ErrCond]refusal{
	"com.microsoft:server-busy":       {meaning: "the namespace is throttling requests"},
	"com.microsoft:entity-disabled":   {meaning: "the entity is disabled"},
	amqp.ErrCondResourceLimitExceeded: {meaning: "the entity is full"},
	amqp.ErrCondNotFound:              {meaning: "there is no such entity", permanent: true},
	amqp.ErrCondUnauthorizedAccess:    {meaning: "the credentials are wrong or lack the Send right", permanent: true},
	amqp.ErrCondMessageSizeExceeded:   {meaning: errTooLarge.Error(), permanent: true},
	amqp.ErrCondNotAllowed: {
		meaning:   "the entity does not take this message; it may need a session id, equal to any partition key",
		permanent: true,
	},
}

// Publish implements broker.Broker.
func (b *bus) Publish(ctx context.Context, to broker.Destination, outgoing broker.Outgoing) error {
	path := to.Target.Queue + to.Target.Topic
	if path == "" {
		return fmt.Errorf("%w: the destination names no queue or topic", lazaret.ErrPermanent)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// A message that is refused for its size did not arrive, and may fit with less of the stamp.
	var err error
	for _, stamp := range broker.Stamps(outgoing.Stamp) {
		message, unfit := b.compose(to, outgoing, stamp)
		if unfit != nil {
			return fmt.Errorf("%w: %w", lazaret.ErrPermanent, unfit)
		}
		encoded := message.Encode()
		var stale bool
		if stale, err = b.send(ctx, path, encoded); stale {
			_, err = b.send(ctx, path, encoded)
		}
		if !errors.Is(err, errTooLarge) {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("send to %s: %w", path, err)
	}
	return nil
}

// send reports as stale a connection that turned out to be closed before anything was written.
func (b *bus) send(ctx context.Context, path string, encoded []byte) (stale bool, err error) {
	sender, err := b.senders.acquire(ctx, path)
	if err != nil {
		return false, notSent(err)
	}
	defer sender.users.Done()
	t := &transmission{encoded: encoded, connection: sender.connection}
	if err = sender.link.SendAMQPAnnotatedMessage(ctx, t.sdkMessage(), nil); err == nil {
		return false, nil
	}
	if t.written && t.sameLink() && isRejection(err) {
		return false, notSent(err)
	}
	b.senders.retire(path, sender)
	if !t.written {
		return ctx.Err() == nil, notSent(err)
	}
	// The broker's own words are left out: they can quote the message.
	return false, fmt.Errorf("%w: the broker did not confirm the message (%s)", lazaret.ErrUncertain, conditionOf(err))
}

// isRejection reports whether err is the broker's answer to a transfer, rather than the reason
// why a link or a connection closed under it.
func isRejection(err error) bool {
	_, isAnswer := err.(*amqp.Error) //nolint:errorlint // Wrapped, it is such a reason.
	_, known := refusals[conditionOf(err)]
	return isAnswer && known || errors.Is(err, azservicebus.ErrMessageTooLarge)
}

// notSent describes a failure after which the message has certainly not arrived.
func notSent(err error) error {
	condition := conditionOf(err)
	refused, known := refusals[condition]
	switch {
	case !known:
		return err
	case condition == amqp.ErrCondMessageSizeExceeded:
		return fmt.Errorf("%w: %w (%s)", lazaret.ErrPermanent, errTooLarge, condition)
	case refused.permanent:
		return fmt.Errorf("%w: %s (%s)", lazaret.ErrPermanent, refused.meaning, condition)
	default:
		return fmt.Errorf("%s (%s)", refused.meaning, condition)
	}
}

// conditionOf names a failure, in whichever of its three ways the SDK reports it.
func conditionOf(err error) amqp.ErrCond {
	if sdkErr, ok := errors.AsType[*azservicebus.Error](err); ok {
		switch sdkErr.Code {
		case azservicebus.CodeUnauthorizedAccess:
			return amqp.ErrCondUnauthorizedAccess
		case azservicebus.CodeNotFound:
			return amqp.ErrCondNotFound
		default:
			return amqp.ErrCond(sdkErr.Code)
		}
	}
	if amqpErr, ok := errors.AsType[*amqp.Error](err); ok {
		return amqpErr.Condition
	}
	if errors.Is(err, azservicebus.ErrMessageTooLarge) {
		return amqp.ErrCondMessageSizeExceeded
	}
	return "no answer"
}
