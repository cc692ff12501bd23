package store

import (
	"context"
	"database/sql"
)

// session runs queries and remembers the first error, after which it runs none. Callers check
// once, at the end.
type session struct {
	store *Store
	link  link
	err   error
}

// read runs fn on the committed data.
func read[T any](ctx context.Context, s *Store, fn func(*session) (T, error)) (result T, err error) {
	r := &session{store: s, link: s.db.reader(ctx), err: ctx.Err()}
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

// query runs a fixed query that is quick.
func (s *session) query(query string, args ...any) cursor {
	if s.err != nil {
		return cursor{session: s}
	}
	rows, err := s.link.query(query, args)
	s.fail(err)
	return cursor{s, rows}
}

// search runs a query that was put together for one request.
func (s *session) search(ctx context.Context, query string, args ...any) cursor {
	if s.err != nil {
		return cursor{session: s}
	}
	rows, err := s.link.search(ctx, query, args)
	s.fail(err)
	return cursor{s, rows}
}

type cursor struct {
	session *session
	rows    *sql.Rows
}

// one scans the first row, and reports whether there was one. A query that may have many needs a LIMIT.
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
