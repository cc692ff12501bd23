package embedded

import (
	"database/sql"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/datadir"
	"github.com/lazaret-dlq/lazaret/internal/history"
	"github.com/lazaret-dlq/lazaret/signals"
	"github.com/lazaret-dlq/lazaret/testsuite/wait"
	"github.com/lazaret-dlq/lazaret/worker"
)

func TestTheAuditTrailOutlivesTemporalsHistories(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	c, plan := r.proposed()
	_, err := signals.NewSender(r.admin).Approve(ctx, plan)
	require.NoError(t, err)
	wait.Until(t, func() (lazaret.PlanDetail, error) { return r.admin.Plan(ctx, plan.ID) }, func(p lazaret.PlanDetail) bool { return !p.State.Live() })
	_, err = signals.NewSender(r.admin).Attest(ctx, c.ID, "seen")
	require.NoError(t, err)
	audit := func() ([]lazaret.AuditEntry, error) { return r.admin.Audit(ctx, c.ID) }
	before := wait.Until(t, audit, func(trail []lazaret.AuditEntry) bool {
		return !slices.ContainsFunc(trail, func(e lazaret.AuditEntry) bool { return !e.Copied })
	})
	require.True(t, slices.ContainsFunc(before, func(e lazaret.AuditEntry) bool { return e.Step == lazaret.StepClosed }))

	for _, id := range []string{c.WorkflowID, plan.WorkflowID} {
		_, err := r.client.WorkflowService().DeleteWorkflowExecution(ctx, &workflowservice.DeleteWorkflowExecutionRequest{
			Namespace: lazaret.Namespace, WorkflowExecution: &common.WorkflowExecution{WorkflowId: id},
		})
		require.NoError(t, err)
		wait.Equal(t, history.ErrMissing, func() error { _, err := history.Closed(ctx, r.client, id); return err })
	}
	after, err := audit()
	require.NoError(t, err)
	require.Equal(t, before, after)
}

func folderWith(t *testing.T, script string) datadir.Dir {
	t.Helper()
	dir := datadir.Dir(t.TempDir())
	require.NoError(t, mainDatabase.create(t.Context(), dir))
	require.NoError(t, withDatabase(dir.Path(mainDatabase.file), func(db *sql.DB) error {
		_, err := db.ExecContext(t.Context(), script)
		return err
	}))
	return dir
}

func TestAnOlderTemporalSchemaMigrates(t *testing.T) {
	t.Parallel()
	dir := folderWith(t, `DROP TABLE current_chasm_executions; UPDATE lazaret_schema SET version = '0.10'`)
	for range 2 {
		require.NoError(t, mainDatabase.migrate(t.Context(), dir))
	}
	require.NoError(t, withDatabase(dir.Path(mainDatabase.file), func(db *sql.DB) error {
		return db.QueryRowContext(t.Context(), `SELECT count(*) FROM current_chasm_executions`).Scan(new(int))
	}))
}

func TestANewerTemporalSchemaIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	dir := folderWith(t, `UPDATE lazaret_schema SET version = '9.9'`)
	before, err := os.ReadFile(dir.Path(mainDatabase.file))
	require.NoError(t, err)
	_, err = Start(t.Context(), Options{Options: worker.Options{DataDir: string(dir)}})
	require.ErrorContains(t, err, "has Temporal's schema 9.9")
	after, err := os.ReadFile(dir.Path(mainDatabase.file))
	require.NoError(t, err)
	require.True(t, slices.Equal(before, after))
	files, err := os.ReadDir(string(dir))
	require.NoError(t, err)
	require.Len(t, files, 1)
}
