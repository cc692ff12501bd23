package testsuite_test

import (
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/testsuite"
	"github.com/lazaret-dlq/lazaret/testsuite/wait"
)

func (s *shop) glance(t *testing.T, id string) lazaret.CaseDetail {
	t.Helper()
	detail, err := s.Alice.Case(t.Context(), id, false)
	require.NoError(t, err)
	return detail
}

func (s *shop) awaitErased(t *testing.T, id string, extent lazaret.Erasure) lazaret.CaseDetail {
	t.Helper()
	wait.Equal(t, extent, func() lazaret.Erasure { return s.glance(t, id).Erased })
	return s.glance(t, id)
}

func erasure(filter lazaret.Filter) lazaret.Proposal {
	return lazaret.Proposal{Select: filter, Route: lazaret.Discard, Erase: true}
}

func TestRetentionErasesOnlyTheMessagesOfClosedCasesThatAreNotHeld(t *testing.T) {
	t.Parallel()
	s, ctx := openShop(t, func(s *config.Source) { s.Retention.Message = lazaret.Duration(time.Millisecond) }), t.Context()
	open, held, done := s.open(t, "open"), s.open(t, "held"), s.open(t, "done")
	hold := lazaret.HoldRequest{Cases: []string{held}, Because: "a dispute"}
	accepted(t)(s.Alice.Hold(ctx, hold))
	s.Recover(t, of(lazaret.Replay, held))
	s.Recover(t, of(lazaret.Replay, done))

	erased := s.awaitErased(t, done, lazaret.ErasedMessage)
	require.Nil(t, erased.Evidence)
	require.Equal(t, "done", erased.BusinessKey)
	require.NotEmpty(t, s.caseOf(t, open).Evidence.Message.Body)
	require.NotEmpty(t, s.caseOf(t, held).Evidence.Message.Body)
	refused(t, lazaret.ErrNotFound, "has been erased")(s.Alice.Case(ctx, done, true))
	require.Contains(t, s.trail(t, done), "done was applied 1 times", "the verdict's evidence stays")
	require.Contains(t, s.trail(t, done), "erased the message and its headers, as the retention of 1ms had passed")
	export, err := s.Alice.Export(ctx, lazaret.Filter{Cases: []string{done}}, lazaret.Page{})
	require.NoError(t, err)
	require.Contains(t, string(export.Items[0]), `"erased":"message"`)
	matches, err := s.Alice.Cases(ctx, lazaret.Filter{Where: ".version == 1"}, lazaret.Page{})
	require.NoError(t, err)
	require.Len(t, matches.Items, 2)

	hold.Lift = true
	refused(t, lazaret.ErrForbidden, "lift a legal hold")(s.Alice.Hold(ctx, hold))
	accepted(t)(s.Admin.Hold(ctx, hold))
	s.awaitErased(t, held, lazaret.ErasedMessage)
	require.Contains(t, s.trail(t, held), "alice put the case under legal hold [a dispute]")

	late := letter("done")
	late.Message = s.sent()[1].Message
	again := s.caseOf(t, s.Report(t, orders, late)[0])
	require.Equal(t, done, again.LinkedTo, "the replay of an erased case opens a new one")
	require.Equal(t, 1, again.Replays)
	require.Equal(t, late.Message.Body, again.Evidence.Message.Body)
}

func TestAnApprovedErasureDiscardsAndDestroysAllOfABusinessKey(t *testing.T) {
	t.Parallel()
	s, ctx := openShop(t), t.Context()
	about := func(id string) lazaret.DeadLetter {
		l := letter("lovelace")
		l.Message.ID, l.Failure.Description = id, "no address for lovelace"
		return l
	}
	ids := s.Report(t, orders, about("lovelace-1"), about("lovelace-2"), about("held"))
	closed, open, held, other := ids[0], ids[1], ids[2], s.open(t, "other")
	accepted(t)(s.Alice.Decide(ctx, lazaret.DecisionRequest{Kind: lazaret.AddNote, Target: closed, Statement: lazaret.Statement{Text: "rang lovelace"}}))
	s.Recover(t, of(lazaret.Replay, closed))
	accepted(t)(s.Alice.Hold(ctx, lazaret.HoldRequest{Cases: []string{held}, Because: "a dispute"}))
	refused(t, lazaret.ErrInvalid, "no other filter")(s.Alice.Propose(ctx, testsuite.Argued(erasure(lazaret.Filter{Source: orders}))))

	plan := s.Propose(t, erasure(lazaret.Filter{BusinessKey: "lovelace"}))
	require.Equal(t, []string{closed, open}, plan.Erases)
	require.Equal(t, []lazaret.LeftOut{{Why: "under legal hold", Cases: 1, Example: held}}, plan.Outlook.LeftOut)
	refused(t, lazaret.ErrForbidden, "cannot also approve")(s.Alice.Approve(ctx, plan))

	// An erasure of a closed case alone, approved later, shows that the first has had its chance.
	s.Recover(t, of(lazaret.Replay, other))
	s.Recover(t, erasure(lazaret.Filter{Cases: []string{other}}))
	s.awaitErased(t, other, lazaret.ErasedAll)
	require.Empty(t, s.glance(t, closed).Erased, "nothing is erased before its approval")

	accepted(t)(s.Bob.Approve(ctx, plan))
	require.Equal(t, lazaret.Discarded, s.awaitErased(t, open, lazaret.ErasedAll).State)
	require.Equal(t, lazaret.Resolved, s.awaitErased(t, closed, lazaret.ErasedAll).State)
	s.AwaitCases(t, lazaret.Filter{Search: "lovelace"}, 1)
	require.NotEmpty(t, s.caseOf(t, held).Evidence.Message.Body)
	for _, id := range []string{open, closed, plan.ID} {
		trail := s.trail(t, id)
		require.NotContains(t, trail, "lovelace")
		require.Contains(t, trail, "as an erasure was approved")
		require.Contains(t, trail, "bob approved plan "+plan.ID)
		accepted(t)(s.Alice.Account(ctx, id))
	}
	require.Contains(t, s.trail(t, closed), "alice added a note [(erased)]")
	console := s.reader(t, s.Alice.Token)
	require.Contains(t, console.get("/cases/"+closed).text, lazaret.ErasedAll.Words())
	require.Contains(t, console.get("/plans/"+plan.ID).text, "and erase 2 cases")
}

