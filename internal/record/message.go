package record

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/lazaret-dlq/lazaret"
)

// Message is a message in JSON, in a failure record and in a hook's request alike.
type Message struct {
	ID            scalar          `json:"message_id"`
	Type          scalar          `json:"message_type,omitempty"`
	Contract      scalar          `json:"contract,omitempty"`
	ContentType   scalar          `json:"content_type,omitempty"`
	CorrelationID scalar          `json:"correlation_id,omitempty"`
	CausationID   scalar          `json:"causation_id,omitempty"`
	OrderingKey   scalar          `json:"ordering_key,omitempty"`
	Headers       json.RawMessage `json:"headers,omitempty"`
	// Payload is a JSON body as it stands, a string for a text body, or null for no body.
	Payload       json.RawMessage `json:"payload,omitempty"`
	PayloadBase64 *string         `json:"payload_base64,omitempty"`
}

var null = json.RawMessage("null")

func (m Message) parse() (message lazaret.Message, err error) {
	message = lazaret.Message{
		ID: string(m.ID), Type: string(m.Type), Contract: string(m.Contract), ContentType: string(m.ContentType),
		CorrelationID: string(m.CorrelationID), CausationID: string(m.CausationID), OrderingKey: string(m.OrderingKey),
	}
	if message.Headers, err = parseHeaders(m.Headers); err != nil {
		return message, fmt.Errorf("headers: %w", err)
	}
	message.Body, err = m.body()
	return message, err
}

func (m Message) body() ([]byte, error) {
	hasPayload := m.Payload != nil && !bytes.Equal(m.Payload, null)
	switch {
	case m.PayloadBase64 != nil && hasPayload:
		return nil, errors.New("payload and payload_base64 are both given; give one")
	case m.PayloadBase64 != nil:
		body, err := base64.StdEncoding.DecodeString(*m.PayloadBase64)
		if err != nil {
			return nil, fmt.Errorf("payload_base64: %w", err)
		}
		return body, nil
	case m.Payload == nil:
		return nil, errors.New(`payload is missing; give payload, payload_base64, or "payload": null for a message with no body`)
	case !hasPayload:
		return nil, nil
	case m.Payload[0] == '"':
		text := plainText{}
		err := json.Unmarshal(m.Payload, &text)
		return text, err
	}
	return m.Payload, nil
}

func describe(m lazaret.Message) Message {
	return Message{
		ID: scalar(m.ID), Type: scalar(m.Type), Contract: scalar(m.Contract), ContentType: scalar(m.ContentType),
		CorrelationID: scalar(m.CorrelationID), CausationID: scalar(m.CausationID), OrderingKey: scalar(m.OrderingKey),
		Headers: formatHeaders(m.Headers),
	}
}

// ExactMessage gives the body in the one most readable form that keeps every byte.
func ExactMessage(m lazaret.Message) Message {
	exact := describe(m)
	var compact bytes.Buffer
	switch {
	case m.Body == nil:
		exact.Payload = null
	case !utf8.Valid(m.Body):
		exact.PayloadBase64 = new(base64.StdEncoding.EncodeToString(m.Body))
	case json.Compact(&compact, m.Body) == nil && compact.Len() == len(m.Body) && m.Body[0] != '"' && m.Body[0] != 'n':
		exact.Payload = m.Body
	default:
		exact.Payload = quote(string(m.Body))
	}
	return exact
}

// ReadableMessage gives the body twice: as JSON or text to read, and as its exact bytes.
func ReadableMessage(m lazaret.Message) Message {
	readable := describe(m)
	switch {
	case m.Body == nil || !utf8.Valid(m.Body):
		readable.Payload = null
	case json.Valid(m.Body):
		readable.Payload = m.Body
	default:
		readable.Payload = quote(string(m.Body))
	}
	if m.Body != nil {
		readable.PayloadBase64 = new(base64.StdEncoding.EncodeToString(m.Body))
	}
	return readable
}

func quote(text string) json.RawMessage {
	quoted, _ := Marshal(text) // A string always marshals.
	return quoted
}
