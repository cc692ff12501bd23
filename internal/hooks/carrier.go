package hooks

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/converter"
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

// carry leaves the result unread, so that it completes whenever the activity did.
func carry(ctx workflow.Context, call carried) (result converter.RawValue, _ error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue: call.TaskQueue, ScheduleToStartTimeout: call.Timeout / 2, ScheduleToCloseTimeout: call.Timeout,
		// The case tries again, after it has asked the verifier.
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: 1},
		WaitForCancellation: true,
	})
	err := workflow.ExecuteActivity(ctx, call.Activity, call.Input).Get(ctx, &result)
	if result.Payload() == nil {
		nothing, _ := converter.NewNilPayloadConverter().ToPayload(nil) // It cannot fail.
		result = converter.NewRawValue(nothing)
	}
	return result, err
}

// readResult returns a result that is JSON, and says of any other what it is. The work is done either way.
func readResult(result converter.RawValue) json.RawMessage {
	payload := result.Payload()
	switch encoding := string(payload.GetMetadata()[converter.MetadataEncoding]); {
	case payload == nil || encoding == converter.MetadataEncodingNil:
		return nil
	case strings.HasPrefix(encoding, "json/"):
		return payload.GetData()
	default:
		text, _ := json.Marshal(fmt.Sprintf("a result in the encoding %q, which Lazaret cannot read", encoding)) // A string always marshals.
		return text
	}
}
