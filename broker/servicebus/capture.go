package servicebus

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker/servicebus/wire"
)

// brokerReasons are those that Service Bus itself gives. Their case has varied over the years.
var brokerReasons = []string{
	wire.ReasonMaxDeliveries, wire.ReasonExpired, wire.ReasonNoSession,
	"HeaderSizeExceeded", "MaxTransferHopCountExceeded",
}

const (
	lossMalformed = "Part of the message is not well-formed AMQP. That part is kept as the end of the body, and a replay sends the body as one data section."
	lossNoRoom    = "The message is at a size limit of Service Bus, so a replay may have no room for Lazaret's properties. " +
		"If it fails again, it is matched to its case by its id and body."
	lossForwardedOrder = "The dead letter was forwarded, so it is ordered within its session by when it failed, not by when it was sent."
	// partitionShift is where a sequence number holds its partition.
	partitionShift = 48
)

// capture turns the bytes of a delivery into a dead letter. It cannot fail.
func (b *bus) capture(encoded []byte) (letter lazaret.DeadLetter, lockedUntil time.Time) {
	message, unread := wire.ParseMessage(encoded)
	if unread != nil {
		_, body := splitNative(message)
		message.Body = wire.DataBody(slices.Concat(body, unread))
		letter.Losses = []string{lossMalformed}
	}
	restoreRetriedID(&message)
	letter.Message, letter.Failure, letter.Origin = readMessage(message), b.readFailure(message), b.readOrigin(message)
	if b.settings.Forwarded && letter.Message.OrderingKey != "" {
		letter.Losses = append(letter.Losses, lossForwardedOrder)
	}
	lockedUntil = message.Annotations.Get(wire.AnnotationLockedUntil).Time()
	if letter.Origin.NoRoomForStamp = nearlyFull(message, len(encoded)); letter.Origin.NoRoomForStamp {
		letter.Losses = append(letter.Losses, lossNoRoom)
	}
	return letter, lockedUntil
}

// restoreRetriedID gives a consumer's scheduled copy the producer's id back.
func restoreRetriedID(message *wire.Message) {
	original := message.Application.Get(lazaret.HeaderRetryOf)
	if original.IsText() && strings.HasPrefix(readText(message.Properties.At(wire.PropertyMessageID)), lazaret.RetryIDPrefix) {
		message.Properties = message.Properties.With(wire.PropertyMessageID, optional(wire.String, original.Text()))
		message.Application = message.Application.Without(lazaret.HeaderRetryOf)
	}
}

// nearlyFull reports whether the message, as it was sent, is just under one of the tiers' default
// size limits. The entity's own limit takes the Manage right to read.
func nearlyFull(message wire.Message, deliveredSize int) bool {
	const standardLimit, premiumLimit, replayIDBytes = 256 << 10, 1 << 20, 128
	if deliveredSize <= standardLimit-replayIDBytes || deliveredSize > 2*premiumLimit {
		return false
	}
	dropBrokerFields(&message)
	size := len(message.Encode())
	return slices.ContainsFunc([]int{standardLimit, premiumLimit}, func(limit int) bool { return size > limit-replayIDBytes && size <= limit })
}

func readMessage(message wire.Message) lazaret.Message {
	// A reason that is text is shown in the Failure. Any other stays among the headers.
	sent := message.Application.WithoutFunc(func(name string) bool {
		return (name == wire.DeadLetterReason || name == wire.DeadLetterDescription) && message.Application.Get(name).IsText()
	})
	native, body := splitNative(message)
	return lazaret.Message{
		ID:            readText(message.Properties.At(wire.PropertyMessageID)),
		Type:          readText(message.Properties.At(wire.PropertySubject)),
		ContentType:   readText(message.Properties.At(wire.PropertyContentType)),
		CorrelationID: readText(message.Properties.At(wire.PropertyCorrelationID)),
		OrderingKey:   readText(message.Properties.At(wire.PropertyGroupID)),
		Headers:       readHeaders(sent, 0),
		Body:          body,
		Native:        native,
	}
}

func (b *bus) readFailure(message wire.Message) lazaret.Failure {
	reason := readProse(message.Application.Get(wire.DeadLetterReason))
	description := readProse(message.Application.Get(wire.DeadLetterDescription))
	// The header counts the deliveries that were given back, so not one that ended in a dead letter.
	failure := lazaret.Failure{Attempts: int(message.Header.At(wire.HeaderDeliveryCount).Uint())}
	if b.settings.Transfer || slices.ContainsFunc(brokerReasons, func(known string) bool { return strings.EqualFold(known, reason) }) {
		failure.BrokerReason, failure.BrokerDescription = reason, description
	} else {
		failure.Reason, failure.Description = reason, description
		failure.Attempts++
	}
	if b.settings.Forwarded {
		failure.Attempts = 0 // the count is of deliveries to Lazaret
	}
	return failure
}

// readProse keeps text readable even where some of it is not UTF-8.
func readProse(value wire.Value) string {
	if value.IsText() {
		return strings.ToValidUTF8(value.Text(), "\uFFFD")
	}
	return readText(value)
}

func (b *bus) readOrigin(message wire.Message) lazaret.Origin {
	origin := lazaret.Origin{Broker: Kind, Address: b.entity.path()}
	if b.settings.Forwarded {
		origin.Address = parseEntity(readText(message.Annotations.Get(wire.AnnotationDeadLetterSource))).path()
	}
	enqueued := message.Annotations.Get(wire.AnnotationEnqueuedTime)
	if readTimestamp(enqueued).Type == lazaret.TypeTime {
		origin.EnqueuedAt = enqueued.Time()
	}
	if number := message.Annotations.Get(wire.AnnotationSequence); number.Kind() == wire.KindInt64 {
		sequence := number.Int()
		origin.Sequence = &sequence
		// The time tells apart an entity that was deleted and made again, whose numbers start over.
		origin.DeliveryID = fmt.Sprintf("%s/%s/%d@%d", b.namespace.host, strings.ToLower(b.readPath()), sequence, enqueued.Int())
		if partition := int32(sequence >> partitionShift); partition != 0 {
			origin.Partition = &partition
		}
	}
	return origin
}
