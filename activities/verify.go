package activities

import (
	"context"
	"time"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/pause"
	"github.com/lazaret-dlq/lazaret/internal/store"
)

// Moment is when the verifier is asked.
type Moment string

// The moments.
const (
	Before        Moment = "before the effect"
	After         Moment = "after the effect"
	OnAttestation Moment = "on the attestation"
)

// Check asks for a verification.
type Check struct {
	Ref
	Moment Moment
	// Try is the try of the effect that would follow a check Before.
	Try int
	// PollFor is how long a check After keeps asking, before the workflow turns to timers.
	PollFor time.Duration
	// Attestation is the decision that a check OnAttestation weighs.
	Attestation string
}

// Checked is the result of a verification. It has no verdict where the work was over without one.
type Checked struct {
	Trail
	Ending
	Verdict     lazaret.Verdict `json:"verdict,omitempty"`
	EvidenceRef string          `json:"evidence_ref,omitempty"`
	At          time.Time       `json:"at,omitzero"`
	// TellHook is set where the case is closed, and its source has a closed hook.
	TellHook bool `json:"tell_hook,omitempty"`
}

func observed(in Check, seen store.Observation, at time.Time) (out Checked) {
	out.Verdict, out.EvidenceRef, out.At = seen.Verdict, seen.Ref, at
	fact := lazaret.Fact{At: at, Step: lazaret.StepVerified, Plan: in.PlanID, Verdict: seen.Verdict, Ref: seen.Ref}
	switch seen.Verdict {
	case "":
	case lazaret.NoVerifier:
		out.add(fact, "%s: no verifier answers for this route", in.Moment)
	case lazaret.NoAnswer:
		out.add(fact, "%s: the verifier gave no answer", in.Moment)
	default:
		out.add(fact, "%s: the verifier says %s", in.Moment, seen.Verdict)
	}
	return out
}

func (a *Activities) closed(in Check, w store.Work, closing *store.Closing) Checked {
	in.PlanID = closing.PlanID
	fact := lazaret.Fact{At: closing.At, Step: lazaret.StepClosed, Plan: closing.PlanID, Person: closing.AttestedBy}
	if closing.Basis == lazaret.ByDiscard {
		in.Moment = "before the discard"
	}
	out := observed(in, closing.Observation, closing.At)
	out.Closed, out.TellHook = closing.State, a.mayHaveClosedHook(w.Case.Source)
	switch {
	case closing.Basis == lazaret.ByDiscard:
		out.add(fact, "discarded by an approved plan")
	case closing.Basis == lazaret.ByAttestation:
		out.add(fact, "resolved on the attestation of %s", closing.AttestedBy)
	case closing.Outcome == lazaret.OutcomeAlreadyDone:
		out.add(fact, "resolved on the verifier's word; the work was already done, and nothing was sent")
	default:
		out.add(fact, "resolved on the verifier's word")
	}
	return out
}

// Verify asks the verifier, and is the only activity that closes a case: on the verifier's word,
// on an attestation that the verifier does not contradict, or on an approved discard.
func (a *Activities) Verify(ctx context.Context, in Check) (Checked, error) {
	look := map[Moment]func(context.Context, Check, store.Work) (*Checked, error){
		Before: a.lookBefore, After: a.lookAfter, OnAttestation: a.weighAttestation,
	}[in.Moment]
	// A look gives nothing when something arrived or changed while the verifier was answering.
	for delay := time.Duration(0); ; delay += 10 * time.Millisecond {
		if !pause.For(ctx, delay) {
			return Checked{}, ctx.Err()
		}
		w, err := a.workToCheck(ctx, in)
		if err != nil {
			return Checked{}, err
		}
		if in.Moment == Before && len(w.Effects) >= in.Try {
			made := w.Effects[in.Try-1]
			return observed(in, made.Before, made.BeforeAt), nil
		}
		if w.Case.State.Closed() || w.Case.Generation != in.Generation || w.Part.Ended() {
			if closing, err := a.Store.Closing(ctx, in.CaseID, in.Generation); err != nil {
				return Checked{}, err
			} else if closing != nil {
				return a.closed(in, w, closing), nil
			}
		}
		if out, err := look(ctx, in, w); err != nil {
			return Checked{}, err
		} else if out != nil {
			if in.Moment == Before {
				a.verdicts.remember(in, *out)
			}
			return *out, nil
		}
	}
}

func (a *Activities) workToCheck(ctx context.Context, in Check) (store.Work, error) {
	if in.Moment == OnAttestation {
		c, err := a.Store.Case(ctx, in.CaseID)
		if err != nil {
			return store.Work{}, err
		}
		in.PlanID = c.Outstanding
	}
	return a.Store.Work(ctx, in.CaseID, in.PlanID)
}

