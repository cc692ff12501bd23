package store

import (
	"context"
	"math"
	"time"

	"github.com/lazaret-dlq/lazaret"
)

// Result is what came of one try of an effect.
type Result string

// The results.
const (
	// Unfinished is a claim with no result. It counts as sent.
	Unfinished Result = ""
	Sent       Result = "sent"
	Uncertain  Result = "uncertain"
	// Errored is tried again like Failed, but may have done part of its work.
	Errored Result = "errored"
	// Failed may be tried again; Refused may not.
	Failed  Result = "failed"
	Refused Result = "refused"
)

// Effect is a row of the journal.
type Effect struct {
	Try, Attempt int
	Destination  string
	// Before is the verdict that allowed the effect.
	Before    Observation
	BeforeAt  time.Time
	ClaimedAt time.Time
	// EndedAt is when the result came, and a guess until then.
	EndedAt   time.Time
	Result    Result
	ResultRef string
}

// Work is all that a step of a case needs to know of one plan.
type Work struct {
	Case Case
	Plan Plan
	Part PlanCase
	// Effects are this plan's tries on the case, in order.
	Effects []Effect
}

// Changed reports whether the case is no longer what was approved.
func (w Work) Changed() bool { return w.Case.Revision != w.Part.Revision }

// Attempt returns the number that this plan's attempt has, or will have.
func (w Work) Attempt() int {
	if len(w.Effects) > 0 {
		return w.Effects[0].Attempt
	}
	return w.Case.Attempts + 1
}

// Work reads a case's work under a plan. Part is zero if the plan never held the case.
func (s *Store) Work(ctx context.Context, caseID, planID string) (Work, error) {
	return read(ctx, s, func(r *session) (Work, error) { return r.work(caseID, planID) })
}

func (s *session) work(caseID, planID string) (w Work, err error) {
	// The case is read before its part: ending a part raises the revision, and that must not look
	// like a change under a part that is still in flight.
	if w.Case, err = s.caseByID(caseID); err != nil {
		return w, err
	}
	if w.Part = s.planCase(planID, caseID); w.Part.status == "" {
		return w, nil
	}
	w.Effects = all(s.query(`SELECT try, attempt, destination, verdict, verdict_ref, verdict_at, claimed_at, counted_at, result, result_ref
		FROM effects WHERE case_id = ? AND plan_id = ? ORDER BY try`, caseID, planID), func(e *Effect) []any {
		return []any{&e.Try, &e.Attempt, &e.Destination, &e.Before.Verdict, &e.Before.Ref, timeIn{&e.BeforeAt}, timeIn{&e.ClaimedAt}, timeIn{&e.EndedAt}, &e.Result, &e.ResultRef}
	})
	w.Plan, err = s.plan(planID)
	return w, err
}

// Claim asks for the right to make one try of an effect.
type Claim struct {
	CaseID, PlanID string
	Generation     int
	Try            int
	Before         Observation
	BeforeAt       time.Time
	// SourceRate is the ceiling that the source's plans share, or 0.
	SourceRate float64
	// Destination is for people. Address and Message identify the message if it comes back.
	Destination, Address string
	Message              *lazaret.Message
	// DuplicateWindow is how long the destination drops a message whose id it has seen.
	DuplicateWindow time.Duration
}

// Grant is the answer to a claim. With neither Effect nor Wait, the work is no longer as it was
// read, and must be read again.
type Grant struct {
	Effect *Effect
	// Wait is how long until the rates allow another effect.
	Wait time.Duration
}

