package embedded

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	temporalworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/history"
	"github.com/lazaret-dlq/lazaret/signals"
	"github.com/lazaret-dlq/lazaret/testsuite/wait"
	"github.com/lazaret-dlq/lazaret/worker"
)

func (r *rig) checkup(dryRun bool) lazaret.Checkup {
	r.t.Helper()
	checkup, err := r.admin.Doctor(r.t.Context(), lazaret.CheckupRequest{DryRun: dryRun})
	require.NoError(r.t, err)
	return checkup
}

func (r *rig) awaitRunning(workflowID string) {
	r.t.Helper()
	wait.Equal(r.t, enums.WORKFLOW_EXECUTION_STATUS_RUNNING, func() enums.WorkflowExecutionStatus {
		description, _ := r.client.DescribeWorkflowExecution(r.t.Context(), workflowID, "")
		return description.GetWorkflowExecutionInfo().GetStatus()
	})
}

func TestDoctorStartsAgainWhatWasTerminated(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	c, plan := r.proposed()
	r.proposed()
	wait.Until(t, func() (lazaret.Status, error) { return r.admin.Status(ctx) }, func(s lazaret.Status) bool { return s.StartBacklog == 0 })
	require.Equal(t, lazaret.Checkup{Cases: 2, Plans: 2, Differences: []lazaret.Difference{}}, r.checkup(false))

	require.NoError(t, r.client.TerminateWorkflow(ctx, c.WorkflowID, "", "a mistake"))
	require.NoError(t, r.client.TerminateWorkflow(ctx, plan.WorkflowID, "", "a mistake"))
	for _, dryRun := range []bool{true, false} {
		require.Equal(t, []lazaret.Difference{
			{WorkflowID: c.WorkflowID, Found: "Terminated", Mended: !dryRun}, {WorkflowID: plan.WorkflowID, Found: "Terminated", Mended: !dryRun},
		}, r.checkup(dryRun).Differences)
	}
	r.awaitRunning(lazaret.CaseWorkflowID(c.ID, 2))
	r.awaitRunning(plan.WorkflowID)
	require.Empty(t, r.checkup(false).Differences)
	require.Zero(t, r.effects.Load(), "mending approves nothing")

	first, err := r.admin.Doctor(ctx, lazaret.CheckupRequest{Page: lazaret.Page{Limit: 1}})
	require.NoError(t, err)
	second, err := r.admin.Doctor(ctx, lazaret.CheckupRequest{Page: lazaret.Page{Limit: 1, After: first.Next}})
	require.NoError(t, err)
	require.Equal(t, []int{1, 2, 1, 0}, []int{first.Cases, first.Plans, second.Cases, second.Plans})
}

func TestAMendedPlanGoesOnFromItsLastDecision(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	_, plan := r.proposed()
	_, err := signals.NewSender(r.admin).ApproveInEmergency(ctx, plan, "its workflow then stays open for the review")
	require.NoError(t, err)
	require.NoError(t, r.client.TerminateWorkflow(ctx, plan.WorkflowID, "", "a mistake"))
	wait.Equal(t, 1, func() int { return len(r.checkup(false).Differences) })
	r.awaitRunning(plan.WorkflowID)
	wait.Equal(t, true, func() bool {
		var status struct {
			NeedsReview bool `json:"needs_review"`
		}
		answer, err := r.client.QueryWorkflow(ctx, plan.WorkflowID, "", signals.QueryState)
		return err == nil && answer.Get(&status) == nil && status.NeedsReview
	})
	wait.Equal(t, 1, r.effects.Load)
}

func TestDoctorStartsAgainALivePlanWhoseWorkflowCompleted(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	c, plan := r.proposed()
	require.NoError(t, r.client.TerminateWorkflow(ctx, plan.WorkflowID, "", "to make way for one that completes"))
	other := temporalworker.New(r.client, "other", temporalworker.Options{})
	other.RegisterWorkflowWithOptions(func(workflow.Context) error { return nil }, workflow.RegisterOptions{Name: "Nothing"})
	require.NoError(t, other.Start())
	defer other.Stop()
	run, err := r.client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: plan.WorkflowID, TaskQueue: "other"}, "Nothing")
	require.NoError(t, err)
	require.NoError(t, run.Get(ctx, nil))

	require.Equal(t, []lazaret.Difference{{WorkflowID: plan.WorkflowID, Found: "Completed", Mended: true}}, r.checkup(false).Differences)
	r.awaitRunning(plan.WorkflowID)
	_, err = signals.NewSender(r.admin).Approve(ctx, plan)
	require.NoError(t, err)
	r.await(c.ID, lazaret.Reprocessing)
	wait.Equal(t, 1, r.effects.Load)
}

func TestTheNamespacesRetentionIsKnown(t *testing.T) {
	t.Parallel()
	retention, err := history.Retention(t.Context(), newRig(t).client)
	require.NoError(t, err)
	require.Equal(t, worker.Retention, retention)
}
