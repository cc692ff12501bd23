package store

import (
	"context"
	"math"
	"strings"
	"time"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
)

// conditions is a WHERE clause over "cases c". Users' text is only ever bound.
type conditions struct {
	tests []string
	args  []any
}

func (c *conditions) add(applies bool, test string, args ...any) {
	if applies {
		c.tests, c.args = append(c.tests, test), append(c.args, args...)
	}
}

// within keeps to the rows whose source, in that column, is in the set.
func (c *conditions) within(column string, set lazaret.SourceSet) {
	if set != nil {
		c.add(true, "+"+column+` IN (SELECT value FROM json_each(?))`, list(set))
	}
}

func (c *conditions) String() string {
	return " WHERE " + strings.Join(append([]string{"TRUE"}, c.tests...), " AND ")
}

// searched is the text that a search reads.
const searched = "(c.error || '\n' || c.reason || '\n' || c.type || '\n' || c.message_id || '\n' || " +
	"c.correlation_id || '\n' || c.business_key || '\n' || c.id)"

// matching covers all of a filter but Where, which needs the body.
func matching(f lazaret.Filter) *conditions {
	c := &conditions{}
	c.add(len(f.Cases) > 0, `c.id IN (SELECT value FROM json_each(?))`, list(f.Cases))
	c.add(f.OrderedWith != "", `c.seq IN (SELECT seq FROM cases INDEXED BY cases_in_time
		WHERE ordering_key = (SELECT ordering_key FROM cases WHERE id = ?) AND closed_at = 0)`, f.OrderedWith)
	for _, field := range []struct{ column, value string }{
		{"message_id", f.MessageID}, {"business_key", f.BusinessKey}, {"group_id", f.Group}, {"state", string(f.State)},
		{"source", f.Source}, {"type", f.Type}, {"class", string(f.Class)}, {"reason", f.Reason}, {"version", f.ConsumerVersion},
		{"contract", f.Contract}, {"exception", f.Exception}, {"consumer", f.Consumer},
	} {
		// SQLite has no statistics here. A leading plus keeps it to the first, and narrowest, index.
		column := "c." + field.column
		if len(c.tests) > 0 {
			column = "+" + column
		}
		c.add(field.value != "", column+" = ?", indexed(field.value))
	}
	c.within("c.source", f.Within)
	c.add(f.Open, `+c.closed_at = 0`)
	c.add(!f.Since.IsZero(), `c.first_seen >= ?`, micros(f.Since))
	c.add(!f.Until.IsZero(), `c.first_seen < ?`, micros(f.Until))
	pattern := "%" + strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`).Replace(indexed(f.Search)) + "%"
	c.add(f.Search != "", searched+` LIKE ? ESCAPE '\'`, pattern)
	return c
}

// Cases returns a page of the cases that match, oldest first. after is the last id of the page before.
func (s *Store) Cases(ctx context.Context, filter lazaret.Filter, after string, limit int) ([]Case, error) {
	where := matching(filter)
	where.add(after != "", `c.seq > (SELECT seq FROM cases WHERE id = ?)`, after)
	return read(ctx, s, func(r *session) ([]Case, error) {
		return casesIn(r.search(ctx, `SELECT `+caseColumns+` FROM cases c`+where.String()+` ORDER BY c.seq LIMIT ?`,
			append(where.args, limit)...)), nil
	})
}

// Candidate is what a proposal needs to know of a case.
type Candidate struct {
	ID, Source, Group string
	State             lazaret.State
	Class             lazaret.Class
	Revision, Replays int
	Plan              string
	// Outstanding is set when an earlier effect has neither been confirmed nor come back.
	Outstanding       bool
	Lossy, reconciled bool
	Broker, Origin    string
	Place             Place
}

// Unsafe is Case.Unsafe.
func (c Candidate) Unsafe(route lazaret.Route, verified bool) bool {
	return unsafe(c.Class, c.reconciled, route, verified)
}

// Selection is the cases that a proposal asks for.
type Selection struct {
	Filter lazaret.Filter
	// Standing, if set, keeps to the cases that a standing plan may take.
	Standing *StandingLimits
	Limit    int
}

// StandingLimits is when a standing plan may take a case.
type StandingLimits struct {
	MaxCases, MaxRuns, MaxReplays int
	// QuietSince is the latest that the case may have had an arrival.
	QuietSince time.Time
}

// LimitsOf returns a rule's limits as of now, on a source that allows that many replays.
func LimitsOf(rule config.StandingPlan, maxReplays int) StandingLimits {
	if rule.Route != lazaret.Replay {
		maxReplays = math.MaxInt32
	}
	return StandingLimits{MaxRuns: rule.Limit(), MaxReplays: maxReplays, QuietSince: time.Now().Add(-rule.Delay())}
}

func (l StandingLimits) narrow(where *conditions) {
	where.add(true, `c.standing_runs < ? AND c.last_seen <= ? AND c.assignee = '' AND c.replays < ?`, l.MaxRuns, micros(l.QuietSince), l.MaxReplays)
}

// Candidates returns the selected cases as they were at one instant, oldest first.
func (s *Store) Candidates(ctx context.Context, selection Selection) ([]Candidate, error) {
	where := matching(selection.Filter)
	if limits := selection.Standing; limits != nil {
		limits.narrow(where)
		selection.Limit = limits.MaxCases
	}
	return read(ctx, s, func(r *session) ([]Candidate, error) {
		return all(r.search(ctx, `SELECT c.id, c.source, c.group_id, c.state, c.class, c.revision, c.replays, c.plan_id,
				c.outstanding <> '', c.lossy, c.reconciled, c.broker, c.origin, `+placeColumns+` FROM cases c`+where.String()+` ORDER BY c.seq LIMIT ?`,
			append(where.args, selection.Limit)...),
			func(c *Candidate) []any {
				return append([]any{
					&c.ID, &c.Source, &c.Group, (*string)(&c.State), (*string)(&c.Class), &c.Revision, &c.Replays, &c.Plan,
					&c.Outstanding, &c.Lossy, &c.reconciled, &c.Broker, &c.Origin,
				}, placeFields(&c.Place)...)
			}), nil
	})
}
