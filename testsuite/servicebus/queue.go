package servicebus

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/lazaret-dlq/lazaret/broker/servicebus/wire"
)

// stored is a message in a queue.
type stored struct {
	message    wire.Message
	sequence   int64
	enqueuedAt time.Time
	// deliveries counts those that were abandoned, or whose lock was lost.
	deliveries int
}

// annotated returns the message with what the broker knows of it.
func (m *stored) annotated() wire.Message {
	message := m.message
	message.Header = message.Header.With(wire.HeaderDeliveryCount, wire.Uint32(uint32(m.deliveries)))
	message.Annotations = message.Annotations.
		With(wire.Symbol(wire.AnnotationSequence), wire.Int64(m.sequence)).
		With(wire.Symbol(wire.AnnotationEnqueuedTime), wire.Timestamp(m.enqueuedAt))
	if message.Properties == nil {
		message.Properties = wire.List{} // clients read the delivery count only beside properties
	}
	return message
}

func (m *stored) setProperties(properties wire.Map) {
	for _, entry := range properties {
		m.message.Application = m.message.Application.With(wire.String(entry.Key.Text()), entry.Value)
	}
}

func (m *stored) session() string { return m.message.Properties.At(wire.PropertyGroupID).Text() }

func (m *stored) expired(now time.Time) bool {
	ttl := time.Duration(m.message.Header.At(wire.HeaderTTL).Uint()) * time.Millisecond
	return ttl > 0 && now.Sub(m.enqueuedAt) > ttl
}

type lockToken = uuid.UUID

// lock is a delivery that awaits its outcome.
type lock struct {
	token   lockToken
	message *stored
	holder  *link
	until   time.Time
}

// deliveryTag is the token in the byte order of a .NET GUID.
func (l *lock) deliveryTag() []byte {
	tag := l.token
	slices.Reverse(tag[0:4])
	slices.Reverse(tag[4:6])
	slices.Reverse(tag[6:8])
	return tag[:]
}

// queue is what one path delivers: the messages of an entity, or its dead letters.
type queue struct {
	entity           *entity
	holdsDeadLetters bool
	ready            []*stored // by sequence
	locks            map[lockToken]*lock
	receivers        []*link
	states           map[string][]byte // by session
}

func (q *queue) count() int { return len(q.ready) + len(q.locks) }

func (q *queue) hasSessions() bool { return q.entity.options.RequiresSession && !q.holdsDeadLetters }

func (q *queue) position(sequence int64) int {
	i, _ := slices.BinarySearchFunc(q.ready, sequence, func(m *stored, sequence int64) int {
		return cmp.Compare(m.sequence, sequence)
	})
	return i
}

func (q *queue) add(message *stored) {
	q.insert(message)
	q.dispatch()
}

func (q *queue) insert(message *stored) {
	q.ready = slices.Insert(q.ready, q.position(message.sequence), message)
}

func (q *queue) peek(fromSequence int64, limit int) []*stored {
	found := q.ready[q.position(fromSequence):]
	found = slices.Clone(found[:min(limit, len(found))])
	for _, held := range q.locks {
		if held.message.sequence >= fromSequence {
			found = append(found, held.message)
		}
	}
	slices.SortFunc(found, func(a, b *stored) int { return cmp.Compare(a.sequence, b.sequence) })
	return found[:min(limit, len(found))]
}

// dispatch delivers what the receivers have credit for.
func (q *queue) dispatch() {
	now := q.entity.server.now()
	for _, receiver := range q.receivers {
		for receiver.credit > 0 && !receiver.silenced {
			message := q.take(receiver)
			if message == nil {
				break
			}
			if !q.holdsDeadLetters && message.expired(now) {
				q.expire(message)
				continue
			}
			held := &lock{token: uuid.New(), message: message, holder: receiver, until: now.Add(q.entity.options.LockDuration)}
			if !receiver.presettled {
				q.locks[held.token] = held
			}
			receiver.deliver(held)
		}
	}
}

func (q *queue) take(receiver *link) *stored {
	i := slices.IndexFunc(q.ready, func(m *stored) bool { return !q.hasSessions() || m.session() == receiver.sessionID })
	if i < 0 {
		return nil
	}
	message := q.ready[i]
	copy(q.ready[1:], q.ready[:i])
	q.ready[0] = nil
	q.ready = q.ready[1:]
	return message
}

func (q *queue) expire(message *stored) {
	if q.entity.options.DeadLetterOnExpiry {
		q.entity.deadLetter(message, because(wire.ReasonExpired, "The message expired and was dead lettered."))
	}
}

// outcome is what a receiver decides about a delivery.
type outcome int

const (
	unsupported outcome = iota
	completed
	released
	abandoned
	deadLettered
)

var errLockLost = &refusal{conditionLockLost, "The lock supplied is invalid. Either the lock expired, or the message has already been removed from the queue."}

// settle ends a lock, or says why it cannot.
func (q *queue) settle(token lockToken, result outcome, properties wire.Map) *refusal {
	held := q.locks[token]
	switch {
	case held == nil:
		return errLockLost
	case result == unsupported:
		return &refusal{conditionNotImplemented, "The double does not defer messages."}
	case result == deadLettered && q.holdsDeadLetters:
		return &refusal{conditionNotAllowed, "A message cannot be dead-lettered from a dead-letter queue."}
	}
	delete(q.locks, token)
	held.message.setProperties(properties)
	switch result {
	case released:
		q.insert(held.message)
	case abandoned:
		q.abandon(held.message)
	case deadLettered:
		q.entity.deadLetter(held.message, nil)
	case completed, unsupported:
	}
	q.dispatch()
	return nil
}

func (q *queue) abandon(message *stored) {
	if !q.holdsDeadLetters {
		message.deliveries++
		if limit := q.entity.options.MaxDeliveryCount; message.deliveries >= limit {
			description := fmt.Sprintf("Message could not be consumed after %d delivery attempts.", limit)
			q.entity.deadLetter(message, because(wire.ReasonMaxDeliveries, description))
			return
		}
	}
	q.insert(message)
}

// unlockWhere takes back the messages whose lock is lost.
func (q *queue) unlockWhere(isLost func(*lock) bool) {
	for token, held := range q.locks {
		if isLost(held) {
			delete(q.locks, token)
			q.abandon(held.message)
		}
	}
	q.dispatch()
}

// lockSession gives a receiver the session that it names, or for a null the first that is free.
func (q *queue) lockSession(wanted wire.Value) (string, *refusal) {
	isFree := func(session string) bool {
		return !slices.ContainsFunc(q.receivers, func(other *link) bool { return other.sessionID == session })
	}
	if !wanted.IsNull() {
		if !isFree(wanted.Text()) {
			return "", &refusal{"com.microsoft:session-cannot-be-locked", "The session is locked by another receiver."}
		}
		return wanted.Text(), nil
	}
	for _, message := range q.ready {
		if isFree(message.session()) {
			return message.session(), nil
		}
	}
	return "", &refusal{"com.microsoft:timeout", "No session is available."}
}
