package ops

import (
	"context"
	"math"
	"sync"
	"time"
)

// Some counts read every case that they are about, which takes seconds at a million. Those over
// very many are kept a while, and made anew in the background.
const (
	largeBacklog  = 10_000
	countsKeptFor = time.Minute
	countPatience = 40 * time.Millisecond
)

type keptCount struct {
	count   int
	expires time.Time
	// counting is closed when the latest count has ended.
	counting chan struct{}
}

// slowCounts holds the last value of each such count, by name.
type slowCounts struct {
	mu   sync.Mutex
	last map[string]*keptCount
}

// count returns a count that is over that many cases, and so is no more than that. Until the
// first has ended, the number of cases stands in for it.
func (c *slowCounts) count(ctx context.Context, name string, cases int, read func(context.Context) (int, error)) (int, error) {
	if cases < largeBacklog {
		return read(ctx)
	}
	kept, began := c.refresh(context.WithoutCancel(ctx), name, read)
	if began != nil {
		select {
		case <-began:
		case <-time.After(countPatience):
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return min(kept.count, cases), nil
}

// refresh begins a count if the last is old and none is under way.
func (c *slowCounts) refresh(ctx context.Context, name string, read func(context.Context) (int, error)) (_ *keptCount, began chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last == nil {
		c.last = map[string]*keptCount{}
	}
	if c.last[name] == nil {
		c.last[name] = &keptCount{count: math.MaxInt}
	}
	kept := c.last[name]
	if kept.counting != nil || time.Now().Before(kept.expires) {
		return kept, nil
	}
	kept.counting = make(chan struct{})
	go func() {
		count, err := read(ctx)
		c.mu.Lock()
		defer c.mu.Unlock()
		if err == nil { // Otherwise the next reader tries again, and meets the store's error in its other reads.
			kept.count, kept.expires = count, time.Now().Add(countsKeptFor)
		}
		close(kept.counting)
		kept.counting = nil
	}()
	return kept, kept.counting
}
