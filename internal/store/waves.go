package store

import (
	"context"

	"github.com/lazaret-dlq/lazaret"
)

// Wave is how far a plan may go just now.
type Wave struct {
	Number int
	// Effects is how many the plan may have made, in all, when the wave ends.
	Effects     int
	Concurrency int
	// Summary is the sentence that each case's signal carries.
	Summary string
}

// Room returns how many more cases the wave can release.
func (w Wave) Room(p Plan) int {
	return min(p.Progress.Waiting, w.Concurrency-p.Progress.InFlight, w.Effects-p.Progress.Sent-p.Unclaimed)
}

// Release hands at most that many cases to their workflows, through the outbox. A case that waits
// behind an older open one ends as held instead. It returns how many it released.
func (s *Store) Release(ctx context.Context, planID string, wave Wave, atMost int) (int, error) {
	return change(ctx, s, func(t *tx) (count int, _ error) {
		plan, err := t.wholePlan(planID)
		if err != nil || !plan.Stands(t.now) {
			return 0, err
		}
		t.exec(`UPDATE plans SET wave = ?1 WHERE id = ?2 AND wave < ?1`, wave.Number, planID)
		room := min(atMost, wave.Room(plan))
		for looked := 0; count < room && looked < chunk; looked++ {
			row, found := t.nextReady(planID)
			if !found {
				break
			}
			if t.hold(plan, row) {
				continue
			}
			t.move(row, statusReleased)
			if plan.Rule != "" {
				t.exec(`UPDATE cases SET standing_runs = standing_runs + 1 WHERE id = ?`, row.CaseID)
			}
			t.post(Post{CaseID: row.CaseID, PlanID: planID, Signal: lazaret.SignalPlan, Summary: wave.Summary}, released)
			count++
		}
		return count, nil
	})
}

// HasReady reports whether any of a plan's cases could be released now.
func (s *Store) HasReady(ctx context.Context, planID string) (bool, error) {
	return read(ctx, s, func(r *session) (bool, error) {
		_, found := r.nextReady(planID)
		return found, nil
	})
}

func (s *session) nextReady(planID string) (row PlanCase, found bool) {
	found = s.query(planCaseColumns+`WHERE p.plan_id = ? AND p.status = 'pending' AND p.not_before <= ? ORDER BY p.position LIMIT 1`,
		planID, micros(Now())).one(planCaseFields(&row)...)
	return row, found
}

func (t *tx) hold(plan Plan, row PlanCase) bool {
	if plan.Route.GivesUp() {
		return false
	}
	older := t.blocker(row, plan.Waivers.Order)
	if older == "" {
		return false
	}
	row.Ref = t.keepText(row.CaseID, "the older case is "+older)
	t.passOver(row, lazaret.OutcomeHeld)
	if plan.Rule != "" {
		t.exec(`UPDATE cases SET standing_runs = standing_runs + 1 WHERE id = ?`, row.CaseID)
	}
	return true
}

// RecentFailures counts, by kind, the failures among that many of a plan's latest outcomes.
func (s *Store) RecentFailures(ctx context.Context, plan Plan, window int) (lazaret.Tally, error) {
	return read(ctx, s, func(r *session) (lazaret.Tally, error) {
		var outcome lazaret.Outcome
		failures := lazaret.Tally{}
		r.query(`SELECT status FROM plan_cases INDEXED BY plan_failures WHERE plan_id = ? AND failed_as > 0 AND failed_as > ?`,
			plan.ID, plan.outcomes-window).each([]any{&outcome}, func() { failures[outcome]++ })
		return failures, nil
	})
}

// Unrehearsed returns the ids of some waiting cases that have not been rehearsed, after the given one.
func (s *Store) Unrehearsed(ctx context.Context, planID, after string, limit int) ([]string, error) {
	return read(ctx, s, func(r *session) ([]string, error) {
		return column[string](r.search(ctx, `SELECT case_id FROM plan_cases INDEXED BY plan_cases_by_case WHERE plan_id = ? AND case_id > ?
			AND status IN ('queued', 'pending') AND rehearsed = 0 ORDER BY case_id LIMIT ?`, planID, after, limit)), nil
	})
}

// Rehearsed records a rehearsal. A case that passed is Repair ready; one that failed leaves the plan.
func (s *Store) Rehearsed(ctx context.Context, planID, caseID string, passed bool, answer string) (PlanCase, error) {
	return change(ctx, s, func(t *tx) (PlanCase, error) {
		row := t.planCase(planID, caseID)
		if row.Ended() || row.Rehearsed {
			return row, nil
		}
		row.Ref = t.keepText(caseID, answer)
		if passed {
			t.exec(`UPDATE plan_cases SET rehearsed = 1, ref = ? WHERE case_id = ? AND plan_id = ?`, row.Ref, caseID, planID)
			t.exec(`UPDATE cases SET ready = 1 WHERE id = ? AND plan_id = ?`, caseID, planID)
		} else {
			t.passOver(row, lazaret.OutcomeRehearsalFailed)
		}
		return t.planCase(planID, caseID), nil
	})
}

// FirstMember returns the id of one case that a plan still holds, or nothing.
func (s *Store) FirstMember(ctx context.Context, planID string) (string, error) {
	return read(ctx, s, func(r *session) (string, error) {
		row, _ := r.nextReady(planID)
		return row.CaseID, nil
	})
}
