package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/activities"
	"github.com/lazaret-dlq/lazaret/signals"
	"github.com/lazaret-dlq/lazaret/starter"
)

// CaseStatus answers a case's state query, and is its workflow's result.
type CaseStatus struct {
	State lazaret.State `json:"state"`
	Class lazaret.Class `json:"class,omitempty"`
	// Plan is the approved plan that the case is following.
	Plan     string `json:"plan,omitempty"`
	Assignee string `json:"assignee,omitempty"`
}

// Case is the life of one dead letter. It waits, at no cost, until the verification activity closes it.
//
//	Quarantined ─▶ Investigating ─▶ Repair ready ─▶ Reprocessing ─▶ Resolved | Discarded
//	                    ▲───────────────┴───────────────┘
func Case(ctx workflow.Context, in starter.CaseInput) (CaseStatus, error) {
	ctx = uncancellable(ctx)
	c := &caseRun{
		ctx: ctx, inbox: inbox{ctx}, ref: activities.Ref{CaseID: in.CaseID, Generation: in.Generation},
		status: CaseStatus{State: lazaret.Quarantined}, heard: in.Heard,
	}
	if err := workflow.SetQueryHandler(ctx, signals.QueryState, func() (CaseStatus, error) { return c.status, nil }); err != nil {
		return c.status, err
	}

	if in.PlanID != "" {
		c.offers = []string{in.PlanID}
	}

	c.investigate()
	for !c.closed() {
		switch {
		case len(c.offers) > 0:
			c.follow(c.takeOffer())
		case c.returned:
			c.investigate()
		case c.inbox.crowded():
			return c.status, workflow.NewContinueAsNewError(ctx, starter.CaseWorkflow,
				starter.CaseInput{CaseID: in.CaseID, Generation: in.Generation, Heard: c.heard})
		default:
			c.listen(nil)
		}
	}
	if c.tellHook {
		slow[activities.Trail](ctx, "TellClosed", c.ref, longestStep, nil)
	}
	for c.inbox.waiting() {
		c.listen(nil)
	}
	return c.status, nil
}

type caseRun struct {
	ctx     workflow.Context
	inbox   inbox
	ref     activities.Ref
	status  CaseStatus
	finding activities.Finding
	// heard is the last decision recorded.
	heard int64
	// offers are the plans that signals have named, and finished those that are over for this case.
	offers, finished []string
	// returned is set while a signal of a returned replay has not been looked into.
	returned bool
	// tellHook comes from an activity's result, so histories from before the hook replay as they were.
	tellHook bool
}

func (c *caseRun) closed() bool { return c.status.State.Closed() }

func (c *caseRun) investigate() {
	c.returned = false
	c.finding = quick[activities.Finding](c.ctx, "Investigate", activities.Inquiry{Ref: c.ref, Known: c.finding})
	c.status.State = c.finding.State
	if c.finding.AskHook {
		c.finding.Class = slow[activities.Finding](c.ctx, "AskInvestigator", c.ref, longestStep, nil).Class
	}
	c.status.Class = c.finding.Class
}

func (c *caseRun) takeOffer() (planID string) {
	planID, c.offers = c.offers[0], c.offers[1:]
	return planID
}

// listen takes in one signal, and reports whether the work under way should look at the store again.
func (c *caseRun) listen(until workflow.Future) (wake bool) {
	signal, ok := c.inbox.next(until)
	switch {
	case !ok:
		return true
	case signal.name == lazaret.SignalReturned:
		c.returned = true
		return true
	case signal.name == lazaret.SignalPlan:
		if slices.Contains(c.finished, signal.PlanID) || slices.Contains(c.offers, signal.PlanID) {
			return false
		}
		c.offers = append(c.offers, signal.PlanID)
		return true
	}
	decided := quick[activities.Decided](c.ctx, "ReadDecisions",
		activities.Hearing{Ref: c.ref, After: c.heard, Signal: signal.name, DecisionID: signal.DecisionID})
	c.heard, c.status.Assignee = decided.Heard, decided.Assignee
	c.status.Class, c.finding.Class = decided.Class, decided.Class
	if decided.Attestation != "" && !c.closed() {
		c.verify(activities.Check{Ref: c.ref, Moment: activities.OnAttestation, Attestation: decided.Attestation})
	}
	return c.closed()
}

// sleep waits, hearing signals meanwhile. It ends early for one that may end the work under way.
func (c *caseRun) sleep(d time.Duration) {
	ctx, cancel := workflow.WithCancel(c.ctx)
	defer cancel()
	timer := workflow.NewTimer(ctx, max(d, time.Millisecond))
	for wake := false; !wake; {
		wake = c.listen(timer)
	}
}

// verify runs the one activity that can close the case.
func (c *caseRun) verify(check activities.Check) activities.Checked {
	if c.closed() {
		return activities.Checked{Ending: activities.Ending{Closed: c.status.State}}
	}
	checked := quick[activities.Checked](c.ctx, "Verify", check)
	if checked.Closed != "" {
		c.status.State, c.tellHook = checked.Closed, checked.TellHook
	}
	return checked
}

// follow carries out a plan, if the store says that it is approved and has released this case.
func (c *caseRun) follow(planID string) {
	ref := c.ref
	ref.PlanID = planID
	order := quick[activities.Order](c.ctx, "AcceptPlan", ref)
	if !order.Accepted {
		return
	}
	c.status.Plan = planID
	r := &recovery{caseRun: c, ref: ref, order: order}
	ending := r.run()
	if c.closed() {
		return
	}
	concluded := quick[activities.Concluded](c.ctx, "Conclude",
		activities.Conclusion{Ref: ref, Ending: ending, Verdict: r.last.Verdict, EvidenceRef: r.last.EvidenceRef})
	if concluded.Outcome != "" {
		c.finished = append(c.finished, planID)
		c.offers = slices.DeleteFunc(c.offers, func(offer string) bool { return offer == planID })
	}
	c.status.Plan = ""
	c.investigate()
}
