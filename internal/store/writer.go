package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// maxGroup bounds how many writes share one commit.
const maxGroup = 256

var errClosed = errors.New("the store is closed")

// tx is one write. It is kept whole or not at all.
type tx struct {
	session
	now   time.Time
	wakes [topicCount]bool
}

// exec runs a statement, and returns how many rows it changed.
func (t *tx) exec(statement string, args ...any) int {
	if t.err != nil {
		return 0
	}
	stmt, err := t.statements.get(statement)
	if err != nil {
		t.fail(err)
		return 0
	}
	result, err := stmt.ExecContext(context.Background(), args...)
	if err != nil {
		t.fail(err)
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

// writer owns the one writing connection. Writes that wait together share a commit, and its fsync.
type writer struct {
	store      *Store
	conn       *sql.Conn
	statements *statements
	jobs       chan job
	quit, gone chan struct{}
}

func startWriter(ctx context.Context, s *Store) (*writer, error) {
	conn, err := s.writeDB.Conn(ctx)
	if err != nil {
		return nil, err
	}
	w := &writer{
		store: s, conn: conn, statements: &statements{on: conn},
		jobs: make(chan job), quit: make(chan struct{}), gone: make(chan struct{}),
	}
	go w.run()
	return w, nil
}

func (w *writer) stop() (err error) {
	close(w.quit)
	<-w.gone
	for _, stmt := range w.statements.prepared.Range {
		err = errors.Join(err, stmt.(*sql.Stmt).Close())
	}
	return errors.Join(err, w.conn.Close())
}

// write returns once fn's changes are on disk, or none of them is. After fn has begun, ctx no
// longer matters: the caller always learns which.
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
			w.commit(w.gather(first))
		case <-w.quit:
			return
		}
	}
}

func (w *writer) gather(first job) []job {
	group := []job{first}
	for len(group) < maxGroup {
		select {
		case next := <-w.jobs:
			group = append(group, next)
		default:
			return group
		}
	}
	return group
}

func (w *writer) commit(group []job) {
	frame := w.newTx()
	frame.exec("BEGIN IMMEDIATE")
	results := make([]error, len(group))
	for i, j := range group {
		if len(group) > 1 {
			results[i] = w.runApart(frame, j)
		} else if frame.err == nil {
			results[i] = w.runIn(frame, j)
		}
	}
	abandoned := len(group) == 1 && results[0] != nil
	if !abandoned {
		frame.exec("COMMIT")
	}
	if abandoned || frame.err != nil {
		w.newTx().exec("ROLLBACK") // It fails harmlessly where SQLite has rolled back by itself.
	}
	for i, j := range group {
		if frame.err != nil {
			results[i] = fmt.Errorf("commit to the store: %w", frame.err)
		}
		j.done <- results[i]
	}
	for topic, woken := range frame.wakes {
		if woken {
			w.store.topics[topic].notify()
		}
	}
}

// runApart runs a job so that its failure undoes no other in the group.
func (w *writer) runApart(frame *tx, j job) error {
	if frame.exec("SAVEPOINT job"); frame.err != nil {
		return frame.err
	}
	err := w.runIn(frame, j)
	if err != nil {
		frame.exec("ROLLBACK TO job")
	}
	frame.exec("RELEASE job")
	return err
}

func (w *writer) runIn(frame *tx, j job) error {
	t := w.newTx()
	err := j.fn(t)
	if t.err != nil {
		return fmt.Errorf("write to the store: %w", t.err)
	}
	for topic, woken := range t.wakes {
		frame.wakes[topic] = frame.wakes[topic] || woken
	}
	return err
}

func (w *writer) newTx() *tx {
	return &tx{session: session{store: w.store, statements: w.statements}, now: Now()}
}
