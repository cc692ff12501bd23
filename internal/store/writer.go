package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lazaret-dlq/lazaret/internal/groupcommit"
)

// maxGroup bounds how many writes share one commit. Past 64 savepoints, PostgreSQL slows every reader.
const maxGroup = 60

var errClosed = errors.New("the store is closed")

// tx is one write. It is kept whole or not at all.
type tx struct {
	session
	on    transaction
	now   time.Time
	wakes topics
	joins map[string]joining
}

func (t *tx) exec(statement string, args ...any) {
	if t.err == nil {
		t.fail(t.on.exec(statement, args))
	}
}

// changed is exec that returns how many rows the statement changed.
func (t *tx) changed(statement string, args ...any) int {
	if t.err != nil {
		return 0
	}
	result, err := t.on.changed(statement, args)
	if t.fail(err); err != nil {
		return 0
	}
	changed, err := result.RowsAffected()
	t.fail(err)
	return int(changed)
}

type job struct {
	fn   func(*tx) error
	done chan error
}

// writer makes all of a node's writes. Those that wait together share a commit, and its fsync.
type writer struct {
	store      *Store
	jobs       chan job
	quit, gone chan struct{}
}

func startWriter(s *Store) *writer {
	w := &writer{store: s, jobs: make(chan job), quit: make(chan struct{}), gone: make(chan struct{})}
	go w.run()
	return w
}

func (w *writer) stop() {
	close(w.quit)
	<-w.gone
}

// write returns no error once fn's changes are on disk. They are kept all or none, and after an error
// none, unless the database was lost during the commit. After fn has begun, ctx no longer matters.
func (s *Store) write(ctx context.Context, fn func(*tx) error) error {
	j := job{fn, make(chan error, 1)}
	select {
	case s.writer.jobs <- j:
		return <-j.done
	case <-s.writer.quit:
		return errClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// change is write for a function with a result.
func change[T any](ctx context.Context, s *Store, fn func(*tx) (T, error)) (T, error) {
	var result, zero T
	if err := s.write(ctx, func(t *tx) (err error) { result, err = fn(t); return err }); err != nil {
		return zero, err
	}
	return result, nil
}

func (w *writer) run() {
	defer close(w.gone)
	for {
		select {
		case first := <-w.jobs:
			w.commit(first)
		case <-w.quit:
			return
		}
	}
}

func (w *writer) commit(first job) {
	on, err := w.store.db.begin()
	group := groupcommit.Gather(first, w.jobs, maxGroup) // More may have come during the wait for the turn.
	results := make([]error, len(group))
	frame := w.newTx(on)
	if frame.fail(err); err == nil {
		w.runAll(frame, group, results)
	}
	for i, j := range group {
		if frame.err != nil {
			results[i] = fmt.Errorf("commit to the store: %w", frame.err)
		}
		j.done <- results[i]
	}
	w.store.wake(frame.wakes)
}

func (w *writer) runAll(frame *tx, group []job, results []error) {
	defer frame.on.end()
	if len(group) == 1 {
		if results[0] = w.runIn(frame, group[0]); results[0] != nil {
			return
		}
	} else {
		for i, j := range group {
			// Neighbours differ in name, so that a savepoint that was never made cannot be taken for the one before.
			results[i] = w.runApart(frame, j, []string{"even", "odd"}[i%2])
		}
	}
	if frame.err == nil {
		frame.fail(frame.on.commit(frame.wakes))
	}
}

// runApart runs a job so that its failure undoes no other in the group.
func (w *writer) runApart(frame *tx, j job, savepoint string) error {
	if frame.exec("SAVEPOINT " + savepoint); frame.err != nil {
		return frame.err
	}
	err := w.runIn(frame, j)
	if err != nil {
		frame.changed("ROLLBACK TO " + savepoint)
	}
	frame.exec("RELEASE " + savepoint)
	return err
}

func (w *writer) runIn(frame *tx, j job) error {
	t := w.newTx(frame.on)
	err := j.fn(t)
	if t.fail(t.on.flush()); t.err != nil {
		return fmt.Errorf("write to the store: %w", t.err)
	}
	for topic, woken := range t.wakes {
		frame.wakes[topic] = frame.wakes[topic] || woken
	}
	return err
}

func (w *writer) newTx(on transaction) *tx {
	return &tx{session: session{store: w.store, link: on}, on: on, now: Now()}
}
