package ops

import (
	"sync"
	"time"
)

// Some counts read every case that they are about, so those over very many are kept a while.
const (
	largeBacklog  = 10_000
	countsKeptFor = time.Minute
)

type keptCount struct {
	count int
	at    time.Time
}

// slowCounts holds the last value of each such count, by name.
type slowCounts struct {
	mu   sync.Mutex
	last map[string]keptCount
}

// count returns a count that is over that many cases, and so is no more than that.
func (c *slowCounts) count(name string, cases int, now time.Time, read func() (int, error)) (int, error) {
	if cases < largeBacklog {
		return read()
	}
	// The lock is held while counting, so that scrapes at one moment share the work.
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := c.last[name]; now.Sub(last.at) < countsKeptFor {
		return min(last.count, cases), nil
	}
	count, err := read()
	if err != nil {
		return 0, err
	}
	if c.last == nil {
		c.last = map[string]keptCount{}
	}
	c.last[name] = keptCount{count, now}
	return count, nil
}
