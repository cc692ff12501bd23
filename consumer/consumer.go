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
	"sync/atomic"
	"time"

	"github.com/lazaret-dlq/lazaret/internal/pause"
)

const (
	receivePause = time.Second
	turn         = 5 * time.Millisecond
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
	shift
	handle  Handler
	breaker *breaker
	// probing lets one probe go at a time.
	probing sync.Mutex
	// waiting counts the deliveries that no worker has yet.
	waiting atomic.Int32
}

// run receives until ctx ends. Handlers and settlements go on until working does.
func (r *runner) run(ctx context.Context, transport Transport) {
	working, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	defer interrupt()
	r.shift = shift{r.breaker.clock, working}
	defer context.AfterFunc(ctx, func() {
		pause.For(working, r.ShutdownGrace)
		interrupt()
	})()

	arrived := make(chan *lease)
	var workers sync.WaitGroup
	for range r.Concurrency {
		workers.Go(func() {
			for delivery := range arrived {
				r.waiting.Add(-1)
				r.work(ctx, delivery)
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
		pause.For(ctx, receivePause)
	}
	leases := make([]*lease, len(deliveries))
	for i, delivery := range deliveries {
		leases[i] = newLease(r.working, delivery, r.Logger)
	}
	r.waiting.Add(int32(len(leases)))
	return leases
}

// work settles a delivery. It stays with a stream that has more in memory, for a turn if others
// are waiting: a change of goroutine costs several times what a quick handler does.
func (r *runner) work(ctx context.Context, delivery *lease) {
	stream, isStream := delivery.Delivery.(Stream)
	for began := r.now(); ; {
		s, at := r.attemptInTurn(ctx, delivery.Message(), stream)
		switch {
		case s != nil:
			r.settle(r.working, delivery, *s)
		case !isStream || r.waiting.Load() > 0 && at-began > turn:
			r.settle(r.working, delivery, settlement{decision: decision{action: complete}})
		case stream.Advance():
			continue
		}
		return
	}
}

// attemptInTurn runs the handler once the breaker allows it. It returns no settlement for a
// message that is complete.
func (r *runner) attemptInTurn(ctx context.Context, message Message, stream Stream) (_ *settlement, began time.Duration) {
	if r.breaker.admit(ctx) {
		r.probing.Lock()
		if r.breaker.admit(ctx) {
			defer r.probing.Unlock()
		} else {
			r.probing.Unlock()
		}
	}
	if began = r.now(); ctx.Err() != nil || stream != nil && !stream.Owned() {
		return &settlement{decision: decision{action: release}}, began
	}
	var result outcome
	r.attempt(&lateContext{shift: &r.shift, deadline: began + r.Timeout}, &message, &result)
	if result.kind.mayHeal() && ctx.Err() != nil {
		return &settlement{decision: decision{action: release}}, began
	}
	standing := r.breaker.record(&result, &message, began)
	if result.kind == done {
		return nil, began
	}
	if standing == pausedTooLong {
		result.cause = fmt.Errorf("the consumer is paused: %w", result.cause)
	}
	now := time.Now()
	return &settlement{r.decide(result, message.History, standing, now), result, now}, began
}

// attempt waits for a handler that overruns, since a retry beside it could double its effect.
func (r *runner) attempt(ctx *lateContext, message *Message, result *outcome) {
	defer func() {
		if cause := recover(); cause != nil {
			*result = outcome{reason: ReasonPanic, cause: fmt.Errorf("panic: %v", cause), stack: string(debug.Stack())}
		}
		ctx.end()
	}()
	if err := r.handle(ctx, *message); err != nil {
		*result = outcomeOf(err, errors.Is(ctx.Err(), context.DeadlineExceeded))
	} else {
		result.kind = done
	}
}
