// Package workflows is the deterministic lifecycle: a workflow for each case, and one for each plan.
//
// Open workflows outlive releases. Guard any change to the order of activities and timers with
// workflow.GetVersion; the recorded histories in testdata fail the tests otherwise.
package workflows

import (
	"encoding/json"
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/lazaret-dlq/lazaret/activities"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/signals"
	"github.com/lazaret-dlq/lazaret/starter"
)

// Register adds both workflows to a worker or a replayer.
func Register(registry worker.WorkflowRegistry) {
	registry.RegisterWorkflowWithOptions(Case, workflow.RegisterOptions{Name: starter.CaseWorkflow})
	registry.RegisterWorkflowWithOptions(Plan, workflow.RegisterOptions{Name: starter.PlanWorkflow})
}

// An activity only fails while the store is unavailable, and no error may end a case.
var untilItWorks = temporal.RetryPolicy{InitialInterval: 200 * time.Millisecond, MaximumInterval: 30 * time.Second}

const (
	// longestStep has room for three calls of a verifier or a hook at their slowest.
	longestStep = 3*config.MaxCallTimeout + time.Minute
	longestWave = 365 * 24 * time.Hour
)

// uncancellable keeps a workflow going when someone with access to Temporal cancels it.
func uncancellable(ctx workflow.Context) workflow.Context {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	return ctx
}

// quick runs a local activity, which costs no workflow task of its own.
func quick[Out, In any](ctx workflow.Context, name string, in In) Out {
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{StartToCloseTimeout: longestStep, RetryPolicy: &untilItWorks})
	return persist[Out](ctx, func() workflow.Future { return workflow.ExecuteLocalActivity(ctx, name, in) })
}

// slow runs an ordinary activity. meanwhile, unless nil, is given it while it runs.
func slow[Out, In any](ctx workflow.Context, name string, in In, limit time.Duration, meanwhile func(workflow.Future)) Out {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: limit, HeartbeatTimeout: activities.HeartbeatTimeout, RetryPolicy: &untilItWorks,
	})
	return persist[Out](ctx, func() workflow.Future {
		running := workflow.ExecuteActivity(ctx, name, in)
		if meanwhile != nil {
			meanwhile(running)
		}
		return running
	})
}

func persist[Out any](ctx workflow.Context, start func() workflow.Future) (out Out) {
	for {
		err := start().Get(ctx, &out)
		if err == nil {
			return out
		}
		workflow.GetLogger(ctx).Error("an activity failed for good, and will be started again", "cause", err)
		_ = workflow.Sleep(ctx, time.Minute)
	}
}

// heard is a signal. Nothing in it is trusted: it only says where in the store to look.
type heard struct {
	name string
	signals.Notice
}

// inbox is the one reader of a workflow's signals.
type inbox struct{ ctx workflow.Context }

// next waits for a signal, or until the future is ready if there is one. Signals come first.
func (in inbox) next(until workflow.Future) (signal heard, ok bool) {
	selector := workflow.NewSelector(in.ctx)
	for _, name := range signals.Names() {
		selector.AddReceive(workflow.GetSignalChannel(in.ctx, name), func(channel workflow.ReceiveChannel, _ bool) {
			// A raw value always decodes, so a malformed signal is just one that names nothing.
			var raw converter.RawValue
			channel.ReceiveAsync(&raw)
			signal, ok = heard{name: name}, true
			if json.Unmarshal(raw.Payload().GetData(), &signal.Notice) != nil {
				signal.Notice = signals.Notice{}
			}
		})
	}
	if until != nil {
		selector.AddFuture(until, func(workflow.Future) {})
	}
	selector.Select(in.ctx)
	return signal, ok
}

// waiting reports whether a signal is unread.
func (in inbox) waiting() bool {
	for _, name := range signals.Names() {
		if workflow.GetSignalChannel(in.ctx, name).Len() > 0 {
			return true
		}
	}
	return false
}

// crowded reports whether the workflow should hand over to a new run, to keep its history bounded.
func (in inbox) crowded() bool {
	return workflow.GetInfo(in.ctx).GetContinueAsNewSuggested() && !in.waiting()
}