func TestAnErasureTakesThePersonOutOfWhatWasWrittenOnGroupsAndPlans(t *testing.T) {
	t.Parallel()
	s, ctx := openShop(t), t.Context()
	id := s.open(t, "customer-17")
	group, proposal := s.caseOf(t, id).Group, of(lazaret.Replay, id)
	accepted(t)(s.Alice.Decide(ctx, lazaret.DecisionRequest{Kind: lazaret.AddNote, Target: group, Statement: lazaret.Statement{Text: "rang customer-17, not customer-170"}}))
	proposal.Evidence = "a mail from customer-17."
	earlier := s.Propose(t, proposal)
	accepted(t)(s.Bob.Reject(ctx, earlier.ID, "customer-17 has moved"))

	proposal = testsuite.Argued(erasure(lazaret.Filter{BusinessKey: "customer-17"}))
	proposal.Sentence.Because = "customer-17 asked"
	refused(t, lazaret.ErrInvalid, "leave the business key out")(s.Alice.Propose(ctx, proposal))
	s.Recover(t, erasure(proposal.Select))
	s.awaitErased(t, id, lazaret.ErasedAll)

	detail, err := s.Alice.Group(ctx, group)
	require.NoError(t, err)
	require.Equal(t, "rang (erased), not customer-170", detail.Notes[0].Text)
	require.Equal(t, "a mail from (erased).", s.planOf(t, earlier.ID).Evidence)
	require.Regexp(t, `(?s)a mail from \(erased\).*\(erased\) has moved`, s.trail(t, earlier.ID))
}

func TestAnErasureThatOutlastsItsPlanCanBeWithdrawn(t *testing.T) {
	t.Parallel()
	s, ctx := openShop(t), t.Context()
	spared, other := s.open(t, "spared"), s.open(t, "other")
	s.Recover(t, of(lazaret.Replay, spared, other))
	rejected := s.Propose(t, erasure(lazaret.Filter{Cases: []string{spared}}))
	accepted(t)(s.Bob.Reject(ctx, rejected.ID, ""))
	require.Empty(t, s.planOf(t, rejected.ID).YetToErase)

	plan, hold := s.Propose(t, erasure(lazaret.Filter{Cases: []string{spared}})), lazaret.HoldRequest{Cases: []string{spared}, Because: "a dispute"}
	accepted(t)(s.Alice.Hold(ctx, hold))
	accepted(t)(s.Bob.Approve(ctx, plan))
	require.Equal(t, []string{spared}, s.AwaitEnd(t, plan.ID).YetToErase)
	console := s.reader(t, s.Alice.Token)
	require.Contains(t, console.get("/plans/"+plan.ID).text, "Withdraw the erasure")
	require.Contains(t, console.post("/decisions", url.Values{"kind": {"cancel"}, "target": {plan.ID}}).text, "alice withdrew 1 waiting erasure")
	refused(t, lazaret.ErrConflict, "cannot be cancelled")(s.Alice.Cancel(ctx, plan.ID, ""))

	hold.Lift = true
	accepted(t)(s.Admin.Hold(ctx, hold))
	s.Recover(t, erasure(lazaret.Filter{Cases: []string{other}}))
	s.awaitErased(t, other, lazaret.ErasedAll)
	require.Empty(t, s.glance(t, spared).Erased)
	require.Contains(t, s.trail(t, spared), "alice withdrew the erasure of "+spared)
}
