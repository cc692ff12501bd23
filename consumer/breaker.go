package consumer

import (
	"context"
	"hash/maphash"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lazaret-dlq/lazaret/internal/pause"
)

// maxFailed bounds the failed messages that are remembered. One that is forgotten counts again.
const maxFailed = 10_000

// standing is what the breaker makes of the consumer after an attempt.
type standing int

const (
	running standing = iota
	paused
	// pausedTooLong is given once a pause. That attempt's message goes to Lazaret, which alerts.
	pausedTooLong
)

// breaker pauses the consumer when the fault is more likely its own than the messages'.
type breaker struct {
	Breaker
	clock
	log  *slog.Logger
	seed maphash.Seed
	// open changes under mu, and is read without it.
	open atomic.Bool

	mu                  sync.Mutex
	windowEnd           time.Duration
	successes, failures int
	// inARow outlasts the window, since on an ordered stream failures come slowly.
	inARow int
	// failed are the messages that have been counted. Their attempts cannot tell: they may predate this process.
	failed            map[uint64]bool
	openedAt, probeAt time.Duration
	alerted           bool
}

func newBreaker(settings Breaker, log *slog.Logger) *breaker {
	return &breaker{Breaker: settings, clock: clock{time.Now()}, log: log, seed: maphash.MakeSeed(), failed: map[uint64]bool{}}
}

// record counts the outcome of an attempt that began then.
func (b *breaker) record(result *outcome, message *Message, began time.Duration) standing {
	b.mu.Lock()
	defer b.mu.Unlock()
	if began >= b.windowEnd {
		b.windowEnd, b.successes, b.failures = began+b.Window, 0, 0
	}
	if result.kind == done || result.kind == stale {
		return b.succeed(message, began)
	}
	return b.fail(result, message, began)
}

func (b *breaker) succeed(message *Message, began time.Duration) standing {
	b.successes, b.inARow = b.successes+1, 0
	if len(b.failed) > 0 {
		delete(b.failed, b.identity(message))
	}
	switch {
	case !b.open.Load():
	case began < b.probeAt:
		return paused
	default:
		clear(b.failed)
		b.successes, b.failures = 0, 0
		b.log.Info("the consumer has resumed")
		b.turn(false)
	}
	return running
}

func (b *breaker) fail(result *outcome, message *Message, began time.Duration) standing {
	// One message that keeps failing is not most messages failing.
	if id := b.identity(message); !b.failed[id] {
		b.remember(id)
		b.failures, b.inARow = b.failures+1, b.inARow+1
	} else if !b.open.Load() && result.kind != unauthorized {
		return running
	}
	now := b.now()
	switch {
	case b.open.Load() && began < b.probeAt:
	case b.open.Load():
		b.probeAt = now + b.Pause
		// A failure that nobody marked is probably a bug, and waiting does not fix one.
		if !b.alerted && (result.kind == unknown || now-b.openedAt >= b.AlertAfter) {
			b.alerted = true
			return pausedTooLong
		}
	case result.kind == unauthorized || b.inARow >= b.Failures || b.failures >= b.Failures && b.failures > b.successes:
		b.openedAt, b.probeAt, b.alerted = now, now+b.Pause, false
		b.log.Error("the consumer is paused", "reason", result.reason, "cause", presentable(result.Error(), maxDescription))
		b.turn(true)
	default:
		return running
	}
	return paused
}

func (b *breaker) turn(open bool) {
	if b.open.Store(open); b.OnChange != nil {
		b.OnChange(open)
	}
}

func (b *breaker) identity(message *Message) uint64 {
	if message.ID == "" {
		return maphash.Bytes(b.seed, message.Body)
	}
	return maphash.String(b.seed, message.ID)
}

func (b *breaker) remember(id uint64) {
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
	for b.open.Load() {
		b.mu.Lock()
		left := b.probeAt - b.now()
		b.mu.Unlock()
		if left <= 0 || !pause.For(ctx, left) {
			return true
		}
	}
	return false
}
