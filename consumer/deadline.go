package consumer

import (
	"context"
	"sync"
	"time"
)

// lateContext is context.WithDeadline, made at its first use. Its timer costs more than all else
// on the way of a Kafka record, and a handler that only computes never looks at it.
type lateContext struct {
	parent   context.Context
	deadline time.Time

	once   sync.Once
	made   context.Context
	cancel context.CancelFunc
}

func (c *lateContext) get() context.Context {
	c.once.Do(func() { c.made, c.cancel = context.WithDeadline(c.parent, c.deadline) })
	if c.made == nil {
		ended, cancel := context.WithCancel(c.parent)
		cancel()
		return ended
	}
	return c.made
}

// end is the CancelFunc.
func (c *lateContext) end() {
	if c.once.Do(func() {}); c.cancel != nil {
		c.cancel()
	}
}

func (c *lateContext) Deadline() (time.Time, bool) { return c.deadline, true }
func (c *lateContext) Done() <-chan struct{}       { return c.get().Done() }
func (c *lateContext) Err() error                  { return c.get().Err() }
func (c *lateContext) Value(key any) any           { return c.get().Value(key) }
