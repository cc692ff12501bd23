package testsuite_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
)

func (s *shop) receipt(t *testing.T, l lazaret.DeadLetter) lazaret.Receipt {
	t.Helper()
	receipts, err := s.Starter().Report(t.Context(), orders, l)
	require.NoError(t, err)
	return receipts[0]
}

func TestIdentity(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	row := func(name string, test func(t *testing.T, l lazaret.DeadLetter)) {
		t.Run(name, func(t *testing.T) { test(t, letter(name)) })
	}

	row("the same delivery again is nothing new, even after the case has closed", func(t *testing.T, l lazaret.DeadLetter) {
		l.Origin.DeliveryID = "2/941"
		first := s.receipt(t, l)
		require.Equal(t, lazaret.Receipt{CaseID: first.CaseID, Result: lazaret.Duplicate}, s.receipt(t, l))
		s.Recover(t, of(lazaret.Replay, first.CaseID))
		require.Equal(t, lazaret.Duplicate, s.receipt(t, l).Result)
		c := s.caseOf(t, first.CaseID)
		require.Equal(t, []any{lazaret.Resolved, 1}, []any{c.State, c.Occurrences})
	})
	row("an equal delivery id with another body is a new case", func(t *testing.T, l lazaret.DeadLetter) {
		l.Origin.DeliveryID = "2/941"
		s.receipt(t, l)
		l.Message.Body = []byte("the topic was made again")
		require.Equal(t, lazaret.Opened, s.receipt(t, l).Result)
	})
	row("every match needs the same origin and consumer", func(t *testing.T, l lazaret.DeadLetter) {
		l.Origin.DeliveryID = "2/941"
		s.receipt(t, l)
		elsewhere, another := l, l
		elsewhere.Origin.Address, another.Failure.Consumer = "orders.v2", "billing"
		for _, other := range []lazaret.DeadLetter{elsewhere, another} {
			receipt := s.receipt(t, other)
			require.Equal(t, lazaret.Opened, receipt.Result)
			require.Empty(t, s.caseOf(t, receipt.CaseID).LinkedTo)
		}
	})
	row("our replay dead-lettered again is the same case, back in investigating", func(t *testing.T, l lazaret.DeadLetter) {
		id := s.receipt(t, l).CaseID
		s.breaks(s.caseOf(t, id).BusinessKey, true)
		require.Equal(t, lazaret.Tally{lazaret.OutcomeFailedAgain: 1}, s.Recover(t, of(lazaret.Replay, id)).Progress.Outcomes)
		c := s.AwaitState(t, id, lazaret.Investigating)
		require.Equal(t, []any{1, 2, 1, "still broken"}, []any{c.Generation, c.Occurrences, c.Replays, c.Reason})
		s.AwaitCases(t, lazaret.Filter{MessageID: l.Message.ID}, 1)
		s.awaitTrail(t, id, "the replay was dead-lettered again")
	})
	row("our replay reopens a case that had closed", func(t *testing.T, l lazaret.DeadLetter) {
		id := s.receipt(t, l).CaseID
		plan := s.Recover(t, of(lazaret.Replay, id))
		l.Message = s.sent()[len(s.sent())-1].Message
		require.Equal(t, lazaret.Receipt{CaseID: id, Result: lazaret.Reopened}, s.receipt(t, l))
		require.Equal(t, "case/"+id+"/2", s.AwaitState(t, id, lazaret.Investigating).WorkflowID)
		require.Equal(t, lazaret.Tally{lazaret.OutcomeFailedAgain: 1}, s.planOf(t, plan.ID).Progress.Outcomes)

		key := s.caseOf(t, id).BusinessKey
		s.with(func() { s.applied[key] = 0 })
		s.Recover(t, of(lazaret.Replay, id))
		require.Equal(t, 2, s.AwaitState(t, id, lazaret.Resolved).Attempts)
		require.Regexp(t, `(?s)attempt 1.*closed: resolved.*generation 2.*attempt 2.*closed: resolved`, s.trail(t, id))
	})
	row("our stamp on another body is not our replay", func(t *testing.T, l lazaret.DeadLetter) {
		id := s.receipt(t, l).CaseID
		s.Recover(t, of(lazaret.Replay, id))
		l.Message = s.sent()[len(s.sent())-1].Message
		l.Message.Body = []byte(`{"order":"a message further down the line"}`)
		require.Equal(t, lazaret.Opened, s.receipt(t, l).Result)
		require.Equal(t, lazaret.Resolved, s.caseOf(t, id).State)
	})
	row("another consumer that fails on our replay gets a case of its own", func(t *testing.T, l lazaret.DeadLetter) {
		id := s.receipt(t, l).CaseID
		s.Recover(t, of(lazaret.Replay, id))
		l.Message, l.Failure.Consumer = s.sent()[len(s.sent())-1].Message, "billing"
		other := s.caseOf(t, s.receipt(t, l).CaseID)
		require.Equal(t, []any{id, 1}, []any{other.LinkedTo, other.Replays}, "a fan-out cannot go round for ever")
		require.Equal(t, lazaret.Resolved, s.caseOf(t, id).State)
	})
	row("an occurrence with an uncertain effect puts its case and its group in doubt", func(t *testing.T, l lazaret.DeadLetter) {
		l.Failure = lazaret.Failure{Reason: "connection refused"}
		later := l
		later.Message.ID = "a later case of the group"
		id := s.Report(t, orders, l, later)[0]
		l.Failure.Reason = "payment outcome unknown"
		require.Equal(t, lazaret.Occurrence, s.receipt(t, l).Result)
		s.script(s.caseOf(t, id).BusinessKey, script{before: lazaret.Inconsistent})
		s.Recover(t, of(lazaret.Replay, id))
		c := s.AwaitState(t, id, lazaret.Investigating)
		require.Equal(t, lazaret.ClassUncertainEffect, c.Class)
		group, err := s.Bob.Group(t.Context(), c.Group)
		require.NoError(t, err)
		require.Equal(t, lazaret.ClassUncertainEffect, group.Class)
	})
	row("a replay that lost its stamp still returns to its case", func(t *testing.T, l lazaret.DeadLetter) {
		id := s.receipt(t, l).CaseID
		key := s.caseOf(t, id).BusinessKey
		s.with(func() { s.lost[key] = true })
		plan := s.Approved(t, of(lazaret.Replay, id))
		s.AwaitState(t, id, lazaret.Reprocessing)
		require.Equal(t, lazaret.Receipt{CaseID: id, Result: lazaret.Returned}, s.receipt(t, l))
		require.Equal(t, lazaret.Tally{lazaret.OutcomeFailedAgain: 1}, s.AwaitEnd(t, plan.ID).Progress.Outcomes)
	})
	row("the same id and body as an open case is an occurrence: a row, not a signal", func(t *testing.T, l lazaret.DeadLetter) {
		id := s.receipt(t, l).CaseID
		before := s.trail(t, id)
		l.Message.Body = slices.Concat([]byte("\r\n"), l.Message.Body)
		require.Equal(t, lazaret.Receipt{CaseID: id, Result: lazaret.Occurrence}, s.receipt(t, l))
		require.Equal(t, before, s.trail(t, id))
		require.Len(t, s.caseOf(t, id).Arrivals, 2)
		require.NotContains(t, s.rawHistory(t, s.caseOf(t, id).WorkflowID), "WORKFLOW_EXECUTION_SIGNALED")
	})
	row("the same id and body as a closed case is a new, linked case", func(t *testing.T, l lazaret.DeadLetter) {
		id := s.receipt(t, l).CaseID
		s.Recover(t, of(lazaret.Discard, id))
		require.Equal(t, id, s.caseOf(t, s.receipt(t, l).CaseID).LinkedTo)
	})
	row("the same id with another body is a separate, linked case", func(t *testing.T, l lazaret.DeadLetter) {
		id := s.receipt(t, l).CaseID
		l.Message.Body = []byte(`{"order":"other"}`)
		require.Equal(t, id, s.caseOf(t, s.receipt(t, l).CaseID).LinkedTo)
	})
	row("an equal id and body from another CloudEvents source is a separate case", func(t *testing.T, l lazaret.DeadLetter) {
		for _, producer := range []string{"/shop", "/warehouse"} {
			l.Message.IDScope = producer
			require.Equal(t, lazaret.Opened, s.receipt(t, l).Result)
		}
	})
	row("equal bodies with no id are separate cases", func(t *testing.T, l lazaret.DeadLetter) {
		l.Message.ID = ""
		first, second := s.receipt(t, l), s.receipt(t, l)
		require.NotEqual(t, first.CaseID, second.CaseID)
		c := s.caseOf(t, second.CaseID)
		require.Empty(t, c.LinkedTo+c.PossibleDuplicateOf)
	})
	row("a redelivery with no ids is flagged, and goes after its twin", func(t *testing.T, l lazaret.DeadLetter) {
		l.Message.ID = ""
		first := s.receipt(t, l).CaseID
		l.Origin.Redelivered = true
		second := s.caseOf(t, s.receipt(t, l).CaseID)
		require.Equal(t, first, second.PossibleDuplicateOf)
		plan := s.Recover(t, of(lazaret.Replay, first, second.ID))
		require.Equal(t, lazaret.Tally{lazaret.OutcomeResolved: 1, lazaret.OutcomeAlreadyDone: 1}, plan.Progress.Outcomes)
		require.Equal(t, 1, s.sentFor(second.BusinessKey))
	})
	row("a redelivery with an application id is an occurrence", func(t *testing.T, l lazaret.DeadLetter) {
		s.receipt(t, l)
		l.Origin.Redelivered = true
		require.Equal(t, lazaret.Occurrence, s.receipt(t, l).Result)
	})
}

func TestACaseDoesNotCloseOverAnArrivalThatItHasNotSeen(t *testing.T) {
	t.Parallel()
	var (
		s     *shop
		asked atomic.Int32
		ready = make(chan struct{})
	)
	s = openShop(t, func(source *config.Source) {
		source.Verify.Func = func(ctx context.Context, _ lazaret.Call) (_ lazaret.Answer, err error) {
			if <-ready; asked.Add(1) == 1 {
				_, err = s.Starter().Report(ctx, orders, letter("o1"))
			}
			return lazaret.Answer{Verdict: lazaret.Confirmed}, err
		}
	})
	close(ready)
	id := s.open(t, "o1")
	s.Recover(t, of(lazaret.Replay, id))
	require.Equal(t, 2, s.AwaitState(t, id, lazaret.Resolved).Occurrences)
	require.EqualValues(t, 2, asked.Load(), "the first answer was older than the arrival")
}
