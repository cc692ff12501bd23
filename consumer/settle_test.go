package consumer

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// refusing refuses twenty dead letters.
type refusing struct {
	Delivery
	refusal, renewal error
	tries, releases  int
}

func (*refusing) Message() Message              { return Message{} }
func (*refusing) LockDuration() time.Duration   { return 3 * time.Second }
func (d *refusing) Renew(context.Context) error { return d.renewal }

func (d *refusing) Release(context.Context) error {
	d.releases++
	return nil
}

func (d *refusing) DeadLetter(context.Context, Evidence) error {
	if d.tries++; d.tries > 20 {
		return nil
	}
	return d.refusal
}

func TestASettlementIsTriedUntilItCannotWork(t *testing.T) {
	full := errors.New("full")
	for name, row := range map[string]struct {
		refusal, renewal error
		shutdown         time.Duration
		tries, releases  int
	}{
		"accepted at last": {full, nil, time.Hour, 21, 0},
		"gone":             {ErrGone, nil, time.Hour, 1, 0},
		"lock lost":        {full, ErrGone, time.Hour, 5, 0},
		"shutdown":         {full, nil, time.Second / 2, 3, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), row.shutdown)
				defer cancel()
				r := &runner{Options: Options{Logger: slog.New(slog.DiscardHandler)}}
				d := &refusing{refusal: row.refusal, renewal: row.renewal}
				r.settle(ctx, newLease(ctx, d, r.Logger), settlement{decision: decision{action: deadLetter}, result: outcome{cause: full}})
				require.Equal(t, []int{row.tries, row.releases}, []int{d.tries, d.releases})
			})
		})
	}
}
