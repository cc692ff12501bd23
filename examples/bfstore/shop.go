package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"

	_ "modernc.org/sqlite" // Registers the driver.

	"github.com/lazaret-dlq/lazaret/consumer"
)

// firstRelease is the version that every consumer starts at.
const firstRelease = "1.7.2"

const schema = `
CREATE TABLE notification_jobs (order_id TEXT, city TEXT);
CREATE TABLE provider_charges (order_id TEXT, cents INTEGER); -- The payment provider's own books.
CREATE TABLE payments (order_id TEXT, cents INTEGER);
CREATE TABLE stock (item TEXT PRIMARY KEY, free INTEGER CHECK (free >= 0));
CREATE TABLE reservations (order_id TEXT, item TEXT);
CREATE TABLE addresses (order_id TEXT PRIMARY KEY, version INTEGER, city TEXT);
INSERT INTO stock VALUES ('lamp', 3), ('desk', 0);`

// shop is four consumers on one database. None of them is idempotent.
type shop struct {
	db *sql.DB
	// notifier is the deployed version of the notification consumer.
	notifier atomic.Pointer[string]
}

func openShop(ctx context.Context, path string) (*shop, error) {
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)")
	if err != nil {
		return nil, err
	}
	s := &shop{db: db}
	s.notifier.Store(new(firstRelease))
	_, err = db.ExecContext(ctx, schema)
	return s, err
}

// event holds the fields of all four kinds of message.
type event struct {
	OrderID string          `json:"order_id"`
	Address json.RawMessage `json:"delivery_address"`
	Cents   int             `json:"cents"`
	Items   []string        `json:"items"`
	Version int             `json:"version"`
	City    string          `json:"city"`
}

func (s *shop) notify(ctx context.Context, e event) error {
	var address struct{ City string }
	err := json.Unmarshal(e.Address, &address.City) // 1.7.2 knows only an address that is one line of text.
	if err != nil && *s.notifier.Load() != firstRelease {
		err = json.Unmarshal(e.Address, &address)
	}
	if err != nil {
		return consumer.Permanent("unsupported schema version", fmt.Errorf("decode DeliveryAddress: %w", err))
	}
	return s.exec(ctx, `INSERT INTO notification_jobs VALUES (?, ?)`, e.OrderID, address.City)
}

// charge meets a provider that takes the money, and whose answer never arrives.
func (s *shop) charge(ctx context.Context, e event) error {
	if err := s.exec(ctx, `INSERT INTO provider_charges VALUES (?, ?)`, e.OrderID, e.Cents); err != nil {
		return err
	}
	return consumer.Uncertain(errors.New("the charge request was sent, and the provider did not answer"))
}

// reserve takes the items one by one, outside any transaction.
func (s *shop) reserve(ctx context.Context, e event) error {
	for _, item := range e.Items {
		if s.exec(ctx, `UPDATE stock SET free = free - 1 WHERE item = ?`, item) != nil {
			return consumer.Permanent("insufficient stock", fmt.Errorf("%s is out of stock", item))
		}
		if err := s.exec(ctx, `INSERT INTO reservations VALUES (?, ?)`, e.OrderID, item); err != nil {
			return err
		}
	}
	return nil
}

func (s *shop) changeAddress(ctx context.Context, e event) error {
	current, err := s.number(ctx, `SELECT coalesce(max(version), 0) FROM addresses WHERE order_id = ?`, e.OrderID)
	if err != nil {
		return err
	}
	if e.Version <= current {
		return consumer.Stale(fmt.Errorf("the event has version %d, and the order is at %d", e.Version, current))
	}
	return s.exec(ctx, `INSERT OR REPLACE INTO addresses VALUES (?, ?, ?)`, e.OrderID, e.Version, e.City)
}

func (s *shop) exec(ctx context.Context, statement string, args ...any) error {
	_, err := s.db.ExecContext(ctx, statement, args...)
	return err
}

func (s *shop) number(ctx context.Context, query string, args ...any) (n int, err error) {
	err = s.db.QueryRowContext(ctx, query, args...).Scan(&n)
	return n, err
}
