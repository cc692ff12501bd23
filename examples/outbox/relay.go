package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
)

const schema = `CREATE TABLE outbox (id TEXT PRIMARY KEY, topic TEXT, body TEXT, state TEXT DEFAULT 'pending')`

// errRefused is a broker's refusal of one message. Any other error is an outage, which quarantines nothing.
var errRefused = errors.New("the broker refuses the message")

// relay publishes the rows of an outbox.
type relay struct {
	db      *sql.DB
	publish func(topic, body string) error
	report  func(ctx context.Context, source string, letters ...lazaret.DeadLetter) ([]lazaret.Receipt, error)
}

// drain goes on past a row that cannot be published.
func (r *relay) drain(ctx context.Context) error {
	for {
		var id, topic, body string
		err := r.db.QueryRowContext(ctx, `SELECT id, topic, body FROM outbox WHERE state = 'pending' ORDER BY rowid`).Scan(&id, &topic, &body)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		} else if err != nil {
			return err
		}
		state := "published"
		if err = r.publish(topic, body); errors.Is(err, errRefused) {
			// The report comes first. After a crash here the row is reported again, to the same case.
			state = "quarantined"
			_, err = r.report(ctx, "outbox", lazaret.DeadLetter{
				Message: lazaret.Message{ID: id, Type: topic, Body: []byte(body)},
				Failure: lazaret.Failure{Reason: "unpublishable", Description: err.Error(), Consumer: "outbox-relay"},
			})
		}
		if err == nil {
			_, err = r.db.ExecContext(ctx, `UPDATE outbox SET state = $1 WHERE id = $2`, state, id)
		}
		if err != nil {
			return fmt.Errorf("relay %s: %w", id, err)
		}
	}
}

// source closes a case only once its row is published, not when the hook has put it back.
func (r *relay) source(database string) config.Source {
	return config.Source{
		Name:  "outbox",
		Hooks: config.Hooks{Repair: &config.Hook{Func: r.requeue}},
		Verify: &config.Verifier{SQL: &config.SQL{
			Driver: "sqlite", DSN: database, Query: `SELECT state = 'published', state FROM outbox WHERE id = $1`, Args: []string{".message_id"},
		}},
	}
}

func (r *relay) requeue(ctx context.Context, call lazaret.Call) (string, error) {
	if _, err := r.db.ExecContext(ctx, `UPDATE outbox SET state = 'pending' WHERE id = $1 AND state = 'quarantined'`, call.Message.ID); err != nil {
		return "", err
	}
	// A real relay polls. This one runs only when it is called.
	return "the row is back in the outbox", r.drain(ctx)
}
