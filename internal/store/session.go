package store

import (
	"context"
	"database/sql"
	"sync"
)

// statements prepares each query once.
type statements struct {
	on interface {
		PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	}
	prepared sync.Map
}

func (s *statements) get(query string) (*sql.Stmt, error) {
	if stmt, ok := s.prepared.Load(query); ok {
		return stmt.(*sql.Stmt), nil
	}
	stmt, err := s.on.PrepareContext(context.Background(), query)
	if err != nil {
		return nil, err
	}
	if earlier, raced := s.prepared.LoadOrStore(query, stmt); raced {
		return earlier.(*sql.Stmt), stmt.Close()
	}
	return stmt, nil
}

// session runs queries and remembers the first error, after which it runs none. Callers check
// once, at the end.
type session struct {
	store      *Store
	statements *statements
	err        error
}

// read runs fn on the committed data.
func read[T any](ctx context.Context, s *Store, fn func(*session) (T, error)) (result T, err error) {
	r := &session{store: s, statements: s.reads, err: ctx.Err()}
	result, err = fn(r)
	if r.err != nil {
		var zero T
		return zero, r.err
	}
	return result, err
}

func (s *session) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// query runs a fixed query that is quick, and so is not worth the cost of watching a context.
func (s *session) query(query string, args ...any) cursor {
	if s.err != nil {
		return cursor{session: s}
	}
	stmt, err := s.statements.get(query)
	if err != nil {
		s.fail(err)
		return cursor{session: s}
	}
	rows, err := stmt.QueryContext(context.Background(), args...)
	s.fail(err)
	return cursor{s, rows}
}

// search runs a query that was put together for one request.
func (s *session) search(ctx context.Context, query string, args ...any) cursor {
	if s.err != nil {
		return cursor{session: s}
	}
	rows, err := s.statements.on.QueryContext(ctx, query, args...)
	s.fail(err)
	return cursor{s, rows}
}

type cursor struct {
	session *session
	rows    *sql.Rows
}

// one scans the first row, and reports whether there was one.
func (c cursor) one(into ...any) (found bool) {
	c.while(into, func() bool { found = true; return false })
	return found
}

// each scans every row into the same places, and calls visit, which must run no query, after each.
func (c cursor) each(into []any, visit func()) {
	c.while(into, func() bool { visit(); return true })
}

func (c cursor) while(into []any, more func() bool) {
	if c.rows == nil {
		return
	}
	for c.rows.Next() {
		if c.session.fail(c.rows.Scan(into...)); c.session.err != nil || !more() {
			break
		}
	}
	c.session.fail(c.rows.Err())
	c.session.fail(c.rows.Close())
}

// all returns every row. fields says where a row's columns go.
func all[T any](c cursor, fields func(*T) []any) (rows []T) {
	var row, zero T
	c.each(fields(&row), func() { rows, row = append(rows, row), zero })
	return rows
}

func column[T any](c cursor) []T { return all(c, func(value *T) []any { return []any{value} }) }
