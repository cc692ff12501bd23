package testsuite_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/testsuite"
	"github.com/lazaret-dlq/lazaret/testsuite/wait"
)

func TestTemporalShowsATokenOnlyItsOwnSources(t *testing.T) {
	t.Parallel()
	g, ctx := openGuarded(t), t.Context()
	listed := func(as testsuite.Person, query string) (string, error) {
		list, err := g.Temporal(t, as).ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: query})
		var ids []string
		for _, execution := range list.GetExecutions() {
			ids = append(ids, execution.GetExecution().GetWorkflowId())
		}
		return strings.Join(ids, " "), err
	}
	wait.Until(t, func() (string, error) { return listed(g.Admin, "") }, func(ids string) bool { return len(strings.Fields(ids)) == 3 })

	g.everyRoleAndScope(t, func(who string, as testsuite.Person, role lazaret.Role, reaches bool) {
		temporal, sees := g.Temporal(t, as), reaches && role != lazaret.RoleIntake
		service := temporal.WorkflowService()
		for _, id := range []string{g.c.WorkflowID, g.plan.WorkflowID} {
			execution := &common.WorkflowExecution{WorkflowId: id}
			for _, err := range []error{
				errorOf(temporal.DescribeWorkflowExecution(ctx, id, "")), errorOf(temporal.QueryWorkflow(ctx, id, "", "state")),
				errorOf(service.GetWorkflowExecutionHistory(ctx, &workflowservice.GetWorkflowExecutionHistoryRequest{Namespace: lazaret.Namespace, Execution: execution})),
			} {
				require.Equal(t, sees, err == nil, "%s as %s: %v", id, who, err)
			}
			require.Error(t, temporal.TerminateWorkflow(ctx, id, "", "no"), who)
			require.Error(t, errorOf(service.ResetWorkflowExecution(ctx, &workflowservice.ResetWorkflowExecutionRequest{
				Namespace: lazaret.Namespace, WorkflowExecution: execution, WorkflowTaskFinishEventId: 4, RequestId: "reset",
			})), who)
		}
		for _, query := range []string{"", `LazaretSource = "orders" OR LazaretSource = "payroll"`} {
			ids, err := listed(as, query)
			require.Equal(t, role == lazaret.RoleIntake, err != nil, "%s: %v", who, err)
			require.Equal(t, sees, strings.Contains(ids, g.c.ID), who)
		}
		count, _ := temporal.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: `LazaretSource = "payroll"`})
		require.Equal(t, sees, count.GetCount() > 0, who)
		if !reaches {
			require.Error(t, errorOf(listed(as, `WorkflowType = "Case") OR (WorkflowType = "Case"`)), who)
			require.Error(t, errorOf(temporal.ListOpenWorkflow(ctx, &workflowservice.ListOpenWorkflowExecutionsRequest{})), who)
		}
	})
}
