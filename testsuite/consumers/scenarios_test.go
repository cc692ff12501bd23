package consumers_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/consumer"
	"github.com/lazaret-dlq/lazaret/testsuite/wait"
)

func TestScenariosOnServiceBus(t *testing.T) { testScenarios(t, onServiceBus) }

// testScenarios injects five faults into a service with an inbox, with Lazaret running.
func testScenarios(t *testing.T, fresh newFixture) {
	scenarios := map[string]func(*testing.T, *service){
		"contract": unsupportedContract, "outage": outageThatHeals, "bug": bugInEveryMessage, "overrun": outOfTime, "old-event": oldEventAfterNewer,
	}
	for name, service := range startServices(t, fresh, scenarios) {
		t.Run(name, func(t *testing.T) { scenarios[name](t, service) })
	}
}

func unsupportedContract(t *testing.T, s *service) {
	s.breakWith("bad", failWith(consumer.Permanent(consumer.ReasonUnsupportedContract, errors.New("order.confirmed.v2"))))
	s.failThree(t, 1, consumer.ReasonUnsupportedContract, lazaret.ClassDeterministic)
	s.fixAndReplay(t)
}

func outageThatHeals(t *testing.T, s *service) {
	s.breakWith("bad", failWith(consumer.Transient(errAway)))
	s.failThree(t, 3, consumer.ReasonTransient, lazaret.ClassTransient)

	// An outage that ends within the retries opens no case.
	s.breakWith("brief", func(_ context.Context, message consumer.Message) error {
		if message.History.Attempts < 2 {
			return consumer.Transient(errAway)
		}
		return nil
	})
	s.publish("brief")
	s.awaitEffects(t, "brief", 1)
	require.Len(t, s.consumer.callsOf("brief"), 3)
	s.AwaitCases(t, s.all, 3)
	s.fixAndReplay(t)
}

func outOfTime(t *testing.T, s *service) {
	s.breakWith("bad", overrun)
	s.failThree(t, 2, consumer.ReasonTimeout, lazaret.ClassTransient)
	s.fixAndReplay(t)
}

func bugInEveryMessage(t *testing.T, s *service) {
	const flood = 40
	bug := func(context.Context, consumer.Message) error { panic("assignment to entry in nil map") }
	s.breakWith("bad", bug)
	s.failThree(t, 2, consumer.ReasonPanic, lazaret.ClassConsumerDefect)

	s.breakWith("", bug)
	for i := range flood {
		s.publish(fmt.Sprint("flood-", i))
	}
	s.consumer.awaitPaused(t, true)
	s.consumer.await(t, "flood", len(s.consumer.callsOf("flood"))+10)
	s.fix()
	s.consumer.awaitPaused(t, false)
	wait.Equal(t, flood+3, func() int { return s.effects(t, "flood") + len(s.cases(t)) })
	require.Less(t, len(s.cases(t)), pauseAfter)
	s.fixAndReplay(t)
}

func oldEventAfterNewer(t *testing.T, s *service) {
	s.breakWith("v2", failWith(errMalformed))
	s.send("v2", `{"order":"order-1","version":2}`)
	s.AwaitCases(t, s.all, 1)
	s.send("v3", `{"order":"order-1","version":3}`)
	s.awaitEffects(t, "v3", 1)
	s.fix()

	// The producer's own replay of an old event is caught by the inbox.
	s.send("v1", `{"order":"order-1","version":1}`)
	s.publish("healthy")
	s.awaitEffects(t, "healthy", 1)
	s.requireEvidence(t, s.AwaitCases(t, lazaret.Filter{Source: s.all.Source, MessageID: "v1"}, 1)[0], 1, consumer.ReasonStale, lazaret.ClassObsolete)

	// Lazaret's is caught by the verifier, before even the canary is sent.
	replay := s.Recover(t, lazaret.Proposal{Select: lazaret.Filter{Source: s.all.Source, MessageID: "v2"}, Route: lazaret.Replay, Canary: new(1)})
	require.Equal(t, lazaret.Tally{lazaret.OutcomeObsolete: 1}, replay.Progress.Outcomes)
	require.Zero(t, replay.Progress.Sent)
	s.AwaitCases(t, lazaret.Filter{Source: s.all.Source, Class: lazaret.ClassObsolete}, 2)

	discard := s.Recover(t, lazaret.Proposal{Select: s.all, Route: lazaret.Discard})
	require.Equal(t, lazaret.Tally{lazaret.OutcomeDiscarded: 2}, discard.Progress.Outcomes)
	require.Equal(t, []int{0, 0, 1}, []int{s.effects(t, "v1"), s.effects(t, "v2"), s.effects(t, "v3")})
}

// failThree sends three messages that fail among three that do not, and tries a replay too early.
func (s *service) failThree(t *testing.T, attempts int, reason string, class lazaret.Class) {
	t.Helper()
	for i := range 3 {
		s.publish(fmt.Sprint("bad-", i))
		s.publish(fmt.Sprint("healthy-", i))
	}
	s.awaitEffects(t, "healthy", 3)
	for _, c := range s.AwaitCases(t, s.all, 3) {
		s.requireEvidence(t, c, attempts, reason, class)
		require.Len(t, s.consumer.callsOf(c.MessageID), attempts)
	}

	early := s.Recover(t, lazaret.Proposal{Select: s.all, Route: lazaret.Replay, Canary: new(1)})
	require.Equal(t, lazaret.PlanStopped, early.State)
	require.Equal(t, 1, early.Progress.Sent)
	require.Equal(t, 1, early.Progress.Outcomes[lazaret.OutcomeFailedAgain])
	require.Len(t, s.consumer.callsOf("bad"), 4*attempts, "the canary alone runs again, with all its attempts")
	require.Zero(t, s.effects(t, "bad"))
}

func (s *service) requireEvidence(t *testing.T, c lazaret.Case, attempts int, reason string, class lazaret.Class) {
	t.Helper()
	detail, err := s.Alice.Case(t.Context(), c.ID, false)
	require.NoError(t, err)
	trace, _ := detail.Evidence.Message.Header("traceparent")
	require.Equal(t, []string{string(class), reason, "billing", "1.7.2", s.origin, traceparent},
		[]string{string(c.Class), c.Reason, c.Consumer, c.ConsumerVersion, c.Origin, trace.Value})
	require.Equal(t, attempts, detail.Evidence.Failure.Attempts)
	require.WithinRange(t, detail.Evidence.Failure.LastFailedAt, detail.Evidence.Failure.FirstFailedAt, time.Now())
	wait.Until(t, func() (lazaret.Status, error) { return s.Admin.Status(t.Context()) }, func(status lazaret.Status) bool {
		return slices.ContainsFunc(status.Alerts, func(alert lazaret.Alert) bool {
			return alert.Kind == lazaret.AlertNewGroup && alert.Source == c.Source && alert.Subject == c.Group
		})
	})
}

// fixAndReplay ends with one effect for each message, although one of them is then sent yet again.
func (s *service) fixAndReplay(t *testing.T) {
	t.Helper()
	s.fix()
	plan := s.Recover(t, lazaret.Proposal{Select: s.all, Route: lazaret.Replay, Canary: new(1)})
	require.Equal(t, lazaret.Tally{lazaret.OutcomeResolved: len(s.cases(t))}, plan.Progress.Outcomes)

	s.publish("bad-0")
	wait.Equal(t, 1, s.repeats.Load)
	s.consumer.stop()
	require.Zero(t, s.left())
	for id := range s.published {
		require.Equal(t, 1, s.count(t, `message = $1`, id), id)
	}
}
