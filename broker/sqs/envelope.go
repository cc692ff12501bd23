package sqs

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"maps"
	"strings"

	"github.com/lazaret-dlq/lazaret"
)

// packedHeaders is the one attribute in which NServiceBus sends all its headers, as a JSON object.
const packedHeaders = "NServiceBus.AmazonSQS.Headers"

// contents is what the envelopes in a body say of the message inside them.
type contents struct {
	id, messageType string
	headers         []lazaret.Header
	// hasFailureHeaders is set when the body itself holds NServiceBus's account of the failure.
	hasFailureHeaders bool
}

// unwrap reads an SNS notification, an EventBridge event or NServiceBus's envelope, or one of the
// last two inside the first. Any other body has no contents.
func unwrap(body []byte) contents {
	var found contents
	if notification, ok := parseNotification(body); ok {
		found.id, found.headers = notification.MessageID, notification.headers()
		body = []byte(notification.Message)
	}
	var event struct {
		ID         string `json:"id"`
		DetailType string `json:"detail-type"`
	}
	if parseMarked(body, `"detail-type"`, &event) && event.DetailType != "" {
		found.id, found.messageType = event.ID, event.DetailType
	}
	var transport struct {
		Headers packed `json:"Headers"`
	}
	if parseMarked(body, `"NServiceBus.`, &transport) && transport.Headers != nil {
		found.id = "" // The headers hold the application's own.
		found.headers = append(found.headers, transport.Headers.headers()...)
		_, found.hasFailureHeaders = transport.Headers["NServiceBus.FailedQ"]
	}
	return found
}

// parseMarked looks for the mark first, which spares most bodies from being parsed.
func parseMarked[T any](body []byte, mark string, into *T) bool {
	return bytes.Contains(body, []byte(mark)) && json.Unmarshal(body, into) == nil
}

// notification is what SNS sends when raw delivery is off.
type notification struct {
	Type       string `json:"Type"`
	MessageID  string `json:"MessageId"`
	TopicARN   string `json:"TopicArn"`
	Subject    string `json:"Subject"`
	Message    string `json:"Message"`
	Attributes map[string]struct {
		Type  string `json:"Type"`
		Value string `json:"Value"`
	} `json:"MessageAttributes"`
}

func parseNotification(body []byte) (notification, bool) {
	var parsed notification
	ok := parseMarked(body, `"TopicArn"`, &parsed) && parsed.Type == "Notification" && parsed.TopicARN != ""
	return parsed, ok
}

func (n notification) headers() []lazaret.Header {
	inner := attributes{"sns.TopicArn": stringAttribute(n.TopicARN)}
	if n.Subject != "" {
		inner["sns.Subject"] = stringAttribute(n.Subject)
	}
	for name, sent := range n.Attributes {
		value := attribute{DataType: sent.Type, Text: sent.Value}
		if value.baseType() == typeBinary {
			value.Binary, _ = base64.StdEncoding.DecodeString(sent.Value) // The body keeps a malformed one.
		}
		inner[name] = value
	}
	return inner.view()
}

// view is the headers of the attributes, after those that are packed in one of them.
func (a attributes) view() []lazaret.Header {
	return append(a.unpack().headers(), a.headers()...)
}

// packed is NServiceBus's headers. A value may be null.
type packed map[string]*string

// unpack returns nil if the attribute is missing or malformed.
func (a attributes) unpack() packed {
	var headers packed
	if text := a[packedHeaders].Text; text == "" || json.Unmarshal([]byte(text), &headers) != nil {
		return nil
	}
	return headers
}

func (p packed) headers() []lazaret.Header {
	values := attributes{}
	for name, value := range p {
		if value != nil {
			values[name] = stringAttribute(*value)
		}
	}
	return values.headers()
}

// strip removes attributes, and packed headers too. A pack that loses none keeps its bytes.
func (a attributes) strip(unwanted func(name string) bool) {
	headers := a.unpack()
	before := len(headers)
	maps.DeleteFunc(headers, func(name string, _ *string) bool { return unwanted(name) || isStamp(name) })
	if len(headers) < before {
		a.repack(headers)
	}
	maps.DeleteFunc(a, func(name string, _ attribute) bool { return unwanted(name) })
}

// replacePacked sets a header that the pack has, and reports whether it has it.
func (a attributes) replacePacked(header lazaret.Header) bool {
	headers := a.unpack()
	_, present := headers[header.Name]
	if present {
		headers[header.Name] = &header.Value
		a.repack(headers)
	}
	return present
}

func (a attributes) repack(headers packed) {
	var repacked strings.Builder
	encoder := json.NewEncoder(&repacked)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(headers) // Text always encodes.
	a[packedHeaders] = attribute{DataType: a[packedHeaders].DataType, Text: strings.TrimSpace(repacked.String())}
}
