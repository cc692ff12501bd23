package rabbitmq

import (
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lazaret-dlq/lazaret/config"
)

// keyMemory is how long the answers about routing keys are trusted. Asking for each message would
// cost a channel, and a line in RabbitMQ's log.
const keyMemory = 5 * time.Second

// router addresses replays.
//
// Only the default exchange reaches one queue and no other, and it routes by the queue's name. But
// consumers dispatch on the routing key, and a dead-letter exchange may be bound by it, so that a
// second failure under another key is dropped. So a replay keeps its key and names its queue in
// BCC, whenever it is certain that the key is not itself the name of a queue.
type router struct {
	mutex    sync.Mutex
	since    time.Time
	freeKeys map[string]bool
}

func (r *router) route(conn *connection, message replay, target config.Target) (envelope, error) {
	if target.Topic != "" {
		return envelope{exchange: target.Topic, routingKey: message.routingKey}, nil
	}
	if message.hasRoutingKey && message.routingKey != target.Queue {
		free, err := r.namesNoQueue(conn, message.routingKey)
		if err != nil {
			return envelope{}, err
		}
		if free {
			return envelope{routingKey: message.routingKey, blindCopy: target.Queue}, nil
		}
	}
	return envelope{routingKey: target.Queue}, nil
}

func (r *router) namesNoQueue(conn *connection, key string) (bool, error) {
	if key == "" {
		return true, nil
	}
	// The default exchange gives some "amq." names a meaning of its own.
	if strings.HasPrefix(key, "amq.") || !utf8.ValidString(key) || len(key) > maxShortString {
		return false, nil
	}
	r.mutex.Lock()
	if time.Since(r.since) > keyMemory {
		r.since, r.freeKeys = time.Now(), map[string]bool{}
	}
	answers := r.freeKeys
	free, known := answers[key]
	r.mutex.Unlock()
	if known {
		return free, nil
	}

	_, err := conn.describeQueue(key)
	if err != nil && (refusal(err) == 0 || conn.IsClosed()) {
		return false, err
	}
	// A queue whose node is down is "not found" as well, in other words.
	free = refusal(err) == amqp.NotFound && strings.Contains(err.Error(), "NOT_FOUND - no queue")
	r.mutex.Lock()
	defer r.mutex.Unlock()
	answers[key] = free
	return free, nil
}
