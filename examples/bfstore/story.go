package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/present"
	"github.com/lazaret-dlq/lazaret/signals"
	"github.com/lazaret-dlq/lazaret/worker"
)

// story plays two operators. It prints only what it reads back from Lazaret and from the shop's
// database. After its first error it does nothing more.
type story struct {
	ctx        context.Context //nolint:containedctx // A story is one request.
	out        io.Writer
	shop       *shop
	bus        bus
	alice, bob worker.Session
	// tokens are theirs, in that order.
	tokens []string
	sent   int
	err    error
}

func tell(ctx context.Context, out io.Writer, shop *shop, bus bus, engine *worker.Engine) *story {
	s := &story{ctx: ctx, out: out, shop: shop, bus: bus}
	s.alice, s.bob = s.hire(engine, "alice"), s.hire(engine, "bob")

	s.say("1. A consumer cannot decode a message: replay it")
	order := s.die("notifications", "event-44", "OrderConfirmed", `{"order_id":"order-5001","delivery_address":{"street":"1 Quay St","city":"Trieste"}}`)
	shop.notifier.Store(new("1.8.0"))
	s.say("   notifications %s is deployed", *shop.notifier.Load())
	plan := s.propose(order, lazaret.Replay, lazaret.Sentence{Because: "1.7.2 cannot read the new address", Changed: "deployed 1.8.0", Expect: "one notification job"}, "")
	if _, err := signals.NewSender(s.alice).Approve(ctx, plan); errors.Is(err, lazaret.ErrForbidden) {
		first, _, _ := strings.Cut(err.Error(), ". ")
		s.say("   refused: %s", first)
	}
	s.approve(plan, order)
	s.say("   notification jobs for order-5001: %d", s.count("notification_jobs"))

	s.say("2. A payment's outcome is uncertain: reconcile it")
	payment := s.die("payments", "event-45", "PaymentRequested", `{"order_id":"order-5002","cents":4990}`)
	s.approve(s.propose(payment, lazaret.Reconcile, lazaret.Sentence{Because: "the provider's answer was lost", Changed: "we ask the provider", Expect: "one charge, recorded"}, ""), payment)
	s.say("   charges at the provider: %d; payments recorded: %d", s.count("provider_charges"), s.count("payments"))

	s.say("3. A reservation is half done: compensate it")
	reservation := s.die("reservations", "event-46", "ReserveStock", `{"order_id":"order-5003","items":["lamp","desk"]}`)
	held := s.count("reservations")
	s.approve(s.propose(reservation, lazaret.Compensate, lazaret.Sentence{Because: "the desk is sold out", Changed: "the order is cancelled", Expect: "nothing reserved"}, ""), reservation)
	s.say("   items reserved: %d before, %d after", held, s.count("reservations"))

	s.say("4. An event is obsolete: discard it, with evidence")
	s.check(bus.send(ctx, "addresses", "event-48", "AddressChanged", `{"order_id":"order-5004","version":2,"city":"Venice"}`))
	address := s.die("addresses", "event-47", "AddressChanged", `{"order_id":"order-5004","version":1,"city":"Genoa"}`)
	s.approve(s.propose(address, lazaret.Discard, lazaret.Sentence{Because: "a newer address is in place"}, "event-48 carried version 2"), address)

	trail, err := s.bob.Audit(ctx, order.ID)
	if s.check(err) {
		s.say("\nThe audit trail of %s, read from Temporal's workflow history:", order.MessageID)
		present.Audit(out, trail)
	}
	return s
}

func (s *story) check(err error) bool {
	if s.err == nil {
		s.err = err
	}
	return s.err == nil
}

func (s *story) say(format string, args ...any) {
	if s.err == nil {
		fmt.Fprintf(s.out, format+"\n", args...)
	}
}

func (s *story) until(done func() (bool, error)) {
	for s.err == nil {
		if ok, err := done(); !s.check(err) || ok {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (s *story) hire(engine *worker.Engine, name string) worker.Session {
	admin, err := engine.AdminToken()
	s.check(err)
	token, err := engine.As(admin).CreateToken(s.ctx, lazaret.TokenRequest{Person: name, Role: lazaret.RoleOperator})
	s.check(err)
	s.tokens = append(s.tokens, token.Secret)
	return engine.As(token.Secret)
}

// die sends a message that its consumer will fail on, and waits for its case.
func (s *story) die(queue, id, subject, body string) (c lazaret.Case) {
	s.check(s.bus.send(s.ctx, queue, id, subject, body))
	s.until(func() (bool, error) {
		page, err := s.alice.Cases(s.ctx, lazaret.Filter{MessageID: id, State: lazaret.Investigating}, lazaret.Page{})
		if len(page.Items) > 0 {
			c = page.Items[0]
		}
		return c.ID != "", err
	})
	s.say("   %s %s (%s) dies in %s %s: %s", c.Type, c.MessageID, c.BusinessKey, c.Consumer, c.ConsumerVersion, c.Reason)
	s.say("   case %s is %s, classed %s", c.ID, c.State, c.Class)
	return c
}

func (s *story) propose(c lazaret.Case, route lazaret.Route, sentence lazaret.Sentence, evidence string) lazaret.Plan {
	plan, err := s.alice.Propose(s.ctx, lazaret.Proposal{Select: lazaret.Filter{Cases: []string{c.ID}}, Route: route, Sentence: sentence, Evidence: evidence})
	s.check(err)
	return plan.Plan
}

func (s *story) approve(plan lazaret.Plan, c lazaret.Case) {
	decision, err := signals.NewSender(s.bob).Approve(s.ctx, plan)
	s.check(err)
	s.until(func() (bool, error) {
		now, err := s.bob.Plan(s.ctx, plan.ID)
		return !now.State.Live(), err
	})
	after, err := s.bob.Case(s.ctx, c.ID, false)
	s.check(err)
	s.say("   %s proposes to %s, %s approves; the verifier says %s, and the case is %s", plan.Proposer, plan.Route, decision.Person, after.Verdict, after.State)
}

func (s *story) count(table string) int {
	rows, err := s.shop.number(s.ctx, "SELECT count(*) FROM "+table)
	s.check(err)
	return rows
}
