package kafka

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lazaret-dlq/lazaret"
)

// deadLetter turns a record of the dead-letter topic into evidence. It cannot fail.
func (c *cluster) deadLetter(record *kgo.Record) lazaret.DeadLetter {
	message := lazaret.Message{
		OrderingKey: readableKey(record.Key),
		Body:        record.Value,
		Native:      encodeNative(record),
	}
	for _, header := range record.Headers {
		message.Headers = append(message.Headers, readableHeader(header))
	}
	message.ID, message.Type = textOf(message, c.settings.IDHeader), textOf(message, c.settings.TypeHeader)
	stream := fmt.Sprintf("%s/%d", record.Topic, record.Partition)
	return lazaret.DeadLetter{
		Message: message,
		Origin: lazaret.Origin{
			Broker:   kind,
			Address:  c.settings.OriginTopic,
			Assumed:  c.settings.OriginTopic != "",
			Sequence: new(record.Offset),
			Stream:   stream,
			// The time tells apart a topic that was deleted and made again, whose offsets start over.
			DeliveryID: fmt.Sprintf("%s/%d@%d", stream, record.Offset, record.Timestamp.UnixMilli()),
			EnqueuedAt: plausibleTime(record.Timestamp),
		},
	}
}

// textOf returns the value of a header that a setting names, if it does.
func textOf(message lazaret.Message, name string) string {
	if header, found := message.Header(name); found && name != "" {
		return header.Value
	}
	return ""
}

func readableHeader(header kgo.RecordHeader) lazaret.Header {
	name := strings.ToValidUTF8(header.Key, "\uFFFD")
	switch {
	case header.Value == nil:
		return lazaret.Header{Name: name, Type: lazaret.TypeNull}
	case utf8.Valid(header.Value):
		return lazaret.StringHeader(name, string(header.Value))
	}
	return lazaret.Header{Name: name, Type: lazaret.TypeBytes, Value: base64.StdEncoding.EncodeToString(header.Value)}
}

// readableKey spells a binary key in text that a database can index. Small big-endian numbers are
// valid UTF-8, and are told by their zero bytes.
func readableKey(key []byte) string {
	if utf8.Valid(key) && !bytes.Contains(key, []byte{0}) && !bytes.HasPrefix(key, []byte(binaryKey)) {
		return string(key)
	}
	return binaryKey + base64.StdEncoding.EncodeToString(key)
}

const binaryKey = "base64:"

// keyBytes undoes readableKey.
func keyBytes(readable string) []byte {
	encoded, isBinary := strings.CutPrefix(readable, binaryKey)
	if key, err := base64.StdEncoding.DecodeString(encoded); isBinary && err == nil {
		return key
	}
	return []byte(readable)
}

// plausibleTime drops a missing timestamp (-1), and one that a producer gave in the wrong unit,
// whose year JSON cannot hold.
func plausibleTime(timestamp time.Time) time.Time {
	if timestamp = timestamp.UTC(); timestamp.UnixMilli() <= 0 || timestamp.Year() > 9999 {
		return time.Time{}
	}
	return timestamp
}
