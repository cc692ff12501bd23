package main

import (
	"context"
	"fmt"
	"time"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
)

// sources is all that Lazaret is told of the shop: a query for each kind of work, and two hooks.
func (s *shop) sources(connection, database string) []config.Source {
	source := func(queue, query string, args ...string) config.Source {
		return config.Source{
			Name: queue, Owner: queue + "-team", BusinessKey: ".order_id",
			Brokers: config.Brokers{ServiceBus: &config.ServiceBus{ConnectionString: connection, Queue: queue}},
			Verify:  &config.Verifier{SQL: &config.SQL{Driver: "sqlite", DSN: database, Query: query, Args: args}},
		}
	}
	notifications := source("notifications",
		`SELECT count(*), 'notification jobs: ' || count(*) FROM notification_jobs WHERE order_id = $1`)

	payments := source("payments", `
		SELECT CASE WHEN charged <> recorded THEN 'inconsistent' ELSE recorded END, 'charges: ' || charged || ', payments: ' || recorded
		FROM (SELECT count(*) AS charged FROM provider_charges WHERE order_id = $1), (SELECT count(*) AS recorded FROM payments WHERE order_id = $1)`)
	payments.Hooks.Reconcile = &config.Hook{Func: s.reconcilePayment}

	reservations := source("reservations", `
		SELECT CASE count(*) WHEN 0 THEN 'absent' WHEN $2 THEN 'confirmed' ELSE 'inconsistent' END FROM reservations WHERE order_id = $1`,
		".business_key", ".payload.items | length")
	reservations.Hooks.Compensate = &config.Hook{Func: s.releaseItems, Verify: &config.Verifier{Func: s.nothingReserved}}

	addresses := source("addresses", `
		SELECT CASE WHEN version > $2 THEN 'superseded' ELSE version = $2 END, 'the address is at version ' || version FROM addresses WHERE order_id = $1`,
		".business_key", ".payload.version")
	notifications.Capability, payments.Capability, reservations.Capability, addresses.Capability = "order confirmations", "payments", "stock", "delivery addresses"
	notifications.RespondWithin, payments.RespondWithin = lazaret.Duration(30*time.Minute), lazaret.Duration(5*time.Minute)
	payments.Criticality = lazaret.Critical
	return []config.Source{notifications, payments, reservations, addresses}
}

// reconcilePayment records what the provider has charged. It never charges.
func (s *shop) reconcilePayment(ctx context.Context, call lazaret.Call) (string, error) {
	return "copied the provider's charge into payments", s.exec(ctx, `INSERT INTO payments SELECT * FROM provider_charges
		WHERE order_id = ?1 AND NOT EXISTS (SELECT 1 FROM payments WHERE order_id = ?1)`, call.BusinessKey)
}

func (s *shop) releaseItems(ctx context.Context, call lazaret.Call) (string, error) {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return "", err
	}
	defer func() { _ = tx.Rollback() }()
	for _, statement := range []string{
		`UPDATE stock SET free = free + (SELECT count(*) FROM reservations WHERE item = stock.item AND order_id = ?)`,
		`DELETE FROM reservations WHERE order_id = ?`,
	} {
		if _, err := tx.ExecContext(ctx, statement, call.BusinessKey); err != nil {
			return "", err
		}
	}
	return "released the order's items", tx.Commit()
}

// nothingReserved verifies a compensation, which expects the opposite of a replay.
func (s *shop) nothingReserved(ctx context.Context, call lazaret.Call) (lazaret.Answer, error) {
	held, err := s.number(ctx, `SELECT count(*) FROM reservations WHERE order_id = ?`, call.BusinessKey)
	answer := lazaret.Answer{Verdict: lazaret.Confirmed, Evidence: fmt.Sprintf("items reserved: %d", held)}
	if held > 0 {
		answer.Verdict = lazaret.Absent
	}
	return answer, err
}