// Claim journals a try before it is made: only if nobody else has, the approval stands, the case
// is unchanged and the rates allow.
func (s *Store) Claim(ctx context.Context, c Claim) (Grant, error) {
	var sentBody, detectedID []byte
	if c.Message != nil {
		sentBody = s.bodyDigest(c.Message.Body)
		if c.DuplicateWindow > 0 {
			detectedID = s.digester.Digest([]byte(c.Message.ID))
		}
	}
	return change(ctx, s, func(t *tx) (Grant, error) {
		w, err := t.work(c.CaseID, c.PlanID)
		if err != nil || !w.Part.InFlight() || w.Changed() || !w.Plan.Stands(t.now) ||
			w.Case.Generation != c.Generation || len(w.Effects) != c.Try-1 || !c.Before.Verdict.Allows(w.Plan.Route) ||
			w.Case.Unsafe(w.Plan.Route, c.Before.Verdict == lazaret.Absent) {
			return Grant{}, err
		}
		if wait := t.rateWait(w.Plan, c.SourceRate, t.now); wait > 0 {
			return Grant{Wait: wait}, nil
		}
		if detectedID != nil && t.lastPublished(detectedID).Add(c.DuplicateWindow).After(t.now) {
			return Grant{}, nil
		}
		effect := Effect{Try: c.Try, Attempt: w.Attempt(), Destination: c.Destination, Before: c.Before, BeforeAt: c.BeforeAt, ClaimedAt: t.now}
		var origin, sentIdentity []byte
		if c.Message != nil {
			t.query(`SELECT origin_key FROM cases WHERE id = ?`, c.CaseID).one(&origin)
			sentIdentity = s.identityOf(origin, *c.Message)
		}
		t.exec(`INSERT INTO effects (case_id, plan_id, try, attempt, source, route, destination, verdict, verdict_ref, verdict_at,
				claimed_at, counted_at, address, sent_identity, sent_body, detected_id) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
			c.CaseID, c.PlanID, c.Try, effect.Attempt, w.Plan.Source, w.Plan.Route, c.Destination, c.Before.Verdict, c.Before.Ref,
			micros(c.BeforeAt), micros(t.now), micros(t.now.Add(longestSend)), c.Address, sentIdentity, sentBody, detectedID)
		// The verdict was about the time before this effect, and says nothing of the time after.
		t.exec(`UPDATE cases SET phase = 'reprocessing', ready = 0, attempts = ?, attestation = '', verdict = '',
			assignee = coalesce(nullif(?, ''), assignee) WHERE id = ?`, effect.Attempt, w.Plan.Assignee, c.CaseID)
		t.tallyEffects(c.CaseID)
		t.exec(`UPDATE plans SET sent = sent + ?, last_sent_at = ? WHERE id = ?`, c.Try == 1, micros(t.now), c.PlanID)
		if w.Part.status != statusSent {
			t.move(w.Part, statusSent)
		}
		return Grant{Effect: &effect}, nil
	})
}

// tallyEffects derives a case's counts from the journal. A try that surely did not arrive is no replay.
func (t *tx) tallyEffects(caseID string) {
	const arrived = ` FROM effects WHERE case_id = ?1 AND result NOT IN ('failed', 'refused')`
	t.exec(`UPDATE cases SET replays = prior_replays + (SELECT count(DISTINCT attempt)`+arrived+` AND route = 'replay'),
		outstanding = coalesce((SELECT plan_id`+arrived+` AND returned = 0 ORDER BY attempt DESC LIMIT 1), '') WHERE id = ?1`, caseID)
}

// Record journals what came of a try, and returns the reference to its answer.
func (s *Store) Record(ctx context.Context, caseID, planID string, try int, result Result, answer string) (ref string, err error) {
	finished := Now()
	return change(ctx, s, func(t *tx) (string, error) {
		ref := t.keepText(caseID, answer)
		t.exec(`UPDATE effects SET result = ?, result_ref = ?, counted_at = ? WHERE case_id = ? AND plan_id = ? AND try = ?`,
			result, ref, micros(finished), caseID, planID, try)
		if result == Sent {
			t.exec(`UPDATE cases SET reconciled = 1 WHERE id = ? AND (SELECT route FROM plans WHERE id = ?) = 'reconcile'`, caseID, planID)
		}
		if result == Failed || result == Refused {
			t.tallyEffects(caseID)
		}
		return ref, nil
	})
}

// LastPublished returns when any case last sent this message id to a destination that detects
// duplicates, or the zero time. Two subscriptions' dead letters share one id, and one window.
func (s *Store) LastPublished(ctx context.Context, messageID string) (time.Time, error) {
	return read(ctx, s, func(r *session) (time.Time, error) { return r.lastPublished(s.digester.Digest([]byte(messageID))), nil })
}

func (s *session) lastPublished(detectedID []byte) (at time.Time) {
	s.query(`SELECT coalesce(max(counted_at), 0) FROM effects WHERE detected_id = ? AND result NOT IN ('failed', 'refused')`, detectedID).one(timeIn{&at})
	return at
}

// longestSend is when an effect counts until it has a result. An effect arrives between its claim
// and its result, so counting it at the later of the two keeps every second within the rate,
// however long claims wait for their commit.
const longestSend = 5 * time.Second

// RateWait returns how long until the plan's rate and the source's allow another effect.
func (s *Store) RateWait(ctx context.Context, plan Plan, sourceRate float64) (time.Duration, error) {
	return read(ctx, s, func(r *session) (time.Duration, error) { return r.rateWait(plan, sourceRate, Now()), nil })
}

func (s *session) rateWait(plan Plan, sourceRate float64, now time.Time) time.Duration {
	return max(s.windowWait(plan.Source, plan.ID, plan.CurrentRate, now), s.windowWait(plan.Source, "", sourceRate, now))
}

func (s *session) windowWait(source, planID string, rate float64, now time.Time) time.Duration {
	if rate <= 0 {
		return 0
	}
	allowed, window := math.Floor(rate), time.Second
	if rate < 1 {
		allowed, window = 1, time.Duration(float64(time.Second)/rate)
	}
	var oldest time.Time
	if !s.query(`SELECT counted_at FROM effects INDEXED BY effects_by_time WHERE source = ?1 AND counted_at >= ?2 AND ?3 IN ('', plan_id)
		ORDER BY counted_at DESC LIMIT 1 OFFSET ?4`, source, micros(now.Add(-window)), planID, int64(allowed)-1).one(timeIn{&oldest}) {
		return 0
	}
	// An effect that is still under way will most likely be counted sooner than it is now.
	return min(oldest.Sub(now), 0) + window + time.Millisecond
}
