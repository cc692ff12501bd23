package rabbitmq

import (
	"cmp"
	"math"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// The reasons for which a consumer, and not time or space, ends a message.
const (
	reasonRejected      = "rejected"
	reasonDeliveryLimit = "delivery_limit"
)

var reasonDescriptions = map[string]string{
	reasonRejected:      "The consumer rejected the message.",
	reasonDeliveryLimit: "The message was delivered more often than its queue's delivery limit allows.",
	"expired":           "The message's time to live ran out.",
	"maxlen":            "The queue was longer than its limit.",
}

// death is RabbitMQ's record of the times that a message died in one queue for one reason.
type death struct {
	queue       string
	reason      string
	count       int
	first, last time.Time
	// routingKey is the one that the message came to the queue with.
	routingKey string
	// hadExpiry means that dead-lettering took away a time to live of the message's own.
	hadExpiry bool
}

func (d death) byConsumer() bool {
	return d.reason == reasonRejected || d.reason == reasonDeliveryLimit
}

// decisiveDeath finds the death that tells where a message failed: the newest that a consumer
// caused, since in a retry loop the very newest may be an expiry in a wait queue.
func decisiveDeath(headers amqp.Table) (death, bool) {
	deaths := readDeaths(headers["x-death"])
	if len(deaths) == 0 {
		deaths = readDeaths(headers["x-opt-deaths"])
	}
	if len(deaths) == 0 {
		return death{}, false
	}
	return deaths[max(0, slices.IndexFunc(deaths, death.byConsumer))], true
}

// readDeaths reads either header, newest first. Any publisher can write them, so it skips what is malformed.
func readDeaths(header any) []death {
	entries, _ := header.([]any)
	var deaths []death
	for _, entry := range entries {
		fields, _ := entry.(amqp.Table)
		read := death{
			queue:     as[string](fields["queue"]),
			reason:    as[string](fields["reason"]),
			count:     deathCount(fields["count"]),
			first:     cmp.Or(plausibleTime(fields["time"]), plausibleTime(fields["first-time"])),
			last:      plausibleTime(fields["last-time"]),
			hadExpiry: fields["original-expiration"] != nil || fields["ttl"] != nil,
		}
		if read.count == 1 {
			read.last = cmp.Or(read.last, read.first)
		}
		if keys := as[[]any](fields["routing-keys"]); len(keys) > 0 {
			read.routingKey = as[string](keys[0])
		}
		if read.queue != "" && read.reason != "" && max(len(read.queue), len(read.routingKey)) <= maxShortString {
			deaths = append(deaths, read)
		}
	}
	return deaths
}

// deathCount allows for the narrower types that a trip through another client leaves.
func deathCount(value any) int {
	count := max(as[int64](value), int64(as[int32](value)), int64(as[uint32](value)), int64(as[int16](value)), int64(as[int8](value)))
	return int(min(count, math.MaxInt32))
}

// plausibleTime is zero for a time that JSON cannot write, such as milliseconds taken for seconds.
func plausibleTime(value any) time.Time {
	const endOfYear9999 = 253402300799
	at := as[time.Time](value)
	if at.Unix() <= 0 || at.Unix() > endOfYear9999 {
		return time.Time{}
	}
	return at
}

// as returns the value if it has that type, and else the type's zero.
func as[T any](value any) T {
	typed, _ := value.(T)
	return typed
}
