package ops

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
)

func TestOnlyALargeBacklogsObjectsAreCountedOnceAMinute(t *testing.T) {
	t.Parallel()
	var counts objectCounts
	reads, began := 0, time.Now()
	read := func(context.Context, []string) (int, error) { reads++; return reads, nil }
	for _, step := range []struct {
		cases int
		after time.Duration
		want  int
	}{{5, 0, 1}, {5, 0, 2}, {largeBacklog, 0, 3}, {largeBacklog, 59 * time.Second, 3}, {largeBacklog, time.Minute, 4}} {
		got, err := counts.count(t.Context(), lazaret.Impact{Capability: "mail", Cases: step.cases}, began.Add(step.after), read)
		require.NoError(t, err)
		require.Equal(t, step.want, got)
	}
}
