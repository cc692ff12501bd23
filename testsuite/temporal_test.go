package testsuite_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/api/workflowservice/v1"
	temporalclient "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/signals"
	"github.com/lazaret-dlq/lazaret/testsuite"
	"github.com/lazaret-dlq/lazaret/testsuite/wait"
	"github.com/lazaret-dlq/lazaret/workflows"
)

func (s *shop) history(t *testing.T, workflowID string) *history.History {
	t.Helper()
	var all history.History
	for events := s.Temporal(t, s.Alice).GetWorkflowHistory(t.Context(), workflowID, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		require.NoError(t, err)
		all.Events = append(all.Events, event)
	}
	return &all
}

// rawHistory is a history as Temporal's own tools show it, with payloads readable.
func (s *shop) rawHistory(t *testing.T, workflowID string) string {
	t.Helper()
	text, err := temporalproto.CustomJSONMarshalOptions{Metadata: map[string]any{common.EnablePayloadShorthandMetadataKey: true}}.Marshal(s.history(t, workflowID))
	require.NoError(t, err)
	return string(text)
}

func jsonInput(text string) converter.RawValue {
	return converter.NewRawValue(&common.Payload{Metadata: map[string][]byte{"encoding": []byte("json/plain")}, Data: []byte(text)})
}

func TestARawSignalIsAuthenticatedAndItsSenderLearnsOfAnyRefusal(t *testing.T) {
	t.Parallel()
	s, ctx := openShop(t), t.Context()
	id := s.open(t, "o1")
	plan, other := s.Propose(t, of(lazaret.Replay, id)), s.Propose(t, of(lazaret.Replay, s.open(t, "o2")))
	signal := func(as testsuite.Person, workflowID, name, input string) error {
		return s.Temporal(t, as).SignalWorkflow(ctx, workflowID, "", name, jsonInput(input))
	}
	before := s.trail(t, id)
	for saying, err := range map[string]error{
		"cannot also approve it":       signal(s.Alice, plan.WorkflowID, "approve", ""),
		"cannot say who decides":       signal(s.Alice, plan.WorkflowID, "approve", `{"approver": "bob"}`),
		"comes from the token":         signal(s.Alice, plan.WorkflowID, "approve", `{"decision_id": "d-1", "summary": "bob approved"}`),
		"input was refused":            signal(s.Bob, plan.WorkflowID, "approve", `{"digest": `),
		"is not that of plan":          signal(s.Bob, plan.WorkflowID, "approve", `{"digest": "`+other.Digest+`"}`),
		"not a signal that an operato": signal(s.Bob, lazaret.CaseWorkflowID(id, 1), lazaret.SignalPlan, `{"plan_id": "`+plan.ID+`"}`),
		"there is no plan":             signal(s.Bob, "plan/p-none", "approve", ""),
		"no token was given":           signal(testsuite.Person{}, plan.WorkflowID, "approve", ""),
		"does not know the token":      signal(testsuite.Person{Token: "lzt_guess"}, plan.WorkflowID, "approve", ""),
		"may not propose or decide":    signal(s.NewPerson(t, "vera", lazaret.RoleViewer), plan.WorkflowID, "approve", ""),
	} {
		require.ErrorContains(t, err, saying)
	}
	require.Equal(t, before, s.trail(t, id))
	require.NotContains(t, s.rawHistory(t, plan.WorkflowID), "SIGNALED")

	require.NoError(t, signal(s.Bob, lazaret.CaseWorkflowID(id, 1), "note", `{"text": "looks right"}`))
	require.NoError(t, signal(s.Bob, lazaret.CaseWorkflowID(id, 1), "approve", `{"digest": "`+plan.Digest+`"}`))
	require.ErrorContains(t, signal(s.Bob, plan.WorkflowID, "approve", ""), "takes no more approvals")
	require.Equal(t, []string{"bob"}, s.AwaitEnd(t, plan.ID).Approvers)
	require.Equal(t, []string{"o1"}, s.sentOrders())
}

func TestATokenCannotStartOrEndAWorkflow(t *testing.T) {
	t.Parallel()
	s, ctx := openShop(t), t.Context()
	c := s.AwaitState(t, s.open(t, "o1"), lazaret.Investigating)
	temporal, options := s.Temporal(t, s.Admin), temporalclient.StartWorkflowOptions{ID: "case/c-forged/1", TaskQueue: "lazaret"}
	for _, err := range []error{
		temporal.TerminateWorkflow(ctx, c.WorkflowID, "", "no"),
		temporal.CancelWorkflow(ctx, c.WorkflowID, ""),
		errorOf(temporal.ExecuteWorkflow(ctx, options, "Case")),
		errorOf(temporal.SignalWithStartWorkflow(ctx, c.WorkflowID, "approve", nil, temporalclient.StartWorkflowOptions{TaskQueue: "lazaret"}, "Case")),
		errorOf(temporal.WorkflowService().PollWorkflowTaskQueue(ctx, &workflowservice.PollWorkflowTaskQueueRequest{Namespace: lazaret.Namespace})),
	} {
		require.ErrorContains(t, err, "can read workflows and signal them")
	}
	intake := s.Temporal(t, s.NewPerson(t, "service", lazaret.RoleIntake))
	require.ErrorContains(t, errorOf(intake.DescribeWorkflowExecution(ctx, c.WorkflowID, "")), "may not read")
}

func TestTemporalsOwnToolsShowTheWholeStory(t *testing.T) {
	t.Parallel()
	s, ctx := openShop(t), t.Context()
	c := s.AwaitState(t, s.open(t, "o1"), lazaret.Investigating)
	temporal := s.Temporal(t, s.NewPerson(t, "auditor", lazaret.RoleViewer))
	state := func() (status workflows.CaseStatus) {
		answer, err := temporal.QueryWorkflow(ctx, c.WorkflowID, "", signals.QueryState)
		require.NoError(t, err)
		require.NoError(t, answer.Get(&status))
		return status
	}
	require.Equal(t, workflows.CaseStatus{State: lazaret.Investigating, Class: c.Class}, state())
	require.NotContains(t, s.rawHistory(t, c.WorkflowID), "TIMER", "a waiting case costs nothing")

	s.Recover(t, of(lazaret.Replay, c.ID))
	var result json.RawMessage
	require.NoError(t, temporal.GetWorkflow(ctx, c.WorkflowID, "").Get(ctx, &result))
	require.Equal(t, lazaret.Resolved, state().State)
	raw := s.rawHistory(t, c.WorkflowID)
	for _, fact := range []string{"proposed by alice", "approved by bob", "because: the consumer had a bug", "says absent", "says confirmed", "Verify", "Replay"} {
		require.Contains(t, raw, fact)
	}
	for _, private := range []string{"o1", "cannot decode", "unsupported schema", "was applied", "taken"} {
		require.False(t, strings.Contains(raw, `"`+private) || strings.Contains(raw, " "+private), "history has %q", private)
	}
	wait.Equal(t, 1, func() int {
		list, err := temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{
			Query: `LazaretSource = "orders" AND LazaretGroup = "` + c.Group + `" AND ExecutionStatus = "Completed"`,
		})
		require.NoError(t, err)
		return len(list.GetExecutions())
	})
}
