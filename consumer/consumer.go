// Package consumer runs one handler over one queue. It retries what can heal, and dead-letters
// the rest with the evidence that Lazaret reads. Each broker's Transport is in a package of its
// own, so that a service links only the one it uses.
package consumer

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"
)

const (
	receivePause = time.Second
	// The pause between tries of a settlement doubles between these.
	firstSettlePause = 100 * time.Millisecond
	maxSettlePause   = 10 * time.Second
)

// Handler does a message's work, and must return once its context ends. It may be given a message
// twice. It marks its errors with Transient, Permanent, Stale, Duplicate, Uncertain or Unauthorized.
type Handler func(ctx context.Context, message Message) error

// Run handles messages until ctx ends, hands back those that are unfinished, and closes the
// transport. A broker that is away is waited for.
func Run(ctx context.Context, transport Transport, handle Handler, options Options) error {
	options = options.withDefaults()
	err := options.validate(transport.Ordered())
	if err == nil {
		r := &runner{Options: options, handle: handle, breaker: newBreaker(options.Breaker, options.Logger)}
		r.run(ctx, transport)
	}
	return errors.Join(err, callBroker(ctx, transport.Close))
}

type runner struct {
	Options
	handle  Handler
	breaker *breaker
}

func (r *runner) run(ctx context.Context, transport Transport) {
	working, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	defer interrupt()
	defer context.AfterFunc(ctx, func() {
		sleep(working, r.ShutdownGrace)
		interrupt()
	})()

	arrived := make(chan *lease)
	var workers sync.WaitGroup
	var probing sync.Mutex
	for range r.Concurrency {
		workers.Go(func() {
			for delivery := range arrived {
				r.settle(working, delivery, r.attemptInTurn(ctx, working, delivery.Message(), &probing))
			}
		})
	}
	for ctx.Err() == nil {
		for _, delivery := range r.receive(ctx, transport) {
			arrived <- delivery
		}
	}
	close(arrived)
	workers.Wait()
}

func (r *runner) receive(ctx context.Context, transport Transport) []*lease {
	deliveries, err := transport.Receive(ctx, r.Concurrency)
	if err != nil && ctx.Err() == nil {
		r.Logger.Error("messages could not be received", "cause", err)
		sleep(ctx, receivePause)
	}
	leases := make([]*lease, len(deliveries))
	for i, delivery := range deliveries {
		leases[i] = newLease(ctx, delivery, r.Logger)
	}
	return leases
}

// settlement is a decision with its grounds.
type settlement struct {
	decision
	result outcome
	at     time.Time
}

// attemptInTurn runs the handler once the breaker allows it. Probes go one at a time.
func (r *runner) attemptInTurn(ctx, working context.Context, message Message, probing *sync.Mutex) settlement {
	if r.breaker.admit(ctx) {
		probing.Lock()
		if r.breaker.admit(ctx) {
			defer probing.Unlock()
		} else {
			probing.Unlock()
		}
	}
	handBack := settlement{decision: decision{action: release}}
	if ctx.Err() != nil {
		return handBack
	}
	result := r.attempt(working, message)
	if ctx.Err() != nil && result.kind.mayHeal() {
		return handBack
	}
	paused, now := r.breaker.record(result, message), time.Now()
	return settlement{r.decide(result, message.History, paused, now), result, now}
}

// attempt waits for a handler that overruns, since a retry beside it could double its effect.
func (r *runner) attempt(ctx context.Context, message Message) (result outcome) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			result = outcome{reason: ReasonPanic, cause: fmt.Errorf("panic: %v", cause), stack: string(debug.Stack())}
		}
	}()
	err := r.handle(ctx, message)
	return outcomeOf(err, errors.Is(ctx.Err(), context.DeadlineExceeded))
}

// settle outlasts a broker's refusals. Handing the message back would run its handler again, and
// spend a delivery limit that may end in its loss.
func (r *runner) settle(ctx context.Context, delivery *lease, s settlement) {
	call, id := r.callFor(delivery, s), delivery.Message().ID
	for pause := firstSettlePause; ; pause = min(2*pause, maxSettlePause) {
		err := delivery.settle(ctx, call, false)
		if err == nil {
			return
		}
		if errors.Is(err, ErrGone) {
			r.Logger.Error("the broker took back an unsettled message", "message_id", id, "cause", err)
			return
		}
		r.Logger.Warn("a message could not be settled", "message_id", id, "cause", err, "next_try_in", pause)
		if !sleep(ctx, pause) {
			break
		}
	}
	err := delivery.settle(ctx, delivery.Release, true)
	r.Logger.Error("an unsettled message will be delivered again", "message_id", id, "handed_back", err == nil)
}

func (r *runner) callFor(delivery Delivery, s settlement) func(context.Context) error {
	switch s.action {
	case complete:
		return delivery.Complete
	case release:
		return delivery.Release
	}
	evidence := Evidence{
		History: s.history, LastFailedAt: s.at, Reason: s.result.reason, Consumer: r.Name, Version: r.Version,
		Description: presentable(s.result.Error(), maxDescription), Stack: presentable(s.result.stack, maxStack),
	}
	log := r.Logger.With("message_id", delivery.Message().ID, "reason", evidence.Reason, "attempts", evidence.Attempts, "cause", evidence.Description)
	switch s.action {
	case deadLetter:
		log.Warn("dead-lettering a message")
		return func(ctx context.Context) error { return delivery.DeadLetter(ctx, evidence) }
	case stopKey:
		log.Error("a message has stopped its key", "next_attempt_in", s.delay)
	default:
		log.Info("retrying a message", "next_attempt_in", s.delay)
	}
	return func(ctx context.Context) error { return delivery.Retry(ctx, s.delay, s.history) }
}
