package consumer

import (
	"context"
	"crypto/sha256"
	"log/slog"
	"sync"
	"time"

	"github.com/sony/gobreaker"
)

// maxFailed bounds the failed messages that are remembered. One that is forgotten counts again.
const maxFailed = 10_000

// breaker pauses the consumer when the fault is more likely its own than the messages'.
type breaker struct {
	pause   time.Duration
	circuit *gobreaker.TwoStepCircuitBreaker

	mu sync.Mutex
	// latest is the outcome that is being recorded.
	latest outcome
	// inARow outlasts the window, since on an ordered stream failures come slowly.
	inARow int
	// failed are the messages that have been counted. Their attempts cannot tell: they may predate this process.
	failed map[[sha256.Size]byte]bool
}

func newBreaker(settings Breaker, log *slog.Logger) *breaker {
	b := &breaker{pause: settings.Pause, failed: map[[sha256.Size]byte]bool{}}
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
				clear(b.failed) // Only record closes the circuit, and it holds mu.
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
func (b *breaker) record(result outcome, message Message) (paused bool) {
	id := identity(message)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.latest = result
	healthy := result.kind == done || result.kind == stale
	// One message that keeps failing is not most messages failing.
	if !healthy && b.failed[id] && result.kind != unauthorized && b.circuit.State() == gobreaker.StateClosed {
		return false
	}
	if healthy {
		delete(b.failed, id)
	} else {
		b.remember(id)
	}
	if b.inARow++; healthy {
		b.inARow = 0
	}
	if report, err := b.circuit.Allow(); err == nil {
		report(healthy)
	}
	return b.circuit.State() != gobreaker.StateClosed
}

func identity(message Message) [sha256.Size]byte {
	if message.ID == "" {
		return sha256.Sum256(message.Body)
	}
	return sha256.Sum256([]byte(message.ID))
}

func (b *breaker) remember(id [sha256.Size]byte) {
	if len(b.failed) >= maxFailed {
		for other := range b.failed {
			delete(b.failed, other)
			break
		}
	}
	b.failed[id] = true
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
