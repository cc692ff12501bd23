package sqs

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/lazaret-dlq/lazaret/consumer"
	"github.com/lazaret-dlq/lazaret/internal/sqsbundle"
)

// SQS counts receives, and a probe or a shutdown is a receive but no attempt. This file takes those off.

const (
	// handedBackAttribute is on the copy that replaces a message at a shutdown. Its prefix has a replay lose it.
	handedBackAttribute = "lazaret-failure-handed-back"
	maxExcused          = 10_000
)

// original is what a copy keeps of the message that it replaced.
type original struct {
	MessageID string `json:"message_id"`
	consumer.History
}

// excuses counts, by SQS's id, the receives that this process knows to have spent no attempt.
type excuses struct {
	mu     sync.Mutex
	counts map[string]int
}

func (e *excuses) of(id string) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.counts[id]
}

func (e *excuses) add(id string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.counts == nil || len(e.counts) >= maxExcused {
		e.counts = map[string]int{}
	}
	e.counts[id]++
}

func (t *transport) newDelivery(received types.Message) *delivery {
	d := &delivery{transport: t, received: received}
	id := aws.ToString(received.MessageId)
	if note, isCopy := received.MessageAttributes[handedBackAttribute]; isCopy {
		_ = json.Unmarshal([]byte(aws.ToString(note.StringValue)), &d.original) // What is malformed counts as missing.
		delete(received.MessageAttributes, handedBackAttribute)
	}
	d.MessageID = cmp.Or(d.MessageID, id)
	if receives, _ := strconv.Atoi(d.system(types.MessageSystemAttributeNameApproximateReceiveCount)); receives > 1 {
		d.Attempts += max(receives-1-t.excused.of(id), 0)
		first, err := strconv.ParseInt(d.system(types.MessageSystemAttributeNameApproximateFirstReceiveTimestamp), 10, 64)
		if err == nil && d.FirstFailedAt.IsZero() {
			d.FirstFailedAt = time.UnixMilli(first)
		}
	}
	return d
}

func (d *delivery) Retry(ctx context.Context, after time.Duration, history consumer.History) error {
	err := d.hide(ctx, after)
	if err == nil && history.Attempts == d.Attempts {
		d.transport.excused.add(aws.ToString(d.received.MessageId))
	}
	return err
}

// Release replaces the message with a copy, which has not been received yet. Where order, room or
// rights forbid one, it hides the message for a second: the SDK leaves a zero out of the request.
func (d *delivery) Release(ctx context.Context) error {
	if !d.replaced && !d.transport.Ordered() && len(d.received.MessageAttributes) < sqsbundle.MaxAttributes {
		note, _ := json.Marshal(d.original) // Numbers, text and the times of a clock always encode.
		attributes := sqsbundle.Attributes{handedBackAttribute: {DataType: new("String"), StringValue: new(string(note))}}
		maps.Copy(attributes, d.received.MessageAttributes)
		d.replaced = d.send(ctx, d.transport.QueueURL, attributes) == nil
	}
	if d.replaced {
		return d.Complete(ctx)
	}
	return d.hide(ctx, time.Second)
}
