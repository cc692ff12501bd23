package activities

import (
	"context"

	"github.com/lazaret-dlq/lazaret"
)

// decisionsAtOnce bounds a result. Each decision has a signal of its own, so none is left unread.
const decisionsAtOnce = 100

// Hearing asks what has been decided on a case or a plan.
type Hearing struct {
	Ref
	// After is the last decision that the workflow has recorded.
	After int64
	// Signal, if one woke the workflow, is its name, and DecisionID what it claimed to be about.
	Signal, DecisionID string
}

// Decided is what the store holds, whatever a signal said.
type Decided struct {
	Trail
	Heard int64 `json:"heard,omitempty"`
	// Class, Assignee and Attestation are a case's.
	Class       lazaret.Class `json:"class,omitempty"`
	Assignee    string        `json:"assignee,omitempty"`
	Attestation string        `json:"attestation,omitempty"`
	// State and NeedsReview are a plan's.
	State       lazaret.PlanState `json:"state,omitempty"`
	NeedsReview bool              `json:"needs_review,omitempty"`
}

// ReadDecisions records the stored decisions that the workflow has not yet heard. A signal that
// matches none of them is recorded as ignored.
func (a *Activities) ReadDecisions(ctx context.Context, in Hearing) (out Decided, err error) {
	// The state is read first, so that the decisions behind it are among those recorded.
	if in.CaseID != "" {
		c, err := a.Store.Case(ctx, in.CaseID)
		if err != nil {
			return out, err
		}
		closing, err := a.Store.Closing(ctx, in.CaseID, in.Generation)
		if err != nil {
			return out, err
		}
		out.Class, out.Assignee, out.Attestation = c.Class, c.Assignee, c.Attestation
		if closing != nil {
			// The task that closed the case may have been lost, and must be led to its closing again.
			out.Attestation = closing.Attestation
		}
	} else {
		plan, err := a.Store.Plan(ctx, in.PlanID)
		if err != nil {
			return out, err
		}
		out.State, out.NeedsReview = plan.State, plan.NeedsReview
	}
	decisions, err := a.Store.DecisionsAfter(ctx, in.CaseID, in.PlanID, in.After, decisionsAtOnce)
	if err != nil {
		return out, err
	}
	out.Heard = in.After
	for _, d := range decisions {
		out.Audit = append(out.Audit, d.Fact())
		out.Heard = d.Seq
	}
	if in.Signal == "" {
		return out, nil
	}
	claimed, err := a.Store.Decision(ctx, in.DecisionID)
	switch {
	case claimed.ID != "" && claimed.CaseID == in.CaseID && claimed.PlanID == in.PlanID:
	case claimed.ID != "" && claimed.ID == out.Attestation:
		out.Audit = append(out.Audit, claimed.Fact()) // It was made on the plan, for all that the plan has sent.
	default:
		out.add(lazaret.Fact{Step: lazaret.StepIgnored}, "a signal %q matched no stored decision that applies, and changed nothing", in.Signal)
	}
	return out, err
}
