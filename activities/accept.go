package activities

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/store"
	"github.com/lazaret-dlq/lazaret/internal/words"
)

// Order is an approved plan as one case sees it.
type Order struct {
	Trail
	Accepted bool          `json:"accepted"`
	Route    lazaret.Route `json:"route,omitempty"`
	Rehearse bool          `json:"rehearse,omitempty"`
	// OnBroker is set where the effect is a publish, which is quick enough for a local activity.
	OnBroker bool `json:"on_broker,omitempty"`
	// Patience is how long the verifier has to confirm.
	Patience lazaret.Duration `json:"patience,omitempty"`
}

// AcceptPlan looks in the store for the approved plan that a signal named.
func (a *Activities) AcceptPlan(ctx context.Context, ref Ref) (order Order, _ error) {
	w, err := a.Store.Work(ctx, ref.CaseID, ref.PlanID)
	if err != nil {
		return order, err
	}
	switch part := w.Part; {
	case part.InFlight():
	case !part.Ended():
		order.add(lazaret.Fact{Step: lazaret.StepIgnored}, "a signal %q matched no plan that has released this case, and changed nothing", lazaret.SignalPlan)
		return order, nil
	case len(w.Effects) == 0 && part.Verdict == "":
		order.add(lazaret.Fact{At: part.EndedAt, Step: lazaret.StepConcluded, Plan: ref.PlanID, Ref: part.Ref},
			"plan %s (%s, proposed by %s) passed this case over: %s", ref.PlanID, w.Plan.Route, w.Plan.Proposer, explain(part.Outcome()))
		return order, nil
	}
	// Any other part that has ended is one whose workflow task was lost. Its steps are told from the journal.
	plan := w.Plan
	order.Accepted, order.Route = true, plan.Route
	if source, err := a.Sources.Get(plan.Source); errors.Is(err, lazaret.ErrUnavailable) {
		return order, err
	} else if err == nil {
		order.Rehearse, order.OnBroker = source.Rehearses(plan.Route), plan.Route.Publishes() && source.Broker != nil
		order.Patience = source.Patience(plan.Route)
	}
	how := ""
	if plan.Emergency != "" {
		how = " in an emergency"
	}
	order.add(lazaret.Fact{Step: lazaret.StepAccepted, Plan: plan.ID, At: w.Part.ReleasedAt},
		"plan %s (%s) was proposed by %s at %s and approved%s by %s at %s; %s", plan.ID, plan.Route,
		plan.Proposer, plan.ProposedAt.Format(time.RFC3339), how, words.Names(plan.Approvers), plan.StartedAt.Format(time.RFC3339), plan.Sentence)
	return order, nil
}

// Conclusion ends a plan's part in a case that stays open.
type Conclusion struct {
	Ref
	Ending
	// Verdict and EvidenceRef are the last that the workflow saw.
	Verdict     lazaret.Verdict
	EvidenceRef string
}

// Concluded is the result of Conclude.
type Concluded struct {
	Trail
	// Outcome is empty where the case was handed back to a paused plan.
	Outcome lazaret.Outcome `json:"outcome,omitempty"`
}

var explanations = map[lazaret.Outcome]string{
	lazaret.OutcomeUnverified:      "no verifier answers for this route, so the case waits for an attestation",
	lazaret.OutcomeFailedAgain:     "the message failed again; back to investigating",
	lazaret.OutcomeNotConfirmed:    "the effect was not confirmed; back to investigating",
	lazaret.OutcomeEffectFailed:    "the effect could not be made; back to investigating",
	lazaret.OutcomeVerifierFailed:  "the verifier gave no answer, so no effect followed; back to investigating",
	lazaret.OutcomeRehearsalFailed: "the rehearsal failed, so nothing was sent; back to investigating",
	lazaret.OutcomeObsolete:        "a newer fact has replaced the message; back to investigating",
	lazaret.OutcomeBlocked:         "the verdict, or an uncertain outside effect, does not allow this route; back to investigating",
	lazaret.OutcomeHeld:            "an older case of its ordering key is still open",
	lazaret.OutcomeChanged:         "the case has changed since the plan was proposed, so it was skipped",
	lazaret.OutcomeNotRun:          "the plan ended before any effect on this case",
	"":                             "the plan is paused; the case waits for it",
}

func explain(outcome lazaret.Outcome) string { return cmp.Or(explanations[outcome], outcome.Words()) }

// Conclude frees a case from its plan, or hands it back to one that is paused.
func (a *Activities) Conclude(ctx context.Context, in Conclusion) (out Concluded, err error) {
	w, err := a.Store.Work(ctx, in.CaseID, in.PlanID)
	if err != nil {
		return out, err
	}
	if _, leavesOpen := explanations[in.Outcome]; !leavesOpen {
		in.Outcome = lazaret.OutcomeNotConfirmed // Only closing a case gives any other.
	}
	var part store.PlanCase
	if in.Halted {
		part, err = a.Store.HandBack(ctx, in.CaseID, in.PlanID)
	} else {
		part, err = a.Store.Conclude(ctx, in.CaseID, in.PlanID, in.Outcome, store.Observation{Verdict: in.Verdict, Ref: in.EvidenceRef})
	}
	if err != nil {
		return out, err
	}
	if out.Outcome = part.Outcome(); part.Ended() && !w.Part.Ended() {
		a.Metrics.Ended(w.Case.Source, w.Plan.Route, out.Outcome)
		a.logCase(ctx, "still open", w.Case, "plan", in.PlanID, "outcome", out.Outcome, "verdict", in.Verdict)
	}
	out.add(lazaret.Fact{At: part.EndedAt, Step: lazaret.StepConcluded, Plan: in.PlanID}, "%s", explain(out.Outcome))
	return out, nil
}
