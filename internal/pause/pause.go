// Package pause is a sleep that a context can end. It imports nothing, so that any package may link it.
package pause

import (
	"context"
	"time"
)

// For reports whether the whole time passed and ctx is still live.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
