// Package sqsbundle puts a consumer's evidence in one SQS attribute. Where a message has all ten
// already, one of them travels in the bundle, and Lazaret puts it back.
package sqsbundle

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/lazaret-dlq/lazaret"
)

// MaxAttributes is SQS's limit for a message.
const MaxAttributes = 10

const displacedField = "lazaret-displaced-attribute"

// Attributes are a message's, by name.
type Attributes = map[string]types.MessageAttributeValue

type displaced struct {
	Name   string  `json:"name"`
	Type   *string `json:"type"`
	Text   *string `json:"text,omitempty"`
	Binary []byte  `json:"binary,omitempty"`
}

// Add returns a copy of own with the evidence.
func Add(own Attributes, evidence map[string]string) Attributes {
	attributes, bundle := Attributes{}, maps.Clone(evidence)
	maps.Copy(attributes, Restore(own))
	delete(attributes, lazaret.HeaderFailureBundle)
	if len(attributes) >= MaxAttributes {
		name := slices.Max(slices.Collect(maps.Keys(attributes)))
		value := attributes[name]
		bundle[displacedField] = encode(displaced{name, value.DataType, value.StringValue, value.BinaryValue})
		delete(attributes, name)
	}
	attributes[lazaret.HeaderFailureBundle] = types.MessageAttributeValue{DataType: new("String"), StringValue: new(encode(bundle))}
	return attributes
}

// Restore returns the attributes with any that Add displaced, which makes eleven.
func Restore(received Attributes) Attributes {
	var bundle map[string]string
	var moved displaced
	text := aws.ToString(received[lazaret.HeaderFailureBundle].StringValue)
	if len(received) < MaxAttributes || json.Unmarshal([]byte(text), &bundle) != nil || json.Unmarshal([]byte(bundle[displacedField]), &moved) != nil {
		return received
	}
	attributes := Attributes{moved.Name: {DataType: moved.Type, StringValue: moved.Text, BinaryValue: moved.Binary}}
	maps.Copy(attributes, received)
	return attributes
}

func encode[T displaced | map[string]string](value T) string {
	encoded, _ := json.Marshal(value) // Text and bytes always encode.
	return string(encoded)
}
