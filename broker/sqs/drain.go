package sqs

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"golang.org/x/sync/errgroup"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
)

const (
	maxBatch = 10
	// maxReceivers is how many batches are held at once. An idle queue has one receiver, since SQS
	// charges for each request.
	maxReceivers = 32
	// Waits are never zero, which the SDK would leave out in favour of the queue's default.
	shortWait = time.Second
	longWait  = 20 * time.Second
)

// Drain implements broker.Broker.
func (q *queue) Drain(ctx context.Context, sink broker.Sink) error {
	receivers, running := errgroup.WithContext(ctx)
	receivers.SetLimit(maxReceivers)
	run := drain{queue: q, sink: sink, receivers: receivers, keeper: keeper{sink, make(chan handover)}}
	var keepers sync.WaitGroup
	defer keepers.Wait()
	for range concurrentKeeps {
		keepers.Go(func() { run.keeper.run(running) })
	}
	receivers.Go(func() error {
		// The first wait is short, so that health is known at once.
		for wait := shortWait; ; wait = min(longWait, q.visibility) {
			if _, err := run.takeBatch(running, wait); err != nil {
				return err
			}
		}
	})
	err := receivers.Wait()
	return cmp.Or(ctx.Err(), err)
}

type drain struct {
	*queue
	sink      broker.Sink
	receivers *errgroup.Group
	keeper    keeper
}

// takeBatch receives, stores and deletes one batch, and reports whether there was one.
func (d *drain) takeBatch(ctx context.Context, wait time.Duration) (found bool, err error) {
	messages, err := d.receive(ctx, wait)
	if err != nil {
		return false, err
	}
	if len(messages) == 0 {
		d.sink.Report(nil)
		return false, nil
	}
	// SQS often returns a short batch from a long queue, so any but a lone message suggests more.
	if len(messages) > 1 {
		d.receivers.TryGo(func() error { return d.helpUntilEmpty(ctx) })
	}
	if err := d.keep(ctx, messages); err != nil {
		// If this fails too, the messages come back when their time is up.
		_ = d.hide(context.WithoutCancel(ctx), messages, time.Second)
		return true, err
	}
	return true, d.delete(context.WithoutCancel(ctx), messages)
}

func (d *drain) helpUntilEmpty(ctx context.Context) error {
	for {
		if found, err := d.takeBatch(ctx, shortWait); !found || err != nil {
			return err
		}
	}
}

func (d *drain) receive(ctx context.Context, wait time.Duration) ([]types.Message, error) {
	ctx, cancel := context.WithTimeout(ctx, wait+requestTimeout)
	defer cancel()
	received, err := d.client.ReceiveMessage(ctx, &awssqs.ReceiveMessageInput{
		QueueUrl:                    new(d.url.String()),
		MaxNumberOfMessages:         maxBatch,
		WaitTimeSeconds:             seconds(wait),
		VisibilityTimeout:           seconds(d.visibility),
		MessageAttributeNames:       []string{"All"},
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameAll},
	}, func(options *awssqs.Options) {
		// The SDK would fail the whole batch, for ever, over one message. Capture checks each.
		options.DisableMessageChecksumValidation = true
	})
	if err != nil {
		return nil, failed("receive from", d.url, err)
	}
	return received.Messages, nil
}

// keep holds the messages hidden for as long as the store takes.
func (d *drain) keep(ctx context.Context, messages []types.Message) error {
	letters := make([]lazaret.DeadLetter, len(messages))
	for i, message := range messages {
		letters[i] = d.deadLetter(message)
	}
	holding, release := context.WithCancel(ctx)
	var holder sync.WaitGroup
	defer holder.Wait()
	defer release()
	holder.Go(func() { d.hold(holding, messages) })
	return d.keeper.keep(ctx, letters)
}

func (d *drain) hold(ctx context.Context, messages []types.Message) {
	ticker := time.NewTicker(d.visibility / 3)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if err := d.hide(ctx, messages, d.visibility); err != nil && ctx.Err() == nil {
				d.sink.Report(err)
			}
		}
	}
}

// hide makes the messages visible again after that long.
func (d *drain) hide(ctx context.Context, messages []types.Message, timeout time.Duration) error {
	const action = "change the visibility of messages in"
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request := &awssqs.ChangeMessageVisibilityBatchInput{QueueUrl: new(d.url.String())}
	for i, message := range messages {
		request.Entries = append(request.Entries, types.ChangeMessageVisibilityBatchRequestEntry{
			Id: new(strconv.Itoa(i)), ReceiptHandle: message.ReceiptHandle, VisibilityTimeout: seconds(timeout),
		})
	}
	result, err := d.client.ChangeMessageVisibilityBatch(ctx, request)
	if err != nil {
		return failed(action, d.url, err)
	}
	return d.partialFailure(action, result.Failed)
}

// delete gives the entries that fail a second try. Any that fail again are delivered again, and
// known by their id, so the drain goes on.
func (d *drain) delete(ctx context.Context, messages []types.Message) error {
	const action = "delete messages from"
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	receipts := map[string]*string{}
	request := &awssqs.DeleteMessageBatchInput{QueueUrl: new(d.url.String())}
	for i, message := range messages {
		id := strconv.Itoa(i)
		receipts[id] = message.ReceiptHandle
		request.Entries = append(request.Entries, types.DeleteMessageBatchRequestEntry{Id: &id, ReceiptHandle: receipts[id]})
	}
	result, err := d.client.DeleteMessageBatch(ctx, request)
	if err == nil && len(result.Failed) > 0 {
		request.Entries = nil
		for _, entry := range result.Failed {
			request.Entries = append(request.Entries,
				types.DeleteMessageBatchRequestEntry{Id: entry.Id, ReceiptHandle: receipts[aws.ToString(entry.Id)]})
		}
		result, err = d.client.DeleteMessageBatch(ctx, request)
	}
	if err != nil {
		return failed(action, d.url, err)
	}
	d.sink.Report(d.partialFailure(action, result.Failed))
	return nil
}

// partialFailure describes the entries of a batch that failed under an answer of success.
func (d *drain) partialFailure(action string, entries []types.BatchResultErrorEntry) error {
	if len(entries) == 0 {
		return nil
	}
	return failed(action, d.url, fmt.Errorf("%d failed, the first with %s", len(entries), aws.ToString(entries[0].Code)))
}

func seconds(duration time.Duration) int32 { return int32(duration.Seconds()) }
