package kafka

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
)

// Publish implements broker.Broker.
func (c *cluster) Publish(ctx context.Context, to broker.Destination, message broker.Outgoing) error {
	record, err := c.rebuild(message)
	if err != nil {
		return fmt.Errorf("%w: %w", lazaret.ErrPermanent, err)
	}
	record.Topic = to.Target.Topic
	record.Partition = anyPartition
	// Producers hash keys in different ways, so only the recorded partition is sure to be the key's.
	if origin := message.Origin; origin.Broker == kind && origin.Address == record.Topic && origin.Partition != nil {
		record.Partition = *origin.Partition
	}
	return c.producer.send(ctx, record)
}

// rebuild returns the record to publish, with no topic or partition yet.
func (c *cluster) rebuild(message broker.Outgoing) (*kgo.Record, error) {
	captured := isNative(message.Message.Native)
	var record *kgo.Record
	var err error
	if captured {
		record, err = decodeNative(message.Message.Native)
	} else {
		record, err = recordFromFields(message.Message)
	}
	if err != nil {
		return nil, err
	}
	record.Value = message.Message.Body
	if !c.settings.KeepTimestamp {
		record.Timestamp = time.Time{}
	}

	added := slices.Clone(message.Stamp)
	if message.Rewritten || !captured {
		added = append(added,
			lazaret.StringHeader(c.settings.IDHeader, message.Message.ID),
			lazaret.StringHeader(c.settings.TypeHeader, message.Message.Type))
	}
	if target := c.settings.TargetHeader; target != nil {
		added = append(added, lazaret.StringHeader(target.Name, target.Value))
	}
	added = slices.DeleteFunc(added, func(header lazaret.Header) bool { return header.Name == "" })
	record.Headers = slices.DeleteFunc(record.Headers, func(header kgo.RecordHeader) bool {
		replaced := slices.ContainsFunc(added, func(other lazaret.Header) bool { return other.Name == header.Key })
		return replaced || (message.Strip != nil && message.Strip(header.Key))
	})
	for _, header := range added {
		if header.Value != "" {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: header.Name, Value: []byte(header.Value)})
		}
	}
	return record, nil
}

// recordFromFields serves a message that was pushed, imported from another broker, or made anew.
func recordFromFields(message lazaret.Message) (*kgo.Record, error) {
	record := &kgo.Record{}
	if message.OrderingKey != "" {
		record.Key = keyBytes(message.OrderingKey)
	}
	for _, header := range message.Headers {
		value, err := headerBytes(header)
		if err != nil {
			return nil, fmt.Errorf("header %q: %w", header.Name, err)
		}
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: header.Name, Value: value})
	}
	return record, nil
}

// headerBytes writes numbers, times and the like as text, since Kafka's headers have no types.
func headerBytes(header lazaret.Header) ([]byte, error) {
	switch header.Type {
	case lazaret.TypeNull:
		return nil, nil
	case lazaret.TypeBytes:
		return base64.StdEncoding.DecodeString(header.Value)
	case lazaret.TypeList, lazaret.TypeTable:
		return json.Marshal(header.Items)
	default:
		return []byte(header.Value), nil
	}
}
