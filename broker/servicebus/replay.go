package servicebus

import (
	"math"

	"github.com/google/uuid"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
	"github.com/lazaret-dlq/lazaret/broker/servicebus/wire"
)

// brokerAnnotations describe one stay in a queue, and would be false on the next.
var brokerAnnotations = []string{
	wire.AnnotationSequence, wire.AnnotationEnqueuedTime, wire.AnnotationLockedUntil, wire.AnnotationDeadLetterSource,
	"x-opt-enqueue-sequence-number", "x-opt-scheduled-enqueue-time", "x-opt-message-state", "x-opt-partition-id", "x-opt-lock-token",
}

// compose builds the message to send, with that much of its stamp.
func (b *bus) compose(to broker.Destination, outgoing broker.Outgoing, stamp []lazaret.Header) (wire.Message, error) {
	build := fromFields
	if isNative(outgoing.Message.Native) {
		build = fromNative
	}
	message, err := build(outgoing)
	if err != nil {
		return wire.Message{}, err
	}
	dropBrokerFields(&message)
	if outgoing.Strip != nil {
		message.Application = message.Application.WithoutFunc(outgoing.Strip)
	}
	// What is left out of the stamp must not stay behind from an earlier replay.
	for _, header := range outgoing.Stamp {
		message.Application = message.Application.Without(header.Name)
	}
	for _, header := range stamp {
		setProperty(&message, header.Name, header.Value)
	}
	if property := b.settings.TargetProperty; property != "" && to.Target.Topic != "" {
		message.Application = message.Application.Without(property)
		if !to.FanOut {
			setProperty(&message, property, parseEntity(to.Address).subscription)
		}
	}
	if b.settings.FreshID {
		renewID(&message, outgoing.ReplayID)
	}
	return message, nil
}

func fromNative(outgoing broker.Outgoing) (wire.Message, error) {
	message, shape, err := parseNative(outgoing.Message.Native)
	if !outgoing.Rewritten {
		message.Body = restoreBody(shape, outgoing.Message.Body)
		return message, err
	}
	message.Body = reshapeBody(shape, outgoing.Message.Body)
	message.Properties = message.Properties.
		With(wire.PropertyMessageID, optional(wire.String, outgoing.Message.ID)).
		With(wire.PropertySubject, optional(wire.String, outgoing.Message.Type))
	return message, err
}

func fromFields(outgoing broker.Outgoing) (wire.Message, error) {
	fields := outgoing.Message
	application, err := writeHeaders(fields.Headers)
	return wire.Message{
		Properties: wire.List{}.
			With(wire.PropertyMessageID, optional(wire.String, fields.ID)).
			With(wire.PropertySubject, optional(wire.String, fields.Type)).
			With(wire.PropertyCorrelationID, optional(wire.String, fields.CorrelationID)).
			With(wire.PropertyContentType, optional(wire.Symbol, fields.ContentType)).
			With(wire.PropertyGroupID, optional(wire.String, fields.OrderingKey)),
		Application: application,
		Body:        wire.DataBody(fields.Body),
	}, err
}

func optional(encode func(string) wire.Value, text string) wire.Value {
	if text == "" {
		return nil
	}
	return encode(text)
}

func dropBrokerFields(message *wire.Message) {
	message.Header = message.Header.With(wire.HeaderDeliveryCount, nil).With(wire.HeaderFirstAcquirer, nil)
	// This is how "never" is delivered. Sent back, it would mean 49 days.
	if message.Header.At(wire.HeaderTTL).Uint() == math.MaxUint32 {
		message.Header = message.Header.With(wire.HeaderTTL, nil)
	}
	message.DeliveryAnnotations = nil
	if message.Annotations = message.Annotations.Without(brokerAnnotations...); len(message.Annotations) == 0 {
		message.Annotations = nil
	}
	message.Properties = message.Properties.With(wire.PropertyAbsoluteExpiry, nil)
	message.Application = message.Application.Without(wire.DeadLetterReason, wire.DeadLetterDescription)
}

func setProperty(message *wire.Message, name, value string) {
	message.Application = message.Application.With(wire.String(name), wire.String(value))
}

// renewID derives the id from the attempt, so that duplicate detection still drops a second try.
func renewID(message *wire.Message, replayID string) {
	old := readText(message.Properties.At(wire.PropertyMessageID))
	if old != "" && message.Application.Get(lazaret.HeaderOriginalID) == nil {
		setProperty(message, lazaret.HeaderOriginalID, old)
	}
	fresh := uuid.NewSHA1(uuid.NameSpaceURL, []byte("lazaret:"+replayID+"/"+old))
	message.Properties = message.Properties.With(wire.PropertyMessageID, wire.String(fresh.String()))
}
