package servicebus

import (
	"github.com/lazaret-dlq/lazaret/broker/servicebus/wire"
)

const (
	// senderCredit is how many messages a client may send before it hears from the server.
	senderCredit = 1000
	// formatBatch marks a transfer in which each data section is a whole message.
	formatBatch = 0x80013700
	// transferOverhead is room for a frame's header and its transfer performative.
	transferOverhead = 64
)

// The positions of a flow's fields that concern a link.
const (
	flowHandle        = 4
	flowDeliveryCount = 5
	flowCredit        = 6
	flowDrain         = 8
)

// link is a client's sender or receiver, on an entity or on a node that answers requests.
type link struct {
	session *session
	name    string
	handle  uint32
	path    string
	// delivers is set where the client receives.
	delivers      bool
	credit        int
	deliveryCount uint32

	// Where the client receives:
	queue        *queue
	sessionID    string
	presettled   bool
	silenced     bool
	replyAddress string
	replies      [][]byte

	// Where the client sends:
	entity   *entity
	arriving wire.List // the fields of the first frame of a transfer that has more to come
	payload  []byte
}

func (l *link) sendFlow(drain bool) {
	s := l.session
	s.send(wire.Flow, wire.Uint32(s.nextIncomingID), wire.Uint32(sessionWindow), wire.Uint32(s.nextOutgoingID), wire.Uint32(sessionWindow),
		wire.Uint32(l.handle), wire.Uint32(l.deliveryCount), wire.Uint32(uint32(l.credit)), nil, wire.Bool(drain))
}

func (l *link) grantCredit() {
	l.credit = senderCredit
	l.sendFlow(false)
}

func (l *link) onFlow(fields wire.List) {
	if !l.delivers {
		return
	}
	inTransit := l.deliveryCount - uint32(fields.At(flowDeliveryCount).Uint())
	l.credit = max(0, int(fields.At(flowCredit).Uint())-int(inTransit))
	l.sendReplies()
	if l.queue != nil {
		l.queue.dispatch()
	}
	if fields.At(flowDrain).Bool() {
		l.deliveryCount += uint32(l.credit)
		l.credit = 0
		l.sendFlow(true)
	}
}

func (l *link) deliver(held *lock) {
	message := held.message.annotated()
	if !l.presettled {
		message.Annotations = message.Annotations.With(wire.Symbol(wire.AnnotationLockedUntil), wire.Timestamp(held.until))
		l.session.unsettled[l.session.nextDeliveryID] = held
	}
	l.transfer(held.deliveryTag(), message.Encode(), l.presettled)
}

func (l *link) sendReplies() {
	for ; l.credit > 0 && len(l.replies) > 0; l.replies = l.replies[1:] {
		l.transfer(wire.Uint32(l.deliveryCount), l.replies[0], true)
	}
}

func (l *link) transfer(tag, message []byte, settled bool) {
	s := l.session
	for more := true; more; s.nextOutgoingID++ {
		size := min(len(message), s.connection.frameSize-transferOverhead)
		more = size < len(message)
		s.connection.send(wire.Frame{
			Channel: s.channel,
			Performative: wire.Composite(wire.Transfer, wire.Uint32(l.handle), wire.Uint32(s.nextDeliveryID),
				wire.Binary(tag), wire.Uint32(0), wire.Bool(settled), wire.Bool(more)),
			Payload: message[:size],
		})
		message = message[size:]
	}
	s.nextDeliveryID++
	l.deliveryCount++
	l.credit--
}

func (l *link) onTransfer(fields wire.List, payload []byte) {
	if l.delivers {
		return
	}
	if l.arriving == nil {
		l.arriving = fields
	}
	l.payload = append(l.payload, payload...)
	aborted := fields.At(wire.TransferAborted).Bool()
	if fields.At(wire.TransferMore).Bool() && !aborted {
		return
	}
	first, whole := l.arriving, l.payload
	l.arriving, l.payload = nil, nil
	l.deliveryCount++
	if l.credit--; l.credit < senderCredit/2 {
		l.grantCredit()
	}
	answer := func(refused *refusal) {
		if !fields.At(wire.TransferSettled).Bool() {
			l.session.settle(true, uint32(first.At(wire.TransferID).Uint()), refused)
		}
	}
	switch {
	case aborted:
	case l.entity == nil:
		answer(nil)
		l.answerRequest(whole)
	default:
		isBatch := first.At(wire.TransferFormat).Uint() == formatBatch
		l.perform(OnSend, func() *refusal { return l.entity.receive(whole, isBatch) }, answer)
	}
}

// receive takes all of a transfer's messages, or none.
func (e *entity) receive(payload []byte, isBatch bool) *refusal {
	if len(payload) > e.server.options.MaxMessageSize {
		return &refusal{"amqp:link:message-size-exceeded", "The message is larger than the limit allowed on the link."}
	}
	encoded := [][]byte{payload}
	if isBatch {
		envelope, _ := wire.ParseMessage(payload)
		encoded = nil
		for _, section := range envelope.Body {
			encoded = append(encoded, section.Value.Data())
		}
	}
	messages := make([]wire.Message, len(encoded))
	for i := range encoded {
		message, unread := wire.ParseMessage(encoded[i])
		if unread != nil {
			return &refusal{"amqp:decode-error", "The message is not well formed."}
		}
		if refused := e.check(message); refused != nil {
			return refused
		}
		messages[i] = message
	}
	for _, message := range messages {
		e.enqueue(message)
	}
	return nil
}
