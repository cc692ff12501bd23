// Package memory bounds the memory that large bodies take together.
package memory

import (
	"context"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// Large is the size from which a body is handled in pieces, and counts against a budget.
const Large = 1 << 20

// longestHold is how long a buffer counts, so that a slow sender, or a hook that keeps its
// messages, does not stop all others for good.
const longestHold = time.Minute

// Budget hands out buffers. One counts until it has been collected, so nobody has to give it back.
type Budget struct {
	size       int
	free, turn *semaphore.Weighted
}

// NewBudget allows that many bytes at once, or one buffer of more.
func NewBudget(size int) *Budget {
	return &Budget{size, semaphore.NewWeighted(int64(size)), semaphore.NewWeighted(1)}
}

// Allocate waits for room, in the order of the calls. Hold no other of the budget's buffers meanwhile.
func (b *Budget) Allocate(ctx context.Context, size int) ([]byte, error) {
	if size <= Large {
		return make([]byte, size), nil
	}
	weight := int64(min(size, b.size))
	if err := b.awaitRoom(ctx, weight); err != nil {
		return nil, err
	}
	buffer, release := make([]byte, size), sync.OnceFunc(func() { b.free.Release(weight) })
	runtime.AddCleanup(&buffer[0], func(overdue *time.Timer) {
		overdue.Stop()
		release()
	}, time.AfterFunc(longestHold, release))
	return buffer, nil
}

func (b *Budget) awaitRoom(ctx context.Context, weight int64) error {
	if err := b.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer b.turn.Release(1)
	if b.free.TryAcquire(weight) {
		return nil
	}
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second/2) {
		runtime.GC() // The buffers in the way are most likely garbage.
		brief, cancel := context.WithTimeout(ctx, pause)
		err := b.free.Acquire(brief, weight)
		if cancel(); err == nil {
			return nil
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}
