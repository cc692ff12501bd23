// Command outbox is a relay that quarantines a row it cannot publish, and gets it back by a repair hook.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"path/filepath"
	"sync"

	_ "modernc.org/sqlite" // Registers the driver.

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/examples/internal/demo"
)

func main() { demo.Main(run) }

func run(ctx context.Context, dir string, out io.Writer) error {
	database := filepath.Join(dir, "shop.db")
	db, err := sql.Open("sqlite", database+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)")
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, schema+`; INSERT INTO outbox (id, topic, body) VALUES
		('row-1', 'orders', '{"order":1}'), ('row-2', 'refunds', '{"order":2}'), ('row-3', 'orders', '{"order":3}')`); err != nil {
		return err
	}

	var topics sync.Map // It stands for the broker.
	topics.Store("orders", true)
	r := &relay{db: db, publish: func(topic, body string) error {
		if _, exists := topics.Load(topic); !exists {
			fmt.Fprintln(out, "refused", body)
			return fmt.Errorf("%w: there is no topic %s", errRefused, topic)
		}
		fmt.Fprintln(out, "published", body)
		return nil
	}}
	engine, err := demo.Start(ctx, filepath.Join(dir, "lazaret"), r.source(database))
	if err != nil {
		return err
	}
	defer engine.Close()
	r.report = engine.Starter().Report
	if err := r.drain(ctx); err != nil {
		return err
	}

	topics.Store("refunds", true)
	plan, err := engine.Recover(ctx, lazaret.Proposal{
		Select: lazaret.Filter{Source: "outbox"}, Route: lazaret.Repair,
		Sentence: lazaret.Sentence{Because: "the refunds topic was missing", Changed: "created it", Expect: "the row is published"},
	})
	if err == nil {
		fmt.Fprintln(out, "cases resolved:", plan.Progress.Outcomes[lazaret.OutcomeResolved])
	}
	return err
}