// over reports work that has ended without this look, with the verdict that ended it if there was one.
func over(in Check, w store.Work, ending Ending) *Checked {
	var out Checked
	if w.Part.Ended() {
		out = observed(in, w.Part.Observation, w.Part.EndedAt)
	}
	out.Ending = ending
	return &out
}

func (a *Activities) lookBefore(ctx context.Context, in Check, w store.Work) (*Checked, error) {
	e, err := a.errandOf(ctx, w)
	if err != nil {
		return nil, err
	}
	if ending, err := a.permit(ctx, w, in.Ref, e); err != nil || ending.Over() {
		return over(in, w, ending), err
	}
	if e.problem != nil {
		out := &Checked{Ending: Ending{Outcome: lazaret.OutcomeEffectFailed}}
		out.EvidenceRef, err = a.Store.KeepText(ctx, in.CaseID, e.problem.Error())
		out.add(lazaret.Fact{Step: lazaret.StepEffect, Plan: in.PlanID, Ref: out.EvidenceRef}, "the new message could not be made")
		return out, err
	}
	answer, err := e.ask(ctx)
	switch {
	case err != nil:
		return nil, err
	case w.Plan.Route.GivesUp() && answer.Verdict.Or(w.Case.Verdict) != lazaret.Inconsistent:
		return a.close(ctx, in, w, lazaret.ByDiscard, answer)
	}
	return a.settle(ctx, in, w, answer)
}

func (a *Activities) lookAfter(ctx context.Context, in Check, w store.Work) (*Checked, error) {
	e, err := a.errandOf(ctx, w)
	if err != nil {
		return nil, err
	}
	deadline := time.Now().Add(in.PollFor)
	for delay := 10 * time.Millisecond; ; delay *= 2 {
		if ending := interruption(w, in.Ref); ending.Over() {
			return over(in, w, ending), nil
		}
		answer, err := e.ask(ctx)
		if err != nil {
			return nil, err
		}
		if !answer.Verdict.Pending() || time.Until(deadline) < delay {
			return a.settle(ctx, in, w, answer)
		}
		if !pause.For(ctx, delay) {
			return nil, ctx.Err()
		}
		if w, err = a.Store.Work(ctx, in.CaseID, in.PlanID); err != nil {
			return nil, err
		}
	}
}

func (a *Activities) weighAttestation(ctx context.Context, in Check, w store.Work) (*Checked, error) {
	if w.Case.Attestation != in.Attestation || w.Plan.ID == "" || w.Case.Generation != in.Generation {
		out := &Checked{}
		out.add(lazaret.Fact{Step: lazaret.StepIgnored}, "the attestation covers no effect that is still out, and changed nothing")
		return out, nil
	}
	answer, err := a.Look(ctx, w)
	switch {
	case err != nil:
		return nil, err
	case answer.Verdict == lazaret.Confirmed:
		return a.close(ctx, in, w, lazaret.ByVerifier, answer)
	case !answer.Verdict.Or(w.Case.Verdict).Contradicts():
		return a.close(ctx, in, w, lazaret.ByAttestation, answer)
	}
	seen, err := a.Store.Overruled(ctx, in.CaseID, in.Attestation, answer)
	out := observed(in, seen, store.Now())
	out.add(lazaret.Fact{Step: lazaret.StepIgnored}, "an attestation cannot overrule the verdict %s; the case stays open", answer.Verdict.Or(w.Case.Verdict))
	return &out, err
}

// settle closes the case on a confirmation, and records any other answer.
func (a *Activities) settle(ctx context.Context, in Check, w store.Work, answer lazaret.Answer) (*Checked, error) {
	at := store.Now()
	switch answer.Verdict {
	case lazaret.Confirmed:
		return a.close(ctx, in, w, lazaret.ByVerifier, answer)
	case lazaret.NoVerifier:
		return new(observed(in, store.Observation{Verdict: answer.Verdict}, at)), nil
	}
	seen, err := a.Store.Observe(ctx, in.CaseID, answer)
	return new(observed(in, seen, at)), err
}

func (a *Activities) close(ctx context.Context, in Check, w store.Work, basis lazaret.Basis, answer lazaret.Answer) (*Checked, error) {
	closing, err := a.Store.CloseCase(ctx, w.Case, w.Plan.ID, basis, answer)
	if err != nil || closing == nil {
		return nil, err
	}
	a.Metrics.Closed(w.Case.Case, basis)
	a.Metrics.Ended(w.Case.Source, w.Plan.Route, closing.Outcome)
	a.logCase(ctx, string(closing.State), w.Case, "plan", w.Plan.ID, "basis", basis)
	return new(a.closed(in, w, closing)), nil
}
