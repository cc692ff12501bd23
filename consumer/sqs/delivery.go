package sqs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/consumer"
)

const maxAttributes = 10

type delivery struct {
	transport *transport
	received  types.Message
	copied    bool
}

func (d *delivery) system(name types.MessageSystemAttributeName) string {
	return d.received.Attributes[string(name)]
}

func (d *delivery) Message() consumer.Message {
	message := consumer.Message{Key: d.system(types.MessageSystemAttributeNameMessageGroupId), Body: []byte(aws.ToString(d.received.Body))}
	for name, value := range d.received.MessageAttributes {
		if value.StringValue != nil {
			message.Headers = append(message.Headers, lazaret.StringHeader(name, *value.StringValue))
		}
	}
	message.ID = cmp.Or(message.Headers.Get(d.transport.IDAttribute), aws.ToString(d.received.MessageId))
	message.Type = message.Headers.Get(d.transport.TypeAttribute)
	if receives, _ := strconv.Atoi(d.system(types.MessageSystemAttributeNameApproximateReceiveCount)); receives > 1 {
		message.History.Attempts = receives - 1
		if first, err := strconv.ParseInt(d.system(types.MessageSystemAttributeNameApproximateFirstReceiveTimestamp), 10, 64); err == nil {
			message.History.FirstFailedAt = time.UnixMilli(first)
		}
	}
	return message
}

// Complete and hide use the batch calls, which need the same rights as the single ones.
func (d *delivery) Complete(ctx context.Context) error {
	result, err := d.transport.client.DeleteMessageBatch(ctx, &awssqs.DeleteMessageBatchInput{
		QueueUrl: &d.transport.QueueURL,
		Entries:  []types.DeleteMessageBatchRequestEntry{{Id: new("0"), ReceiptHandle: d.received.ReceiptHandle}},
	})
	if err != nil {
		return markGone(err)
	}
	return refusal(result.Failed)
}

func (d *delivery) hide(ctx context.Context, duration time.Duration) error {
	result, err := d.transport.client.ChangeMessageVisibilityBatch(ctx, &awssqs.ChangeMessageVisibilityBatchInput{
		QueueUrl: &d.transport.QueueURL,
		Entries: []types.ChangeMessageVisibilityBatchRequestEntry{
			{Id: new("0"), ReceiptHandle: d.received.ReceiptHandle, VisibilityTimeout: seconds(duration)},
		},
	})
	if err != nil {
		return markGone(err)
	}
	return refusal(result.Failed)
}

func refusal(failed []types.BatchResultErrorEntry) error {
	if len(failed) == 0 {
		return nil
	}
	return markGone(&smithy.GenericAPIError{Code: aws.ToString(failed[0].Code), Message: aws.ToString(failed[0].Message)})
}

// markGone reads the error of a call on a receipt. An expired receipt is an InvalidParameterValue.
func markGone(err error) error {
	if refused, answered := errors.AsType[smithy.APIError](err); answered {
		switch strings.TrimPrefix(refused.ErrorCode(), "AWS.SimpleQueueService.") {
		case "ReceiptHandleIsInvalid", "MessageNotInflight", "InvalidParameterValue", "NonExistentQueue", "QueueDoesNotExist":
			return fmt.Errorf("sqs: %w: %w", consumer.ErrGone, err)
		}
	}
	return fmt.Errorf("sqs: %w", err)
}

func (d *delivery) Retry(ctx context.Context, after time.Duration, _ consumer.History) error {
	return d.hide(ctx, after)
}

// Release hides for a second, since the SDK leaves a timeout of zero out of the request.
func (d *delivery) Release(ctx context.Context) error { return d.hide(ctx, time.Second) }

func (d *delivery) LockDuration() time.Duration { return d.transport.Visibility }

func (d *delivery) Renew(ctx context.Context) error { return d.hide(ctx, d.transport.Visibility) }

func (d *delivery) DeadLetter(ctx context.Context, evidence consumer.Evidence) error {
	if !d.copied {
		if err := d.sendDeadLetter(ctx, evidence); err != nil {
			return err
		}
		d.copied = true
	}
	return d.Complete(ctx)
}

// sendDeadLetter gives up the evidence, and never the message, where there is no room for both.
func (d *delivery) sendDeadLetter(ctx context.Context, evidence consumer.Evidence) error {
	attributes := map[string]types.MessageAttributeValue{}
	maps.Copy(attributes, d.received.MessageAttributes)
	attributes[lazaret.HeaderFailureBundle] = bundle(evidence.Headers(path.Base(d.transport.QueueURL)))
	if len(attributes) <= maxAttributes {
		err := d.send(ctx, attributes)
		refused, answered := errors.AsType[smithy.APIError](err)
		if !answered || refused.ErrorCode() != "InvalidParameterValue" && refused.ErrorCode() != "InvalidMessageContents" {
			return err
		}
	}
	return d.send(ctx, d.received.MessageAttributes)
}

func bundle(headers consumer.Headers) types.MessageAttributeValue {
	object := map[string]string{}
	for _, header := range headers {
		object[header.Name] = header.Value
	}
	encoded, _ := json.Marshal(object) // Strings always encode.
	return types.MessageAttributeValue{DataType: new("String"), StringValue: new(string(encoded))}
}

func (d *delivery) send(ctx context.Context, attributes map[string]types.MessageAttributeValue) error {
	request := &awssqs.SendMessageInput{QueueUrl: &d.transport.DeadLetterQueueURL, MessageBody: d.received.Body, MessageAttributes: attributes}
	if group := d.system(types.MessageSystemAttributeNameMessageGroupId); group != "" {
		request.MessageGroupId = &group
	}
	if d.transport.Ordered() {
		request.MessageDeduplicationId = d.received.MessageId
	}
	if trace := d.system(types.MessageSystemAttributeNameAWSTraceHeader); trace != "" {
		request.MessageSystemAttributes = map[string]types.MessageSystemAttributeValue{
			string(types.MessageSystemAttributeNameForSendsAWSTraceHeader): {DataType: new("String"), StringValue: &trace},
		}
	}
	_, err := d.transport.client.SendMessage(ctx, request)
	return err
}
