package store

import (
	"context"

	"github.com/lazaret-dlq/lazaret"
)

// ErrErased is the answer to a request for a message that is gone. An erased case never opens again.
var ErrErased = lazaret.Refuse(lazaret.ErrNotFound, "the case's message has been erased; `lazaret audit` says when and why")

// erasedAtOnce is how many cases one transaction erases, so that intake never waits long.
const erasedAtOnce = 100

// EraseExpired erases that much of the source's cases that have been closed for that long, and
// returns how many those were.
func (s *Store) EraseExpired(ctx context.Context, source string, extent lazaret.Erasure, retention lazaret.Duration) (int, error) {
	var lesser lazaret.Erasure
	if extent == lazaret.ErasedAll {
		lesser = lazaret.ErasedMessage
	}
	return s.eraseDue(ctx, extent, "the retention of "+retention.String()+" had passed",
		`SELECT id, '' FROM cases INDEXED BY cases_to_erase WHERE source = ? AND erased IN ('', ?) AND closed_at < ?
			AND closed_at > 0 AND legal_hold = 0 LIMIT ?`, source, lesser, micros(Now().Add(-retention.Std())), erasedAtOnce)
}

// EraseApproved carries out the erasures that stand approved. One whose case is open or held waits.
func (s *Store) EraseApproved(ctx context.Context) (int, error) {
	return s.eraseDue(ctx, lazaret.ErasedAll, "an erasure was approved",
		`SELECT c.id, min(p.id) FROM erasures e CROSS JOIN plans p ON p.id = e.plan_id CROSS JOIN cases c ON c.id = e.case_id
			WHERE p.started_at > 0 AND p.state IN ('running', 'done', 'stopped') AND c.closed_at > 0 AND c.legal_hold = 0
			GROUP BY c.id LIMIT ?`, erasedAtOnce)
}

// eraseDue asks which cases are due in the very transaction that erases them, so that one that has
// just reopened or been held is spared. The look before it keeps an idle store from writing.
func (s *Store) eraseDue(ctx context.Context, extent lazaret.Erasure, why, query string, args ...any) (erased int, _ error) {
	due := func(r *session) []Event {
		return all(r.query(query, args...), func(e *Event) []any { return []any{&e.CaseID, &e.PlanID} })
	}
	for {
		if found, err := read(ctx, s, func(r *session) ([]Event, error) { return due(r), nil }); err != nil || len(found) == 0 {
			return erased, err
		}
		count, err := change(ctx, s, func(t *tx) (int, error) {
			found := due(&t.session)
			if extent == lazaret.ErasedAll {
				t.scrubAround(found)
			}
			for _, e := range found {
				e.Step, e.Source, e.Summary = lazaret.StepErased, t.erase(e.CaseID, extent), "erased "+extent.Words()+", as "+why
				t.record(e)
			}
			return len(found), nil
		})
		if erased += count; err != nil {
			return erased, err
		}
	}
}

func (t *tx) erase(caseID string, extent lazaret.Erasure) (source string) {
	// An arrival keeps its keyed digest, so that the same delivery does not bring the message back.
	t.exec(`UPDATE arrivals SET sealed = x'' WHERE case_id = ?`, caseID)
	t.exec(`DELETE FROM evidence_parts WHERE case_id = ?`, caseID)
	t.exec(`DELETE FROM texts WHERE id IN (SELECT body_ref FROM plan_cases p JOIN plans ON plans.id = p.plan_id WHERE p.case_id = ?)`, caseID)
	t.exec(`DELETE FROM texts WHERE case_id = ? AND id LIKE 'h-%'`, caseID) // Handoffs hold the message.
	t.query(`UPDATE cases SET erased = ?, erased_at = ? WHERE id = ? RETURNING source`, extent, micros(t.now), caseID).one(&source)
	if extent != lazaret.ErasedAll {
		return source
	}
	t.exec(`DELETE FROM texts WHERE case_id = ?`, caseID)
	t.exec(`DELETE FROM erasures WHERE case_id = ?`, caseID)
	t.exec(`UPDATE effects SET sent_identity = NULL, sent_body = NULL, detected_id = NULL WHERE case_id = ?`, caseID)
	t.exec(`UPDATE cases SET sealed_key = x'', identity = x'', body_digest = x'', ordering_key = NULL,
		message_id = '', correlation_id = '', business_key = '', reason = ?, error = '' WHERE id = ?`, erasedText, caseID)
	t.exec(`UPDATE groups SET sample = coalesce((SELECT id FROM cases WHERE group_id = groups.id AND erased <> 'all' ORDER BY seq DESC LIMIT 1), sample)
		WHERE id = (SELECT group_id FROM cases WHERE id = ?1) AND sample = ?1`, caseID)
	return source
}

