package store

import (
	"context"
	"time"

	"github.com/lazaret-dlq/lazaret"
)

// Flow counts what came and went in some stretch of time.
type Flow struct {
	// Arrived counts every dead letter; Opened only those that opened or reopened a case.
	Arrived, Opened, Closed int
}

type flowKey struct{ source, group, messageType, version string }

func (t *tx) recordFlow(key flowKey, f Flow) {
	t.exec(`INSERT INTO flows (group_id, second, type, version, source, arrived, opened, closed) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (group_id, second, type, version) DO UPDATE
		SET arrived = flows.arrived + excluded.arrived, opened = flows.opened + excluded.opened, closed = flows.closed + excluded.closed`,
		key.group, t.now.Unix(), key.messageType, key.version, key.source, f.Arrived, f.Opened, f.Closed)
}

// Flow returns a source's flow in the whole seconds after from, up to and with until.
func (s *Store) Flow(ctx context.Context, source string, from, until time.Time) (Flow, error) {
	return read(ctx, s, func(r *session) (f Flow, _ error) {
		r.query(`SELECT coalesce(sum(arrived), 0), coalesce(sum(opened), 0), coalesce(sum(closed), 0) FROM flows
			WHERE source = ? AND second > ? AND second <= ?`, source, from.Unix(), until.Unix()).one(&f.Arrived, &f.Opened, &f.Closed)
		return f, nil
	})
}

// Repeat is the arrivals of one message type or consumer version.
type Repeat struct {
	// Of is, for example, "type OrderConfirmed" or "version 1.7.2".
	Of       string
	Arrivals int
}

// Repeats returns the types and versions that have had at least that many arrivals since then, the most first.
func (s *Store) Repeats(ctx context.Context, source string, since time.Time, atLeast, limit int) ([]Repeat, error) {
	const recent = `, sum(arrived) FROM flows WHERE source = ?1 AND second > ?2 AND `
	return read(ctx, s, func(r *session) ([]Repeat, error) {
		return all(r.query(`SELECT 'type ' || type`+recent+`type <> '' GROUP BY 1 HAVING sum(arrived) >= ?3
			UNION ALL SELECT 'version ' || version`+recent+`version <> '' GROUP BY 1 HAVING sum(arrived) >= ?3 ORDER BY 2 DESC LIMIT ?4`,
			source, since.Unix(), atLeast, limit), func(r *Repeat) []any { return []any{&r.Of, &r.Arrivals} }), nil
	})
}

// Trend counts those sources' flows, or those of one group of theirs, in steps of whole seconds up to now.
func (s *Store) Trend(ctx context.Context, sources []string, group string, step time.Duration, steps int) (lazaret.Trend, error) {
	where := &conditions{}
	where.add(group != "", `group_id = ? AND +source IN (SELECT value FROM json_each(?))`, group, list(sources))
	where.add(group == "", `source IN (SELECT value FROM json_each(?))`, list(sources))
	from := Now().Truncate(step).Add(-step * time.Duration(steps-1))
	return read(ctx, s, func(r *session) (lazaret.Trend, error) { return r.trend(ctx, where, from, step, steps), nil })
}

// trend counts in its last step what a clock that is ahead has put past it.
func (s *session) trend(ctx context.Context, where *conditions, from time.Time, step time.Duration, steps int) lazaret.Trend {
	trend := lazaret.Trend{From: from, Step: lazaret.Duration(step), Arrived: make([]int, steps), Closed: make([]int, steps)}
	var at, arrived, closed int
	s.search(ctx, `SELECT (second - ?) / ?, sum(arrived), sum(closed) FROM flows`+where.String()+` AND second >= ?1 GROUP BY 1`,
		append([]any{from.Unix(), int64(step.Seconds())}, where.args...)...,
	).each([]any{&at, &arrived, &closed}, func() {
		trend.Arrived[min(at, steps-1)] += arrived
		trend.Closed[min(at, steps-1)] += closed
	})
	return trend
}
