package starter

import (
	"context"
	"time"

	"github.com/lazaret-dlq/lazaret/internal/pause"
)

// backoff doubles from a tenth of a second to ten.
type backoff time.Duration

func (b *backoff) wait(ctx context.Context) error {
	*b = min(max(2**b, backoff(100*time.Millisecond)), backoff(10*time.Second))
	pause.For(ctx, time.Duration(*b))
	return ctx.Err()
}
