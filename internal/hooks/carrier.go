package hooks

import (
	"encoding/json"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// A team's activity runs in a workflow of its own, which keeps its answer out of the case's history,
// and gives it an id that Temporal will not run twice.
const (
	carrierQueue    = "lazaret-calls"
	carrierWorkflow = "LazaretCall"
)

type carried struct {
	TaskQueue string        `json:"task_queue"`
	Activity  string        `json:"activity"`
	Timeout   time.Duration `json:"timeout"`
	Input     reference     `json:"input"`
}

func carry(ctx workflow.Context, call carried) (result json.RawMessage, _ error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue: call.TaskQueue, ScheduleToStartTimeout: call.Timeout / 2, ScheduleToCloseTimeout: call.Timeout,
		// The case tries again, after it has asked the verifier.
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: 1},
		WaitForCancellation: true,
	})
	err := workflow.ExecuteActivity(ctx, call.Activity, call.Input).Get(ctx, &result)
	return result, err
}
