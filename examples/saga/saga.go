package main

import (
	"context"
	"database/sql"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
)

const schema = `
CREATE TABLE sagas (order_id TEXT PRIMARY KEY, state TEXT);
CREATE TABLE payments (order_id TEXT PRIMARY KEY);`

// sagas takes orders from payment to shipping. One whose payment is in doubt waits in manual
// review, with no timer: only the end of its case moves it on.
type sagas struct {
	db     *sql.DB
	report func(ctx context.Context, source string, letters ...lazaret.DeadLetter) ([]lazaret.Receipt, error)
}

// review parks the saga first, so that it is waiting by the time that its case can end. Until it
// returns nil, leave the step's message unacknowledged: calling it again is harmless.
func (s *sagas) review(ctx context.Context, order string, cause error) error {
	if _, err := s.db.ExecContext(ctx, `INSERT INTO sagas VALUES ($1, 'manual_review') ON CONFLICT DO NOTHING`, order); err != nil {
		return err
	}
	_, err := s.report(ctx, "payments", lazaret.DeadLetter{
		Message: lazaret.Message{ID: order, Type: "ChargeOrder", Body: []byte("{}")},
		Failure: lazaret.Failure{Reason: "uncertain_effect", Description: cause.Error(), Consumer: "order-saga"},
	})
	return err
}

// resume is the closed hook. It may be called twice, so it moves only a saga that is still waiting.
func (s *sagas) resume(ctx context.Context, call lazaret.Call) (string, error) {
	next := "cancelled"
	if call.Closed.State == lazaret.Resolved {
		next = "shipping"
	}
	_, err := s.db.ExecContext(ctx, `UPDATE sagas SET state = $1 WHERE order_id = $2 AND state = 'manual_review'`, next, call.Message.ID)
	return next, err
}

// recordPayment stands for asking the provider, and recording the charge that it made.
func (s *sagas) recordPayment(ctx context.Context, call lazaret.Call) (string, error) {
	_, err := s.db.ExecContext(ctx, `INSERT INTO payments VALUES ($1) ON CONFLICT DO NOTHING`, call.Message.ID)
	return "recorded the provider's charge", err
}

func (s *sagas) source(database string) config.Source {
	return config.Source{
		Name:  "payments",
		Hooks: config.Hooks{Reconcile: &config.Hook{Func: s.recordPayment}, Closed: &config.Hook{Func: s.resume}},
		Verify: &config.Verifier{SQL: &config.SQL{
			Driver: "sqlite", DSN: database, Query: `SELECT count(*) FROM payments WHERE order_id = $1`, Args: []string{".message_id"},
		}},
	}
}

func (s *sagas) state(ctx context.Context, order string) (state string, err error) {
	err = s.db.QueryRowContext(ctx, `SELECT state FROM sagas WHERE order_id = $1`, order).Scan(&state)
	return state, err
}
