package present_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/present"
)

func TestStatusPutsTheUrgentFirstAndCountsWhatItLeavesOut(t *testing.T) {
	t.Parallel()
	status := lazaret.Status{
		Impact: make([]lazaret.Impact, 9), Groups: make([]lazaret.Group, 5), OpenGroups: 12,
		Sources: []lazaret.SourceStatus{{Name: "orders"}, {Name: "billing", Problem: "down"}, {Name: "calm"}},
	}
	for i := range 8 {
		status.Alerts = append(status.Alerts, lazaret.Alert{ID: fmt.Sprint("a-", i), Source: "orders", OpenedAt: time.Unix(int64(i), 0)})
	}
	status.Alerts[0].Criticality = lazaret.Critical
	status.Alerts[7].Criticality, status.Alerts[7].AckedBy = lazaret.Critical, "alice"

	var screen strings.Builder
	present.Status(&screen, status)
	require.Equal(t, []string{"a-0", "a-6", "a-5", "a-4", "a-3", "a-2"}, regexp.MustCompile(`a-\d`).FindAllString(screen.String(), -1))
	for _, line := range []string{"and 3 more: lazaret status --json", "and 7 more: lazaret groups", "and 2 more: lazaret alerts", "1 of 3 sources needs no attention."} {
		require.Contains(t, screen.String(), "\n"+line+"\n")
	}
}
