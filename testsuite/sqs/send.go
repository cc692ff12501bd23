package sqs

import (
	"cmp"
	"crypto/md5" //nolint:gosec // It is SQS's checksum.
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// limit is the most attributes of a message, and the most messages of a batch.
const limit = 10

func (s *Server) sendMessage(input awssqs.SendMessageInput) (*awssqs.SendMessageOutput, error) {
	digest := checksum(aws.ToString(input.MessageBody))
	return withQueue(s, input.QueueUrl, func(q *queue) (*awssqs.SendMessageOutput, error) {
		if err := q.validate(input); err != nil {
			return nil, err
		}
		s.serial++
		sent := &message{Message: types.Message{
			MessageId:         new(fmt.Sprint("message-", s.serial)),
			Body:              input.MessageBody,
			MD5OfBody:         digest,
			MessageAttributes: input.MessageAttributes,
			Attributes:        map[string]string{"SentTimestamp": timestamp()},
		}}
		if trace, traced := input.MessageSystemAttributes["AWSTraceHeader"]; traced {
			sent.Attributes["AWSTraceHeader"] = aws.ToString(trace.StringValue)
		}
		if input.MessageGroupId != nil {
			sent.Attributes["MessageGroupId"] = *input.MessageGroupId
		}
		accepted := &awssqs.SendMessageOutput{MessageId: sent.MessageId, MD5OfMessageBody: digest}
		if q.isFIFO() {
			id := *cmp.Or(input.MessageDeduplicationId, digest)
			if q.deduplicated[id] {
				return accepted, nil
			}
			q.deduplicated[id], sent.Attributes["MessageDeduplicationId"] = true, id
		}
		q.messages = append(q.messages, sent)
		return accepted, nil
	})
}

func (q *queue) validate(input awssqs.SendMessageInput) error {
	body := aws.ToString(input.MessageBody)
	size := len(body)
	for name, value := range input.MessageAttributes {
		valueSize := len(aws.ToString(value.StringValue)) + len(value.BinaryValue)
		if name == "" || valueSize == 0 {
			return refusal{"InvalidParameterValue", "A message attribute must have a name and a value."}
		}
		size += len(name) + len(aws.ToString(value.DataType)) + valueSize
	}
	hasID := input.MessageDeduplicationId != nil || q.attributes["ContentBasedDeduplication"] == "true"
	switch most := q.number("MaximumMessageSize"); {
	case body == "" || q.isFIFO() && (input.MessageGroupId == nil || !hasID):
		return refusal{"MissingParameter", "The request lacks a parameter."}
	case strings.ContainsFunc(body, isForbidden):
		return refusal{"InvalidMessageContents", "Invalid characters found in " + body}
	case len(input.MessageAttributes) > limit:
		return refusal{"InvalidParameterValue", "Number of message attributes exceeds the allowed maximum [10]."}
	case size > most:
		return refusal{"InvalidParameterValue",
			fmt.Sprintf("One or more parameters are invalid. Reason: Message must be shorter than %d bytes.", most)}
	}
	return nil
}

func isForbidden(r rune) bool {
	return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF
}

// sendMessageBatch only refuses, which is all that a check of rights needs.
func (s *Server) sendMessageBatch(input awssqs.SendMessageBatchInput) (batchResult, error) {
	return withQueue(s, input.QueueUrl, func(*queue) (batchResult, error) {
		if len(input.Entries) == 0 {
			return batchResult{}, errEmptyBatch
		}
		return batchResult{}, refusal{"UnsupportedOperation", "This fake sends one message at a time."}
	})
}

func checksum(body string) *string {
	return new(fmt.Sprintf("%x", md5.Sum([]byte(body)))) //nolint:gosec // It is SQS's checksum.
}

func timestamp() string { return strconv.FormatInt(time.Now().UnixMilli(), 10) }
