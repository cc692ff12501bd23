package store

import (
	"context"
	"time"

	"github.com/lazaret-dlq/lazaret"
)

// Closing is how one generation of a case ended.
type Closing struct {
	State   lazaret.State
	Basis   lazaret.Basis
	Outcome lazaret.Outcome
	PlanID  string
	// Attestation is the decision that covered the case when it closed.
	Attestation string
	// AttestedBy is the person whose attestation closed the case.
	AttestedBy string
	Observation
	At time.Time
}

// Closing returns how a generation ended, or nil while it is open.
func (s *Store) Closing(ctx context.Context, caseID string, generation int) (*Closing, error) {
	return read(ctx, s, func(r *session) (*Closing, error) {
		var c Closing
		if !r.query(`SELECT state, basis, outcome, plan_id, attestation, attested_by, verdict, ref, at FROM closings WHERE case_id = ? AND generation = ?`,
			caseID, generation).one(&c.State, &c.Basis, &c.Outcome, &c.PlanID, &c.Attestation, &c.AttestedBy, &c.Verdict, &c.Ref, timeIn{&c.At}) {
			return nil, nil
		}
		return &c, nil
	})
}

// CloseCase closes the case that was read as seen, before the verifier gave this answer. It
// returns nil, and changes nothing, if anything has arrived or changed since, or if the basis no
// longer stands. planID is the plan whose expected state was verified.
func (s *Store) CloseCase(ctx context.Context, seen Case, planID string, basis lazaret.Basis, answer lazaret.Answer) (*Closing, error) {
	return change(ctx, s, func(t *tx) (*Closing, error) {
		w, err := t.work(seen.ID, planID)
		if err != nil || !w.mayClose(seen, basis, t.now) {
			return nil, err
		}
		c := Closing{State: lazaret.Resolved, Basis: basis, Outcome: lazaret.OutcomeResolved, PlanID: planID, Attestation: w.Case.Attestation, At: t.now}
		switch {
		case basis == lazaret.ByDiscard:
			c.State, c.Outcome = lazaret.Discarded, lazaret.OutcomeDiscarded
		case basis == lazaret.ByAttestation:
			c.AttestedBy = t.decision(w.Case.Attestation).Person
		case len(w.Effects) == 0:
			c.Outcome = lazaret.OutcomeAlreadyDone
		}
		c.Observation = Observation{answer.Verdict, t.keepText(seen.ID, answer.Evidence)}

		if w.Part.Observation = c.Observation; w.Part.Ended() {
			t.recount(w.Part, c.Outcome)
		} else {
			t.end(w.Part, c.Outcome)
		}
		if w.Case.Plan != "" && w.Case.Plan != planID {
			t.end(t.planCase(w.Case.Plan, seen.ID), lazaret.OutcomeChanged)
		}
		if w.Case.Attempts > 0 {
			for _, earlier := range all(t.query(planCaseColumns+`WHERE p.case_id = ? AND p.status = ?`, seen.ID, lazaret.OutcomeUnverified), planCaseFields) {
				t.recount(earlier, lazaret.OutcomeChanged)
			}
		}
		t.exec(`UPDATE cases SET phase = ?, closed_at = ?, closed_by = ?, verdict = ?, outcome = ?, alert = '', attestation = '',
			legal_hold = legal_hold | ? WHERE id = ?`,
			c.State, micros(t.now), basis, c.Verdict, c.Outcome, w.Plan.Route == lazaret.Retain, seen.ID)
		t.closeInGroup(w.Case, c.State)
		t.exec(`INSERT INTO closings (case_id, generation, state, basis, outcome, plan_id, attestation, attested_by, verdict, ref, at)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
			seen.ID, seen.Generation, c.State, basis, c.Outcome, planID, c.Attestation, c.AttestedBy, c.Verdict, c.Ref, micros(t.now))
		return &c, nil
	})
}

func (w Work) mayClose(seen Case, basis lazaret.Basis, now time.Time) bool {
	c := w.Case
	if c.State.Closed() || c.Generation != seen.Generation || c.Occurrences != seen.Occurrences || w.Part.status == "" {
		return false
	}
	attested := c.Attestation != "" && c.Attestation == seen.Attestation && c.Outstanding == w.Plan.ID
	underway := w.Part.InFlight() && !w.Changed()
	if basis == lazaret.ByAttestation {
		return attested
	}
	if basis == lazaret.ByDiscard {
		return underway && w.Plan.Stands(now)
	}
	return underway || attested
}

// Conclude ends a plan's part in a case that stays open, and returns the part. The first ending stands.
func (s *Store) Conclude(ctx context.Context, caseID, planID string, outcome lazaret.Outcome, last Observation) (PlanCase, error) {
	return change(ctx, s, func(t *tx) (PlanCase, error) {
		w, err := t.work(caseID, planID)
		if err != nil || !w.Part.InFlight() {
			return w.Part, err
		}
		if w.Changed() && len(w.Effects) > 0 {
			outcome = lazaret.OutcomeFailedAgain
		}
		w.Part.Observation = last
		t.conclude(w.Part, outcome)
		return t.planCase(planID, caseID), nil
	})
}

// HandBack takes back a case whose plan cannot make effects just now, and returns its part. If the
// plan may yet go on, the case waits for it: in flight, where it has made an effect, so that no wave
// passes without its verdict.
func (s *Store) HandBack(ctx context.Context, caseID, planID string) (PlanCase, error) {
	return change(ctx, s, func(t *tx) (PlanCase, error) {
		w, err := t.work(caseID, planID)
		if err != nil || !w.Part.InFlight() {
			return w.Part, err
		}
		switch tried := len(w.Effects) > 0; {
		case w.Plan.State.Live() && !tried:
			t.move(w.Part, statusPending)
		case w.Plan.State.Live() && t.now.Before(w.Plan.ApprovalExpires):
		case w.Case.Outstanding == planID:
			t.conclude(w.Part, lazaret.OutcomeNotConfirmed)
		case tried:
			t.conclude(w.Part, lazaret.OutcomeEffectFailed)
		default:
			t.conclude(w.Part, lazaret.OutcomeNotRun)
		}
		return t.planCase(planID, caseID), nil
	})
}

func (t *tx) conclude(part PlanCase, outcome lazaret.Outcome) {
	t.end(part, outcome)
	if outcome != lazaret.OutcomeUnverified {
		t.exec(`UPDATE cases SET phase = 'investigating' WHERE id = ? AND `+stillOpen, part.CaseID)
	}
}
