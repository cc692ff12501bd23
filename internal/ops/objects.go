package ops

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/lazaret-dlq/lazaret"
)

// Counting business objects reads every open case, so the count of a large backlog is kept a while.
const (
	largeBacklog   = 10_000
	objectsKeptFor = time.Minute
)

type objectCount struct {
	objects int
	at      time.Time
}

// objectCounts holds the last count of each capability with a large backlog.
type objectCounts struct {
	mu   sync.Mutex
	last map[string]objectCount
}

func (c *objectCounts) count(ctx context.Context, of lazaret.Impact, now time.Time, read func(context.Context, []string) (int, error)) (int, error) {
	if of.Cases < largeBacklog {
		return read(ctx, of.Sources)
	}
	// The lock is held while counting, so that scrapes at one moment share the work.
	c.mu.Lock()
	defer c.mu.Unlock()
	// Tokens of different reach see different parts of one capability.
	key := of.Capability + "\n" + strings.Join(of.Sources, "\n")
	if last := c.last[key]; now.Sub(last.at) < objectsKeptFor {
		return min(last.objects, of.Cases), nil
	}
	objects, err := read(ctx, of.Sources)
	if err != nil {
		return 0, err
	}
	if c.last == nil {
		c.last = map[string]objectCount{}
	}
	c.last[key] = objectCount{objects, now}
	return objects, nil
}
