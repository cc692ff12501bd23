package consumer

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"
)

// shortestRenewal guards against a clock that makes a lock look over before it began.
const shortestRenewal = 100 * time.Millisecond

// lease keeps a delivery's lock from its arrival to its settlement.
type lease struct {
	Delivery

	// mu keeps a renewal from crossing a settlement, whose delay it could overwrite.
	mu    sync.Mutex
	timer *time.Timer
	ended bool
	// lost is the error of a renewal that found the delivery gone. A copy that fails cannot tell.
	lost error
}

func newLease(ctx context.Context, delivery Delivery, log *slog.Logger) *lease {
	l := &lease{Delivery: delivery}
	locked, expires := delivery.(Locked)
	if !expires {
		return l
	}
	every := max(locked.LockDuration()/3, shortestRenewal)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer = time.AfterFunc(every, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.ended {
			return
		}
		if err := callBroker(ctx, locked.Renew); err != nil {
			log.Warn("a lock could not be renewed", "message_id", delivery.Message().ID, "cause", err)
			if errors.Is(err, ErrGone) {
				l.lost = err
				return
			}
		}
		l.timer.Reset(every)
	})
	return l
}

// settle ends the lease if the call works or is the last, or if the delivery is gone.
func (l *lease) settle(ctx context.Context, call func(context.Context) error, last bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := callBroker(ctx, call)
	if err != nil {
		err = errors.Join(err, l.lost)
	}
	if l.ended = err == nil || last || errors.Is(err, ErrGone); l.ended && l.timer != nil {
		l.timer.Stop()
	}
	return err
}

// callBroker outlives a shutdown, so that finished work is still settled.
func callBroker(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	return call(ctx)
}
