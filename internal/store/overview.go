package store

import (
	"context"
	"strings"
	"time"

	"github.com/lazaret-dlq/lazaret"
)

// Stock is how a source's open cases stand.
type Stock struct {
	Source string
	// Open counts the cases, and Groups their causes.
	Open, Groups int
	// Oldest is the oldest open case, if there is one.
	Oldest lazaret.Case
	// Inconsistent counts the open cases that the verifier found done twice or half done.
	Inconsistent int
}

// Stocks returns the stock of every source that has an open case, by name.
func (s *Store) Stocks(ctx context.Context) (map[string]Stock, error) {
	return read(ctx, s, func(r *session) (map[string]Stock, error) {
		stocks := map[string]Stock{}
		for _, stock := range all(r.query(`SELECT source, sum(open), count(*) FROM groups INDEXED BY groups_open WHERE open > 0 GROUP BY source`),
			func(s *Stock) []any { return []any{&s.Source, &s.Open, &s.Groups} }) {
			for _, oldest := range casesIn(r.query(`SELECT `+caseColumns+` FROM cases c INDEXED BY cases_open
				WHERE source = ? AND closed_at = 0 ORDER BY first_seen LIMIT 1`, stock.Source)) {
				stock.Oldest = oldest.Case
			}
			r.query(`SELECT count(*) FROM cases INDEXED BY cases_with_alert WHERE source = ? AND alert <> ''`, stock.Source).one(&stock.Inconsistent)
			stocks[stock.Source] = stock
		}
		return stocks, nil
	})
}

// Total is what a source has had in all.
type Total struct {
	Open, Resolved, Discarded int
	LastArrival               time.Time
}

// Totals returns them by source. It reads every group there has been, so it is not for each turn.
func (s *Store) Totals(ctx context.Context) (map[string]Total, error) {
	return read(ctx, s, func(r *session) (map[string]Total, error) {
		var source string
		var total Total
		totals := map[string]Total{}
		r.search(ctx, `SELECT source, sum(open), sum(resolved), sum(discarded), max(last_seen) FROM groups GROUP BY source`).
			each([]any{&source, &total.Open, &total.Resolved, &total.Discarded, timeIn{&total.LastArrival}}, func() { totals[source] = total })
		return totals, nil
	})
}

// A case with no business key is an object of its own.
const countObjects = `count(DISTINCT nullif(business_key, '')) + count(*) FILTER (WHERE business_key = '')`

// OpenObjects counts the business objects that have an open case in any of the sources.
func (s *Store) OpenObjects(ctx context.Context, sources []string) (int, error) {
	return read(ctx, s, func(r *session) (count int, _ error) {
		r.search(ctx, `SELECT `+countObjects+` FROM cases INDEXED BY cases_open WHERE source IN (SELECT value FROM json_each(?)) AND closed_at = 0`,
			list(sources)).one(&count)
		return count, nil
	})
}

// OpenSince returns when a group's oldest open case was opened.
func (s *Store) OpenSince(ctx context.Context, group lazaret.Group) (time.Time, error) {
	return read(ctx, s, func(r *session) (at time.Time, _ error) {
		r.query(`SELECT first_seen FROM cases INDEXED BY cases_open_in_group WHERE group_id = ? AND closed_at = 0 ORDER BY first_seen LIMIT 1`,
			group.ID).one(timeIn{&at})
		return at, nil
	})
}

// Backlog is what Temporal has yet to be told.
type Backlog struct{ Starts, Signals int }

// Backlog counts it.
func (s *Store) Backlog(ctx context.Context) (Backlog, error) {
	return read(ctx, s, func(r *session) (b Backlog, _ error) {
		r.query(`SELECT (SELECT count(*) FROM cases WHERE started = 0), (SELECT count(*) FROM outbox)`).one(&b.Starts, &b.Signals)
		return b, nil
	})
}

// Unattended is an open case whose workflow has not started, or not investigated.
type Unattended struct {
	ID string
	// Seq is its place in the line that all sources share.
	Seq int64
}

