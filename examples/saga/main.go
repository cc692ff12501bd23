// Command saga has two orders that wait in manual review until their cases close. One is resolved
// and ships; the other is discarded and is cancelled.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	_ "modernc.org/sqlite" // Registers the driver.

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/examples/internal/demo"
)

func main() { demo.Main(run) }

func run(ctx context.Context, dir string, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	database := filepath.Join(dir, "shop.db")
	db, err := sql.Open("sqlite", database+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)")
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, schema); err != nil {
		return err
	}
	s := &sagas{db: db}
	engine, err := demo.Start(ctx, filepath.Join(dir, "lazaret"), s.source(database))
	if err != nil {
		return err
	}
	defer engine.Close()
	s.report = engine.Starter().Report

	for _, proposal := range []lazaret.Proposal{{
		Select: lazaret.Filter{MessageID: "order-1"}, Route: lazaret.Reconcile,
		Sentence: lazaret.Sentence{Because: "the provider's answer was lost", Changed: "we ask the provider", Expect: "one payment"},
	}, {
		Select: lazaret.Filter{MessageID: "order-2"}, Route: lazaret.Discard,
		Sentence: lazaret.Sentence{Because: "the customer has left"}, Evidence: "the provider shows no charge",
	}} {
		if err := follow(ctx, out, s, engine, proposal); err != nil {
			return err
		}
	}
	return nil
}

// follow takes one order into review, and out again by the proposal.
func follow(ctx context.Context, out io.Writer, s *sagas, engine *demo.Engine, proposal lazaret.Proposal) error {
	order := proposal.Select.MessageID
	if err := s.review(ctx, order, errors.New("the provider did not answer")); err != nil {
		return err
	}
	before, err := s.state(ctx, order)
	if err == nil {
		_, err = engine.Recover(ctx, proposal)
	}
	after := before
	for err == nil && after == before {
		time.Sleep(10 * time.Millisecond)
		after, err = s.state(ctx, order)
	}
	if err == nil {
		fmt.Fprintf(out, "%s: %s, then %s, then %s\n", order, before, proposal.Route, after)
	}
	return err
}
