package ops

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlyALargeBacklogsObjectsAreCountedOnceAMinute(t *testing.T) {
	t.Parallel()
	var counts slowCounts
	reads, began := 0, time.Now()
	read := func() (int, error) { reads++; return reads, nil }
	for _, step := range []struct {
		cases int
		after time.Duration
		want  int
	}{{5, 0, 1}, {5, 0, 2}, {largeBacklog, 0, 3}, {largeBacklog, 59 * time.Second, 3}, {largeBacklog, time.Minute, 4}} {
		got, err := counts.count("mail", step.cases, began.Add(step.after), read)
		require.NoError(t, err)
		require.Equal(t, step.want, got)
	}
}
