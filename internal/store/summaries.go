package store

import (
	"context"
	"math"
	"time"

	"github.com/lazaret-dlq/lazaret/internal/pause"
)

const (
	// blockSize is also in the triggers.
	blockSize = 8192
	// indexedAtOnce is how many texts one transaction indexes, so that intake never waits long.
	indexedAtOnce  = 256
	summariesEvery = 2 * time.Second
)

// summaryTables are made anew from the cases, and so are not moved.
var summaryTables = []string{"blocks", "tallies", "text_indexed", "case_text"}

// KeepSummaries brings the tallies and the index of texts up to date, until ctx ends. Answers are
// the same without them, only slower.
func (s *Store) KeepSummaries(ctx context.Context) {
	for delay := summariesEvery; pause.For(ctx, delay); {
		began, arrivals := time.Now(), s.Watch(Arrivals)
		more, err := s.summarise(ctx, began.Add(-summariesEvery))
		select {
		case <-arrivals:
			delay = 30 * time.Since(began) // Emptying the broker comes first.
		default:
			delay = time.Since(began) / 2
		}
		if err != nil || !more { // Every other write meets the same error, and reports it.
			delay = summariesEvery
		}
	}
}

// summarise does one step, and reports whether there was one to do. It leaves a block that it
// tallied after that time, since one that a plan is working through is stale again at once.
func (s *Store) summarise(ctx context.Context, talliedBefore time.Time) (bool, error) {
	step, err := read(ctx, s, func(r *session) (func(*tx), error) {
		var newest, indexed, block int64
		r.query(`SELECT (SELECT coalesce(max(seq), 0) FROM cases), (SELECT seq FROM text_indexed)`).one(&newest, &indexed)
		if r.query(`SELECT first_seq FROM blocks WHERE stale = 1 AND first_seq <= ? AND tallied_at < ? ORDER BY first_seq DESC LIMIT 1`,
			newest-blockSize, micros(talliedBefore)).one(&block) {
			return func(t *tx) { t.tally(block) }, nil
		}
		if newest >= blockSize && newest-indexed >= indexedAtOnce {
			return (*tx).indexTexts, nil
		}
		return nil, nil
	})
	if step == nil {
		return false, err
	}
	return true, s.write(ctx, func(t *tx) error { step(t); return nil })
}

// countable is the columns that tallies share with cases.
const countable = `group_id, state, source, type, class, reason, version, contract, exception, consumer`

func (t *tx) tally(block int64) {
	last := block + blockSize - 1
	t.exec(`INSERT INTO blocks (first_seq, last_seq) VALUES (?, ?) ON CONFLICT DO NOTHING`, last+1, int64(math.MaxInt64))
	t.exec(`DELETE FROM tallies WHERE block = ?`, block)
	t.exec(`INSERT INTO tallies (block, first_seq, last_seq, cases, first_seen, last_seen, closed_at, `+countable+`)
		SELECT ?1, min(seq), max(seq), count(*), min(first_seen), max(last_seen), CASE max(closed_at) WHEN 0 THEN 0 ELSE 1 END, `+countable+`
		FROM cases WHERE seq BETWEEN ?1 AND ?2 GROUP BY `+countable+`, closed_at = 0`, block, last)
	t.exec(`UPDATE blocks SET stale = 0, last_seq = ?2, tallied_at = ?3, (first_opened, last_opened) =
		(SELECT coalesce(min(first_seen + 0), 0), coalesce(max(first_seen + 0), 0) FROM cases WHERE seq BETWEEN ?1 AND ?2) WHERE first_seq = ?1`, block, last, micros(t.now))
}

func (t *tx) indexTexts() {
	var from, until int64
	t.query(`SELECT seq, (SELECT max(seq) FROM cases) FROM text_indexed`).one(&from, &until)
	until = min(until, from+indexedAtOnce)
	t.exec(`INSERT INTO case_text (rowid, text) SELECT seq, text FROM searched WHERE seq > ? AND seq <= ?`, from, until)
	t.exec(`UPDATE text_indexed SET seq = ?`, until)
}

// Unsearchable counts the cases whose text a search has to read.
func (s *Store) Unsearchable(ctx context.Context) (int, error) {
	return read(ctx, s, func(r *session) (count int, _ error) {
		r.query(`SELECT (SELECT coalesce(max(seq), 0) FROM cases) - seq FROM text_indexed`).one(&count)
		return count, nil
	})
}
