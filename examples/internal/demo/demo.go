// Package demo is what the small examples share: a temporary folder, an engine, and two operators.
package demo

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/embedded"
	"github.com/lazaret-dlq/lazaret/signals"
	"github.com/lazaret-dlq/lazaret/worker"
)

// Main runs an example in a temporary folder.
func Main(run func(ctx context.Context, dir string, out io.Writer) error) {
	dir, err := os.MkdirTemp("", "lazaret-example")
	if err == nil {
		err = run(context.Background(), dir, os.Stdout)
		_ = os.RemoveAll(dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// Engine is an embedded engine with its operators.
type Engine struct {
	*embedded.Node
	alice, bob worker.Session
}

// Start runs an engine with one source.
func Start(ctx context.Context, dir string, source config.Source) (*Engine, error) {
	node, err := embedded.Start(ctx, embedded.Options{Options: worker.Options{
		DataDir: dir, Config: config.Config{Sources: []config.Source{source}}, Logger: slog.New(slog.DiscardHandler),
	}})
	if err != nil {
		return nil, err
	}
	e := &Engine{Node: node}
	if e.alice, err = e.hire(ctx, "alice"); err == nil {
		e.bob, err = e.hire(ctx, "bob")
	}
	if err != nil {
		_ = node.Close()
		return nil, err
	}
	return e, nil
}

func (e *Engine) hire(ctx context.Context, name string) (session worker.Session, _ error) {
	admin, err := e.AdminToken()
	if err != nil {
		return session, err
	}
	token, err := e.As(admin).CreateToken(ctx, lazaret.TokenRequest{Person: name, Role: lazaret.RoleOperator})
	return e.As(token.Secret), err
}

// Recover has Alice propose and Bob approve, and returns the plan once it has ended.
func (e *Engine) Recover(ctx context.Context, proposal lazaret.Proposal) (lazaret.Plan, error) {
	plan, err := e.alice.Propose(ctx, proposal)
	if err == nil {
		_, err = signals.NewSender(e.bob).Approve(ctx, plan.Plan)
	}
	for err == nil && plan.State.Live() {
		time.Sleep(10 * time.Millisecond)
		plan, err = e.bob.Plan(ctx, plan.ID)
	}
	return plan.Plan, err
}
