package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/activities"
	"github.com/lazaret-dlq/lazaret/signals"
	"github.com/lazaret-dlq/lazaret/starter"
)

// PlanStatus answers a plan's state query, and is its workflow's result.
type PlanStatus struct {
	State lazaret.PlanState `json:"state"`
	// Wave is 1 during the canary.
	Wave        int  `json:"wave"`
	NeedsReview bool `json:"needs_review,omitempty"`
}

// Plan waits for approval, runs the canary, and widens in steps. Each wave is one activity, so its
// history is as long for a million cases as for a thousand.
func Plan(ctx workflow.Context, in starter.PlanInput) (PlanStatus, error) {
	ctx = uncancellable(ctx)
	p := &planRun{ctx: ctx, inbox: inbox{ctx}, id: in.PlanID, heard: in.Heard, status: PlanStatus{State: lazaret.PlanProposed, Wave: in.Wave}}
	if err := workflow.SetQueryHandler(ctx, signals.QueryState, func() (PlanStatus, error) { return p.status, nil }); err != nil {
		return p.status, err
	}

	if in.Rehearse {
		slow[activities.Trail](ctx, "RehearsePlan", p.id, longestWave, p.listenUntil)
	}
	if in.Rehearse || in.Continued {
		p.read(heard{})
	}
	for p.status.State.Live() {
		switch {
		case p.inbox.crowded():
			return p.status, workflow.NewContinueAsNewError(ctx, starter.PlanWorkflow,
				starter.PlanInput{PlanID: p.id, Continued: true, Wave: p.status.Wave, Heard: p.heard})
		case p.status.State == lazaret.PlanRunning:
			p.runWave()
		default:
			p.listen(nil)
		}
	}
	quick[activities.Finished](ctx, "FinishPlan", p.id)

	// An emergency approval's review belongs in this history, however late it comes.
	for p.status.NeedsReview || p.inbox.waiting() {
		p.listen(nil)
	}
	return p.status, nil
}

type planRun struct {
	ctx    workflow.Context
	inbox  inbox
	id     string
	status PlanStatus
	// heard is the last decision recorded.
	heard int64
}

func (p *planRun) runWave() {
	order := activities.WaveOrder{PlanID: p.id, Number: p.status.Wave}
	if slow[activities.WaveResult](p.ctx, "RunWave", order, longestWave, p.listenUntil).Passed {
		p.status.Wave++
	}
	p.read(heard{})
}

func (p *planRun) listenUntil(done workflow.Future) {
	for !done.IsReady() {
		p.listen(done)
	}
}

func (p *planRun) listen(until workflow.Future) {
	if signal, ok := p.inbox.next(until); ok {
		p.read(signal)
	}
}

// read records the stored decisions, and takes the state that they leave the plan in.
func (p *planRun) read(signal heard) {
	decided := quick[activities.Decided](p.ctx, "ReadDecisions",
		activities.Hearing{Ref: activities.Ref{PlanID: p.id}, After: p.heard, Signal: signal.name, DecisionID: signal.DecisionID})
	p.heard, p.status.State, p.status.NeedsReview = decided.Heard, decided.State, decided.NeedsReview
}
