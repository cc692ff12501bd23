package kafka

import (
	"bytes"
	"encoding/json"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A native form is a version line and then JSON. Stored forms outlive releases: add fields, or a
// new version beside this one.
const (
	nativeFamily  = "kafka/"
	nativeVersion = nativeFamily + "1\n"
)

// nativeRecord is all of a record but its value. JSON keeps nil (null) apart from empty ("").
type nativeRecord struct {
	Key         []byte         `json:"key"`
	Headers     []nativeHeader `json:"headers"`
	TimestampMS int64          `json:"timestamp_ms"`
}

// nativeHeader holds its name as bytes, since brokers do not check that it is UTF-8.
type nativeHeader struct {
	Name  []byte `json:"name"`
	Value []byte `json:"value"`
}

func encodeNative(record *kgo.Record) []byte {
	native := nativeRecord{
		Key:         record.Key,
		Headers:     make([]nativeHeader, len(record.Headers)),
		TimestampMS: record.Timestamp.UnixMilli(),
	}
	for i, header := range record.Headers {
		native.Headers[i] = nativeHeader{Name: []byte(header.Key), Value: header.Value}
	}
	encoded, _ := json.Marshal(native) // Bytes and integers always encode.
	return append([]byte(nativeVersion), encoded...)
}

func isNative(encoded []byte) bool { return bytes.HasPrefix(encoded, []byte(nativeFamily)) }

func decodeNative(encoded []byte) (*kgo.Record, error) {
	var native nativeRecord
	if fields, known := bytes.CutPrefix(encoded, []byte(nativeVersion)); !known || json.Unmarshal(fields, &native) != nil {
		return nil, errors.New("the stored record is damaged, or was written by a newer Lazaret")
	}
	record := &kgo.Record{Key: native.Key}
	if native.TimestampMS >= 0 {
		record.Timestamp = time.UnixMilli(native.TimestampMS)
	}
	for _, header := range native.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: string(header.Name), Value: header.Value})
	}
	return record, nil
}