// scrubAround covers what belongs to no case and may tell of these: the alerts about their groups,
// which quote errors, and what people wrote.
func (t *tx) scrubAround(erasures []Event) {
	ids := make([]string, len(erasures))
	for i, e := range erasures {
		ids[i] = e.CaseID
	}
	t.scrubMentions(erasures, list(ids))
	for _, alert := range t.alerts(` WHERE subject IN (SELECT group_id FROM cases WHERE id IN (SELECT value FROM json_each(?)))`, list(ids)) {
		if alert.Summary != erasedText {
			alert.Summary = erasedText
			t.saveAlert(alert)
		}
	}
}

// waitingErasures returns the cases that the plan has yet to erase.
func (s *session) waitingErasures(plan lazaret.Plan) []string {
	if len(plan.Erases) == 0 {
		return nil
	}
	return column[string](s.query(`SELECT case_id FROM erasures WHERE case_id IN (SELECT value FROM json_each(?)) AND plan_id = ? ORDER BY case_id`,
		list(plan.Erases), plan.ID))
}

// withdrawErasures also records each one that stood approved, as the plan's history may have closed.
func (t *tx) withdrawErasures(plan lazaret.Plan, person string) {
	for _, caseID := range plan.YetToErase {
		t.exec(`DELETE FROM erasures WHERE case_id = ? AND plan_id = ?`, caseID, plan.ID)
		if !plan.StartedAt.IsZero() {
			t.record(Event{
				Step: lazaret.Step(lazaret.Cancel), Person: person, Source: plan.Source, CaseID: caseID, PlanID: plan.ID,
				Summary: person + " withdrew the erasure of " + caseID,
			})
		}
	}
}

// erasedText stands where a reader would look for a text that is gone.
const erasedText = "(erased)"

// FlushLog empties the write-ahead log, which still holds pages as they were before an erasure. It
// reports false if a long read is in the way.
func (s *Store) FlushLog(ctx context.Context) (flushed bool, _ error) { return s.db.flushLog(ctx) }

// SetHold puts the cases under legal hold, or lifts it: all of them, or none.
func (s *Store) SetHold(ctx context.Context, request lazaret.HoldRequest, person string) ([]lazaret.Case, error) {
	step, did, already := lazaret.StepHeld, " put the case under legal hold", "is already"
	if request.Lift {
		step, did, already = lazaret.StepHoldLifted, " lifted the legal hold", "is not"
	}
	return change(ctx, s, func(t *tx) (cases []lazaret.Case, _ error) {
		for _, id := range request.Cases {
			c, err := t.caseByID(id)
			switch {
			case err != nil:
				return nil, err
			case c.Erased == lazaret.ErasedAll:
				return nil, lazaret.Refuse(lazaret.ErrConflict, "case %s has been erased, and has nothing left to hold", id)
			case c.LegalHold != request.Lift:
				return nil, lazaret.Refuse(lazaret.ErrConflict, "case %s %s under legal hold", id, already)
			}
			c.LegalHold = !request.Lift
			t.exec(`UPDATE cases SET legal_hold = ? WHERE id = ?`, c.LegalHold, id)
			t.record(Event{Step: step, Person: person, Source: c.Source, CaseID: id, Summary: person + did, Text: request.Because})
			cases = append(cases, c.Case)
		}
		return cases, nil
	})
}
