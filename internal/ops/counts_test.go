package ops

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlyALargeCountIsKeptAndNobodyWaitsForIt(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var counts slowCounts
		var reads atomic.Int32
		read := func(context.Context) (int, error) {
			time.Sleep(5 * time.Second)
			return int(reads.Add(1)), nil
		}
		for i, step := range []struct {
			cases int
			after time.Duration
			want  int
		}{
			{5, 0, 1}, {5, 0, 2}, {largeBacklog, 0, largeBacklog}, {largeBacklog, time.Second, largeBacklog}, {largeBacklog, 5 * time.Second, 3},
			{largeBacklog, 50 * time.Second, 3}, {largeBacklog, time.Minute, 3}, {largeBacklog, 6 * time.Second, 4},
		} {
			time.Sleep(step.after)
			got, err := counts.count(t.Context(), "mail", step.cases, read)
			require.NoError(t, err)
			require.Equal(t, step.want, got, i)
		}
	})
}
