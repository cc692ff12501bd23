package servicebus

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/google/uuid"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/consumer"
)

// neverExpires is how "no time to live" is delivered. Sent back, it would mean 49 days.
const neverExpires = math.MaxUint32 * time.Millisecond

// delivery is a message outside any session.
type delivery struct {
	held
	transport *transport
	scheduled bool
}

func (d *delivery) Retry(ctx context.Context, after time.Duration, history consumer.History) error {
	if !d.scheduled {
		if err := d.transport.sender.SendAMQPAnnotatedMessage(ctx, d.scheduledCopy(after, history), nil); err != nil {
			return err
		}
		d.scheduled = true
	}
	return d.Complete(ctx)
}

func (d *delivery) scheduledCopy(after time.Duration, history consumer.History) *azservicebus.AMQPAnnotatedMessage {
	raw := d.received.RawAMQPMessage
	properties := *cmp.Or(raw.Properties, &azservicebus.AMQPAnnotatedMessageProperties{})
	properties.MessageID, properties.AbsoluteExpiryTime = d.retryID(), nil
	next := &azservicebus.AMQPAnnotatedMessage{
		Body: raw.Body, Footer: raw.Footer, Properties: &properties, ApplicationProperties: map[string]any{},
		// The wire has milliseconds, and a retry must not be early.
		MessageAnnotations: map[any]any{"x-opt-scheduled-enqueue-time": time.Now().Add(after + time.Millisecond)},
	}
	if key := d.received.PartitionKey; key != nil {
		next.MessageAnnotations["x-opt-partition-key"] = *key
	}
	if raw.Header != nil {
		next.Header = &azservicebus.AMQPAnnotatedMessageHeader{Durable: raw.Header.Durable, Priority: raw.Header.Priority}
		if raw.Header.TTL != neverExpires {
			next.Header.TTL = raw.Header.TTL
		}
	}
	maps.Copy(next.ApplicationProperties, raw.ApplicationProperties)
	maps.Copy(next.ApplicationProperties, asProperties(history.Headers()))
	next.ApplicationProperties[lazaret.HeaderRetryOf] = d.Message().ID
	if d.transport.Topic != "" {
		next.ApplicationProperties[d.transport.TargetProperty] = d.transport.Subscription
	}
	return next
}

// retryID is new, since duplicate detection would silently drop a copy under the old id. It is
// derived from the delivery, so that detection does drop a second copy of the same one.
func (d *delivery) retryID() string {
	name := fmt.Sprint(d.transport.Options, d.received.MessageID, d.sequence(),
		cmp.Or(d.received.EnqueuedTime, new(time.Time)).UnixMilli())
	return lazaret.RetryIDPrefix + uuid.NewSHA1(uuid.NameSpaceURL, []byte(name)).String()
}

func (d *delivery) LockDuration() time.Duration {
	return lockDuration(*cmp.Or(d.received.LockedUntil, new(time.Time)))
}

func (d *delivery) Renew(ctx context.Context) error {
	return markGone(d.transport.receiver.RenewMessageLock(ctx, d.received, nil))
}
