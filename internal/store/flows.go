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
		ON CONFLICT DO UPDATE SET arrived = arrived + excluded.arrived, opened = opened + excluded.opened, closed = closed + excluded.closed`,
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
	from := Now().Truncate(step).Add(-step * time.Duration(steps-1))
	trend := lazaret.Trend{From: from, Step: lazaret.Duration(step), Arrived: make([]int, steps), Closed: make([]int, steps)}
	which := `?4 = '' AND source`
	if group != "" {
		which = `group_id = ?4 AND +source`
	}
	return read(ctx, s, func(r *session) (lazaret.Trend, error) {
		var at, arrived, closed int
		r.search(ctx, `SELECT min((second - ?1) / ?2, ?5), sum(arrived), sum(closed) FROM flows
			WHERE `+which+` IN (SELECT value FROM json_each(?3)) AND second >= ?1 GROUP BY 1`, from.Unix(), int64(step.Seconds()), list(sources), group, steps-1).
			each([]any{&at, &arrived, &closed}, func() { trend.Arrived[at], trend.Closed[at] = arrived, closed })
		return trend, nil
	})
}
