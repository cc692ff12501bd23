package consumer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/pause"
)

// The pause between tries of a settlement doubles between these.
const (
	firstSettlePause = 100 * time.Millisecond
	maxSettlePause   = 10 * time.Second
)

// settlement is a decision with its grounds.
type settlement struct {
	decision
	result outcome
	at     time.Time
}

// settle outlasts a broker's refusals. Handing the message back would run its handler again, and
// spend a delivery limit that may end in its loss.
func (r *runner) settle(ctx context.Context, delivery *lease, s settlement) {
	call := r.callFor(ctx, delivery.Delivery, s)
	for wait := firstSettlePause; ; wait = min(2*wait, maxSettlePause) {
		err := delivery.settle(ctx, call)
		if err == nil {
			return
		}
		if errors.Is(err, ErrGone) {
			r.Logger.Error("the broker took back an unsettled message", "message_id", delivery.Message().ID, "cause", err)
			return
		}
		r.Logger.Warn("a message could not be settled", "message_id", delivery.Message().ID, "cause", err, "next_try_in", wait)
		if !pause.For(ctx, wait) {
			break
		}
	}
	handedBack := s.action != release && delivery.settle(ctx, delivery.Release) == nil
	delivery.end()
	r.Logger.Error("an unsettled message will be delivered again", "message_id", delivery.Message().ID, "handed_back", handedBack)
}

func (r *runner) callFor(ctx context.Context, delivery Delivery, s settlement) func(context.Context) error {
	switch s.action {
	case complete:
		return delivery.Complete
	case release:
		return delivery.Release
	}
	message, evidence := delivery.Message(), Evidence{
		History: s.history, LastFailedAt: s.at, Reason: s.result.reason, Consumer: r.Name, Version: r.Version,
		Description: presentable(s.result.Error(), maxDescription), Stack: presentable(s.result.stack, maxStack),
	}
	log := r.Logger.With("message_id", message.ID, "reason", evidence.Reason, "attempts", evidence.Attempts, "cause", evidence.Description)
	retry := delivery.Retry
	switch s.action {
	case deadLetter:
		log.Warn("dead-lettering a message")
		return func(ctx context.Context) error { return delivery.DeadLetter(ctx, evidence) }
	case stopKey:
		log.Error("a message has stopped its key", "next_attempt_in", s.delay)
		if err := callBroker(ctx, func(ctx context.Context) error { return r.Report(ctx, stoppedLetter(message, evidence)) }); err != nil {
			log.Error("a stopped key could not be reported, and will be after the next attempt", "refusal", err)
		}
		if shared, isShared := delivery.(Shared); isShared {
			retry = shared.StopKey
		}
	default:
		log.Info("retrying a message", "next_attempt_in", s.delay)
	}
	return func(ctx context.Context) error { return retry(ctx, s.delay, s.history) }
}

// stoppedLetter has the same delivery id after each attempt, so Lazaret takes it in once.
func stoppedLetter(message Message, evidence Evidence) lazaret.DeadLetter {
	var headers []lazaret.Header
	for _, header := range message.Headers {
		headers = append(headers, lazaret.StringHeader(header.Name, header.Value))
	}
	return lazaret.DeadLetter{
		Message: lazaret.Message{ID: message.ID, Type: message.Type, OrderingKey: message.Key, Headers: headers, Body: message.Body},
		Origin:  lazaret.Origin{DeliveryID: fmt.Sprintf("stopped/%d/%s", evidence.FirstFailedAt.UnixMilli(), message.ID)},
		Failure: lazaret.Failure{
			Reason: evidence.Reason, Description: "its key is stopped: " + evidence.Description, StackTrace: evidence.Stack,
			Consumer: evidence.Consumer, ConsumerVersion: evidence.Version,
			Attempts: evidence.Attempts, FirstFailedAt: evidence.FirstFailedAt, LastFailedAt: evidence.LastFailedAt,
		},
	}
}
