package kafka

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/consumer"
)

type delivery struct {
	transport *transport
	partition *partition
	record    *kgo.Record
	history   consumer.History
}

func (d *delivery) Message() consumer.Message {
	message := consumer.Message{Key: string(d.record.Key), Body: d.record.Value, History: d.history}
	for _, header := range d.record.Headers {
		if header.Key != "" {
			message.Headers = append(message.Headers, lazaret.StringHeader(header.Key, string(header.Value)))
		}
	}
	message.ID, message.Type = message.Headers.Get(d.transport.IDHeader), message.Headers.Get(d.transport.TypeHeader)
	if message.ID == "" {
		message.ID = fmt.Sprintf("%s/%d/%d", d.record.Topic, d.record.Partition, d.record.Offset)
	}
	return message
}

func (d *delivery) Complete(context.Context) error {
	d.transport.advance(d.partition)
	return nil
}

func (d *delivery) Retry(_ context.Context, after time.Duration, history consumer.History) error {
	d.transport.delay(d.partition, after, history)
	return nil
}

func (d *delivery) Release(ctx context.Context) error { return d.Retry(ctx, 0, d.history) }

func (d *delivery) DeadLetter(ctx context.Context, evidence consumer.Evidence) error {
	// The letter takes the present time. Under the original's, retention could delete it at once.
	letter := &kgo.Record{Topic: d.transport.DeadLetterTopic, Key: d.record.Key, Value: d.record.Value, Headers: slices.Clone(d.record.Headers)}
	for _, header := range append(evidence.Headers(d.record.Topic),
		lazaret.StringHeader(lazaret.HeaderFailurePartition, strconv.Itoa(int(d.record.Partition))),
		lazaret.StringHeader(lazaret.HeaderFailureOffset, strconv.FormatInt(d.record.Offset, 10)),
	) {
		letter.Headers = append(letter.Headers, kgo.RecordHeader{Key: header.Name, Value: []byte(header.Value)})
	}
	if err := d.commitWith(ctx, letter); err != nil {
		return err
	}
	return d.Complete(ctx)
}
