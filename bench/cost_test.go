//go:build services

package bench

import (
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/datadir"
)

// BenchmarkCost measures what one case uses, up to and with the copy of its history into the store.
func BenchmarkCost(b *testing.B) {
	b.Run("replay", func(b *testing.B) { measureCost(b, scenario{}, *costed, true) })
	b.Run("replay-approved-before-its-start", func(b *testing.B) { measureCost(b, scenario{}, *lifecycles, false) })
	b.Run("hook", func(b *testing.B) { measureCost(b, scenario{byHook: true}, *lifecycles, true) })
}

func measureCost(b *testing.B, s scenario, count int, late bool) {
	b.Helper()
	w, ctx := newWorld(b, s), b.Context()
	n := w.lazaret(b)
	n.recoverAll(count, late)
	each := func(total float64, unit string) { b.ReportMetric(total/float64(w.made), unit) }

	var cases []lazaret.Case
	for page := (lazaret.Page{Limit: 500}); len(cases) < w.made; {
		list := must[lazaret.List[lazaret.Case]](b)(n.api.Cases(ctx, lazaret.Filter{}, page))
		cases, page.After = append(cases, list.Items...), list.Next
	}
	// Histories are copied in the order of their ids, each a few seconds after its case has closed.
	slices.SortFunc(cases, func(a, b lazaret.Case) int { return strings.Compare(b.ID, a.ID) })
	for _, c := range slices.Concat(cases[:1], []lazaret.Case{slices.MaxFunc(cases, func(a, b lazaret.Case) int { return a.ClosedAt.Compare(b.ClosedAt) })}) {
		until(500*time.Millisecond, func() bool { return must[[]lazaret.AuditEntry](b)(n.api.Audit(ctx, c.ID))[0].Copied })
	}
	each(milliseconds(n.cpuTime()), "CPU-ms")

	temporal := must[client.Client](b)(client.Dial(client.Options{
		HostPort: n.TemporalAddress(), Namespace: lazaret.Namespace, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
		Credentials: client.NewAPIKeyStaticCredentials(n.NewUser("carol", "viewer").Token), ConnectionOptions: client.ConnectionOptions{TLSDisabled: true},
	}))
	defer temporal.Close()
	var actions, transitions, historyBytes int64
	for _, c := range cases {
		info := must[*workflowservice.DescribeWorkflowExecutionResponse](b)(temporal.DescribeWorkflowExecution(ctx, c.WorkflowID, "")).GetWorkflowExecutionInfo()
		transitions, historyBytes = transitions+info.GetStateTransitionCount(), historyBytes+info.GetHistorySizeBytes()
		actions += countActions(b, temporal.GetWorkflowHistory(ctx, c.WorkflowID, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT))
	}
	each(float64(actions), "actions")
	each(float64(transitions), "transitions")
	each(float64(historyBytes), "history-bytes")

	n.Stop()
	empty := w.lazaret(b)
	empty.Stop()
	total := -float64(w.bodyBytes)
	for _, file := range []string{datadir.Store, datadir.Temporal, datadir.Visibility} {
		grown := float64(n.fileSize(file) - empty.fileSize(file))
		each(grown, file+"-bytes")
		total += grown
	}
	each(total, "bytes-beyond-the-body")
}

func (n *node) fileSize(name string) int64 {
	require.False(n.b, n.Data().Has(name+"-wal"), "a clean stop leaves everything in the file")
	return must[os.FileInfo](n.b)(os.Stat(n.Data().Path(name))).Size()
}

// countActions follows Temporal Cloud's price list: one for each start, signal, timer, upsert and
// attempt of an activity, and one for all the local activities of a workflow task.
func countActions(b *testing.B, events client.HistoryEventIterator) (actions int64) {
	b.Helper()
	for counted := int64(0); events.HasNext(); {
		switch event := must[*history.HistoryEvent](b)(events.Next()); event.GetEventType() {
		case enums.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED, enums.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED,
			enums.EVENT_TYPE_TIMER_STARTED, enums.EVENT_TYPE_UPSERT_WORKFLOW_SEARCH_ATTRIBUTES:
			actions++
		case enums.EVENT_TYPE_ACTIVITY_TASK_STARTED:
			actions += int64(event.GetActivityTaskStartedEventAttributes().GetAttempt())
		case enums.EVENT_TYPE_MARKER_RECORDED:
			if task := event.GetMarkerRecordedEventAttributes().GetWorkflowTaskCompletedEventId(); task != counted {
				actions, counted = actions+1, task
			}
		}
	}
	return actions
}
