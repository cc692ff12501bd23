package embedded_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"sync/atomic"
	"time"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/embedded"
	"github.com/lazaret-dlq/lazaret/signals"
	"github.com/lazaret-dlq/lazaret/worker"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

// A service runs the engine and Temporal in its own process, with a verifier and a hook in Go.
func Example() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "lazaret"))
	defer os.RemoveAll(dir)

	var shipped atomic.Bool
	node := must(embedded.Start(ctx, embedded.Options{Options: worker.Options{DataDir: dir, Config: config.Config{Sources: []config.Source{{
		Name: "shipping",
		Verify: &config.Verifier{Func: func(context.Context, lazaret.Call) (lazaret.Answer, error) {
			if shipped.Load() {
				return lazaret.Answer{Verdict: lazaret.Confirmed}, nil
			}
			return lazaret.Answer{Verdict: lazaret.Absent}, nil
		}},
		Hooks: config.Hooks{Reconcile: &config.Hook{Func: func(context.Context, lazaret.Call) (string, error) {
			shipped.Store(true)
			return "shipped", nil
		}}},
	}}}}}))
	defer node.Close()

	must(node.Starter().Report(ctx, "shipping", lazaret.DeadLetter{Message: lazaret.Message{ID: "event-44", Body: []byte(`{}`)}}))

	admin := node.As(must(node.AdminToken()))
	alice := node.As(must(admin.CreateToken(ctx, lazaret.TokenRequest{Person: "alice", Role: lazaret.RoleOperator})).Secret)
	bob := node.As(must(admin.CreateToken(ctx, lazaret.TokenRequest{Person: "bob", Role: lazaret.RoleOperator})).Secret)
	plan := must(alice.Propose(ctx, lazaret.Proposal{
		Select: lazaret.Filter{MessageID: "event-44"}, Route: lazaret.Reconcile,
		Sentence: lazaret.Sentence{Because: "the carrier was down", Changed: "it is back", Expect: "one shipment"},
	}))
	must(signals.NewSender(bob).Approve(ctx, plan.Plan))

	for must(bob.Plan(ctx, plan.ID)).State.Live() {
		time.Sleep(10 * time.Millisecond)
	}
	closed := must(bob.Case(ctx, "event-44", false))
	fmt.Println(closed.State, "by", closed.ClosedBy)
	// Output: resolved by verifier
}
