package sqs

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
)

// Publish implements broker.Broker.
func (q *queue) Publish(ctx context.Context, to broker.Destination, message broker.Outgoing) error {
	url, err := q.locate(to.Target)
	var built replay
	if err == nil {
		built, err = q.rebuild(url, message)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", lazaret.ErrPermanent, err)
	}
	// Each queue has its own size limit. A message that is refused for it did not arrive, and may
	// fit with only the replay's id, or as it first came.
	for _, count := range slices.Compact([]int{len(built.stamp), min(len(built.stamp), 1), 0}) {
		if err = q.send(ctx, url, built.withStamp(count)); refusalIn(err).tooLong == "" {
			break
		}
	}
	return err
}

func (q *queue) send(ctx context.Context, url queueURL, request *awssqs.SendMessageInput) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var witness witness
	_, err := q.client.SendMessage(ctx, request, func(options *awssqs.Options) {
		// A retry after a lost answer would be a second copy.
		options.Retryer, options.RetryMaxAttempts = aws.NopRetryer{}, 0
		// A checksum that fails, fails after the message has arrived.
		options.DisableMessageChecksumValidation = true
		witness.client, options.HTTPClient = options.HTTPClient, &witness
	})
	if err == nil {
		return nil
	}
	err = failed("send to", url, err)
	refused := witness.status >= http.StatusBadRequest && witness.status < http.StatusInternalServerError
	switch {
	case witness.connected.Load() && !refused:
		return fmt.Errorf("%w: %w", lazaret.ErrUncertain, err)
	case refusalIn(err).isPermanent():
		return fmt.Errorf("%w: %w", lazaret.ErrPermanent, err)
	}
	return err
}

// witness notes how far one request got.
type witness struct {
	client    awssqs.HTTPClient
	connected atomic.Bool
	status    int
}

// Do implements the SDK's HTTPClient.
func (w *witness) Do(request *http.Request) (*http.Response, error) {
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { w.connected.Store(true) }}
	response, err := w.client.Do(request.WithContext(httptrace.WithClientTrace(request.Context(), trace)))
	if err == nil {
		w.status = response.StatusCode
	}
	return response, err
}
