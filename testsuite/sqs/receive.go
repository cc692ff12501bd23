package sqs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

const pollInterval = 10 * time.Millisecond

var errEmptyBatch = refusal{"EmptyBatchRequest", "There should be at least one entry in the request."}

func (s *Server) receiveMessage(ctx context.Context, input awssqs.ReceiveMessageInput) (*awssqs.ReceiveMessageOutput, error) {
	if input.MaxNumberOfMessages > limit {
		return nil, refusal{"InvalidParameterValue", "MaxNumberOfMessages must be between 1 and 10."}
	}
	deadline := time.Now().Add(time.Duration(input.WaitTimeSeconds) * time.Second)
	for ctx.Err() == nil {
		messages, err := withQueue(s, input.QueueUrl, func(q *queue) ([]types.Message, error) {
			visibility := cmp.Or(int(input.VisibilityTimeout), q.number("VisibilityTimeout"))
			return q.take(max(int(input.MaxNumberOfMessages), 1), time.Duration(visibility)*time.Second), nil
		})
		if err != nil || len(messages) > 0 || time.Now().After(deadline) {
			return &awssqs.ReceiveMessageOutput{Messages: messages}, err
		}
		time.Sleep(pollInterval)
	}
	return nil, ctx.Err()
}

// take delivers the first visible messages, and moves those that are past the redrive limit.
func (q *queue) take(most int, visibility time.Duration) (taken []types.Message) {
	now := time.Now()
	lockedGroups := map[string]bool{}
	for i := 0; i < len(q.messages) && len(taken) < most; i++ {
		message := q.messages[i]
		switch group := message.Attributes["MessageGroupId"]; {
		case message.hiddenUntil.After(now):
			lockedGroups[group] = q.isFIFO()
		case lockedGroups[group]:
		case q.deadLetters != nil && message.receives >= q.maxReceives:
			q.redrive(i)
			i--
		default:
			if message.receives++; message.receives == 1 {
				message.Attributes["ApproximateFirstReceiveTimestamp"] = timestamp()
			}
			message.hiddenUntil = now.Add(visibility)
			message.ReceiptHandle = new(fmt.Sprint(*message.MessageId, "/", message.receives))
			delivery := message.Message
			delivery.Attributes = maps.Clone(message.Attributes)
			delivery.Attributes["ApproximateReceiveCount"] = strconv.Itoa(message.receives)
			taken = append(taken, delivery)
		}
	}
	return taken
}

func (q *queue) redrive(index int) {
	message := q.messages[index]
	message.Attributes["DeadLetterQueueSourceArn"] = q.attributes["QueueArn"]
	if q.isFIFO() {
		message.Attributes["MessageDeduplicationId"], message.Attributes["SentTimestamp"] = *message.MessageId, timestamp()
	}
	q.deadLetters.messages = append(q.deadLetters.messages, message)
	q.messages = slices.Delete(q.messages, index, index+1)
}

// batchResult leaves out the entries that succeeded.
type batchResult struct {
	Failed []types.BatchResultErrorEntry `json:"Failed"`
}

// batchEntry is something to do to the message at an index.
type batchEntry struct {
	id, receipt *string
	apply       func(q *queue, index int)
}

func (s *Server) deleteMessageBatch(input awssqs.DeleteMessageBatchInput, firstEntryCode string) (batchResult, error) {
	var entries []batchEntry
	for _, entry := range input.Entries {
		entries = append(entries, batchEntry{entry.Id, entry.ReceiptHandle, func(q *queue, index int) {
			q.messages = slices.Delete(q.messages, index, index+1)
		}})
	}
	return s.applyBatch(input.QueueUrl, entries, firstEntryCode)
}

func (s *Server) changeVisibilityBatch(input awssqs.ChangeMessageVisibilityBatchInput, firstEntryCode string) (batchResult, error) {
	var entries []batchEntry
	for _, entry := range input.Entries {
		entries = append(entries, batchEntry{entry.Id, entry.ReceiptHandle, func(q *queue, index int) {
			q.messages[index].hiddenUntil = time.Now().Add(time.Duration(entry.VisibilityTimeout) * time.Second)
		}})
	}
	return s.applyBatch(input.QueueUrl, entries, firstEntryCode)
}

// applyBatch passes over an old receipt in silence, as SQS may.
func (s *Server) applyBatch(url *string, entries []batchEntry, firstEntryCode string) (batchResult, error) {
	return withQueue(s, url, func(q *queue) (result batchResult, _ error) {
		if len(entries) == 0 {
			return result, errEmptyBatch
		}
		if firstEntryCode != "" {
			result.Failed = []types.BatchResultErrorEntry{{Id: entries[0].id, Code: &firstEntryCode}}
			entries = entries[1:]
		}
		for _, entry := range entries {
			held := func(m *message) bool { return aws.ToString(m.ReceiptHandle) == aws.ToString(entry.receipt) }
			if index := slices.IndexFunc(q.messages, held); index >= 0 {
				entry.apply(q, index)
			}
		}
		return result, nil
	})
}
