package sqs

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/sqsbundle"
)

// A native form is a version line and then JSON. Stored forms outlive releases: add fields, or a
// new version beside this one.
const (
	nativeFamily  = "sqs/"
	nativeVersion = nativeFamily + "1\n"
)

// The data types of attributes. Each may be followed by a dot and a label.
const (
	typeString = "String"
	typeNumber = "Number"
	typeBinary = "Binary"
)

// typeDecimal shows a Number that is no int64. SQS allows 38 digits.
const typeDecimal lazaret.HeaderType = "number"

// native is all of a message but its body.
type native struct {
	MessageID  string     `json:"message_id"`
	Attributes attributes `json:"attributes"`
	// System holds the attributes that SQS keeps, under its names for them.
	System map[types.MessageSystemAttributeName]string `json:"system"`
}

// attributes are a message's own, by name.
type attributes map[string]attribute

type attribute struct {
	DataType string `json:"type"`
	Text     string `json:"text,omitempty"`
	Binary   []byte `json:"binary,omitempty"`
}

func nativeOf(message types.Message) native {
	captured := native{
		MessageID:  aws.ToString(message.MessageId),
		Attributes: attributes{},
		System:     map[types.MessageSystemAttributeName]string{},
	}
	for name, value := range sqsbundle.Restore(message.MessageAttributes) {
		captured.Attributes[name] = attribute{aws.ToString(value.DataType), aws.ToString(value.StringValue), value.BinaryValue}
	}
	for name, value := range message.Attributes {
		captured.System[types.MessageSystemAttributeName(name)] = value
	}
	return captured
}

func (n native) encode() []byte {
	encoded, _ := json.Marshal(n) // Text and bytes always encode.
	return append([]byte(nativeVersion), encoded...)
}

func isNative(encoded []byte) bool { return bytes.HasPrefix(encoded, []byte(nativeFamily)) }

func decodeNative(encoded []byte) (native, error) {
	var decoded native
	if fields, known := bytes.CutPrefix(encoded, []byte(nativeVersion)); !known || json.Unmarshal(fields, &decoded) != nil {
		return native{}, errors.New("the stored message is damaged, or was written by a newer Lazaret")
	}
	return decoded, nil
}

// headers returns the readable view, sorted by name since SQS keeps no order.
func (a attributes) headers() []lazaret.Header {
	var headers []lazaret.Header
	for _, name := range slices.Sorted(maps.Keys(a)) {
		value := a[name]
		header := lazaret.StringHeader(name, value.Text)
		switch value.baseType() {
		case typeBinary:
			header.Type, header.Value = lazaret.TypeBytes, base64.StdEncoding.EncodeToString(value.Binary)
		case typeNumber:
			header.Type = typeDecimal
			if _, err := strconv.ParseInt(value.Text, 10, 64); err == nil {
				header.Type = lazaret.TypeInt
			}
		}
		headers = append(headers, header)
	}
	return headers
}

// size is what the attributes add towards a message's limit.
func (a attributes) size() (size int) {
	for name, value := range a {
		size += len(name) + len(value.DataType) + len(value.Text) + len(value.Binary)
	}
	return size
}

func (a attributes) forSDK() map[string]types.MessageAttributeValue {
	converted := make(map[string]types.MessageAttributeValue, len(a))
	for name, value := range a {
		sent := types.MessageAttributeValue{DataType: &value.DataType, BinaryValue: value.Binary}
		if value.baseType() != typeBinary {
			sent.StringValue = &value.Text
		}
		converted[name] = sent
	}
	return converted
}

func (a attribute) baseType() string {
	base, _, _ := strings.Cut(a.DataType, ".")
	return base
}

func stringAttribute(text string) attribute { return attribute{DataType: typeString, Text: text} }

// attributeOf converts a header that SQS did not write. Types that SQS lacks become text.
func attributeOf(header lazaret.Header) (converted attribute, err error) {
	switch header.Type {
	case lazaret.TypeBytes:
		converted.DataType = typeBinary
		converted.Binary, err = base64.StdEncoding.DecodeString(header.Value)
	case lazaret.TypeInt, lazaret.TypeFloat, typeDecimal:
		converted = attribute{DataType: typeNumber, Text: header.Value}
	case lazaret.TypeList, lazaret.TypeTable:
		var items []byte
		items, err = json.Marshal(header.Items)
		converted = stringAttribute(string(items))
	default:
		converted = stringAttribute(header.Value)
	}
	if err != nil || len(converted.Text)+len(converted.Binary) == 0 {
		return attribute{}, fmt.Errorf("header %q is empty or malformed, and SQS cannot carry it", header.Name)
	}
	return converted, nil
}
