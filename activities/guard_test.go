package activities

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/store"
)

func TestAFurtherTryWaitsForTheCallBeforeItAndThenForTheVerifier(t *testing.T) {
	t.Parallel()
	const patience, longestCall = time.Hour, 5 * time.Hour
	ago := func(hours int) time.Time { return time.Now().Add(-time.Duration(hours) * time.Hour) }
	for name, c := range map[string]struct {
		last  store.Effect
		waits bool
	}{
		"a call that may be under way": {store.Effect{ClaimedAt: ago(2), EndedAt: ago(2)}, true},
		"a call that must be over":     {store.Effect{ClaimedAt: ago(6), EndedAt: ago(6)}, false},
		"a timeout just now":           {store.Effect{Result: store.Uncertain, ClaimedAt: ago(5), EndedAt: ago(0)}, true},
		"a timeout long ago":           {store.Effect{Result: store.Uncertain, ClaimedAt: ago(3), EndedAt: ago(2)}, false},
	} {
		held := tooSoon(Act{Try: 2, Verdict: lazaret.Absent}, store.Work{Effects: []store.Effect{c.last}}, patience, longestCall)
		require.Equal(t, c.waits, held != nil && held.Wait > 0, name)
	}
}
