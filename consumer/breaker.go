package consumer

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/sony/gobreaker"
)

// breaker pauses the consumer when the fault is more likely its own than the messages'.
type breaker struct {
	pause   time.Duration
	circuit *gobreaker.TwoStepCircuitBreaker

	mu sync.Mutex
	// latest is the outcome that is being recorded.
	latest outcome
	// inARow outlasts the window, since on an ordered stream failures come slowly.
	inARow int
}

func newBreaker(settings Breaker, log *slog.Logger) *breaker {
	b := &breaker{pause: settings.Pause}
	b.circuit = gobreaker.NewTwoStepCircuitBreaker(gobreaker.Settings{
		Interval: settings.Window, Timeout: settings.Pause,
		ReadyToTrip: func(counts gobreaker.Counts) bool {
			return b.latest.kind == unauthorized || b.inARow >= settings.Failures ||
				int(counts.TotalFailures) >= settings.Failures && counts.TotalFailures > counts.TotalSuccesses
		},
		OnStateChange: func(_ string, from, to gobreaker.State) {
			switch {
			case from == gobreaker.StateClosed:
				log.Error("the consumer is paused", "reason", b.latest.reason, "cause", presentable(b.latest.Error(), maxDescription))
			case to == gobreaker.StateClosed:
				log.Info("the consumer has resumed")
			default:
				return
			}
			if settings.OnChange != nil {
				settings.OnChange(to != gobreaker.StateClosed)
			}
		},
	})
	return b
}

// record counts an outcome, and reports whether the consumer is now paused.
func (b *breaker) record(result outcome, history History) (paused bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.latest = result
	healthy := result.kind == done || result.kind == stale
	// One message that keeps failing is not most messages failing.
	if !healthy && history.Attempts > 0 && result.kind != unauthorized && b.circuit.State() == gobreaker.StateClosed {
		return false
	}
	if b.inARow++; healthy {
		b.inARow = 0
	}
	if report, err := b.circuit.Allow(); err == nil {
		report(healthy)
	}
	return b.circuit.State() != gobreaker.StateClosed
}

// admit waits out a pause, and reports whether the next message is a probe.
func (b *breaker) admit(ctx context.Context) (probe bool) {
	for {
		if state := b.circuit.State(); state != gobreaker.StateOpen || !sleep(ctx, b.pause/10) {
			return state != gobreaker.StateClosed
		}
	}
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