// OldestUnattended returns a source's first such case, or the zero one.
func (s *Store) OldestUnattended(ctx context.Context, source string) (Unattended, error) {
	return read(ctx, s, func(r *session) (u Unattended, _ error) {
		r.query(`SELECT id, seq FROM cases INDEXED BY cases_unattended
			WHERE source = ? AND closed_at = 0 AND (phase = 'quarantined' OR started = 0) ORDER BY seq LIMIT 1`, source).one(&u.ID, &u.Seq)
		return u, nil
	})
}

// Undelivered is a signal that Temporal has refused.
type Undelivered struct {
	// For is its case or plan.
	For, Source string
	PostedAt    time.Time
}

// OldestUndelivered returns the first such signal, or the zero one.
func (s *Store) OldestUndelivered(ctx context.Context) (Undelivered, error) {
	return read(ctx, s, func(r *session) (u Undelivered, _ error) {
		r.query(`SELECT coalesce(c.id, p.id), coalesce(c.source, p.source), o.at FROM outbox o LEFT JOIN cases c ON c.id = o.case_id
			LEFT JOIN plans p ON p.id = o.plan_id WHERE o.not_before > 0 ORDER BY o.seq LIMIT 1`).one(&u.For, &u.Source, timeIn{&u.PostedAt})
		return u, nil
	})
}

// LastDecided returns when a plan last had a decision of that kind, or the zero time.
func (s *Store) LastDecided(ctx context.Context, planID string, kind lazaret.DecisionKind) (time.Time, error) {
	return read(ctx, s, func(r *session) (at time.Time, _ error) {
		r.query(`SELECT at FROM decisions WHERE plan_id = ? AND kind = ? ORDER BY seq DESC LIMIT 1`, planID, kind).one(timeIn{&at})
		return at, nil
	})
}

// LongestInFlight returns the part of a plan that has been in flight longest, or the zero one.
func (s *Store) LongestInFlight(ctx context.Context, planID string) (PlanCase, error) {
	return read(ctx, s, func(r *session) (part PlanCase, _ error) {
		r.query(planCaseColumns+`INDEXED BY plan_cases_by_status WHERE p.plan_id = ? AND p.status IN ('released', 'sent') ORDER BY p.released_at LIMIT 1`,
			planID).one(planCaseFields(&part)...)
		return part, nil
	})
}

// UnsettledPlans returns the plans that are live, need review, or have ended without Settled, oldest first.
func (s *Store) UnsettledPlans(ctx context.Context) ([]Plan, error) {
	return read(ctx, s, func(r *session) (plans []Plan, _ error) {
		for _, id := range column[string](r.query(`SELECT id FROM plans INDEXED BY plans_unsettled WHERE settled = 0 AND state <> 'draft' ORDER BY id`)) {
			plan, err := r.wholePlan(id)
			if err != nil {
				return nil, err
			}
			plans = append(plans, plan)
		}
		return plans, nil
	})
}

// LeftOpen reports whether any case that the plan ended with one of the outcomes is still open,
// and has not been taken up by a later plan. Cases in the selection of a standing plan, if one is given, do not count.
func (s *Store) LeftOpen(ctx context.Context, planID string, outcomes []string, except *Selection) (bool, error) {
	query, args := `SELECT 1 FROM plan_cases p INDEXED BY plan_cases_by_status JOIN cases c ON c.id = p.case_id
		WHERE p.plan_id = ? AND p.status IN (SELECT value FROM json_each(?)) AND c.closed_at = 0 AND NOT EXISTS
			(SELECT 1 FROM plan_cases later WHERE later.case_id = p.case_id AND later.plan_id > p.plan_id AND later.released_at > 0)`, []any{planID, list(outcomes)}
	if except != nil {
		where := matching(except.Filter)
		except.Standing.narrow(where)
		query, args = query+` AND NOT (`+strings.Join(where.tests, " AND ")+`)`, append(args, where.args...)
	}
	return read(ctx, s, func(r *session) (bool, error) { return r.search(ctx, query+` LIMIT 1`, args...).one(new(int)), nil })
}

// Settled records that a plan, as it was read, needs no more attention. A later failure undoes that.
func (s *Store) Settled(ctx context.Context, plan Plan) error {
	return s.write(ctx, func(t *tx) error {
		t.exec(`UPDATE plans SET settled = 1 WHERE id = ? AND outcomes = ?`, plan.ID, plan.outcomes)
		return nil
	})
}
