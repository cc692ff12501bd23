package testsuite_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
)

// at returns the dead letter at an offset of one key.
func at(key string, offset int64) lazaret.DeadLetter {
	l := letter(fmt.Sprint(key, offset))
	l.Message.OrderingKey, l.Origin.Sequence = key, &offset
	return l
}

func TestWhenOneCaseOfAKeyFailsTheNextWaits(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	ids := s.Report(t, orders, at("k", 42), at("k", 40), at("k", 41))
	s.breaks("k41", true)
	proposal := everything(lazaret.Replay)
	proposal.Canary = new(0)
	plan := s.Recover(t, proposal)
	require.Equal(t, []string{"k40", "k41"}, s.sentOrders())
	require.Equal(t, lazaret.Tally{lazaret.OutcomeResolved: 1, lazaret.OutcomeFailedAgain: 1, lazaret.OutcomeHeld: 1}, plan.Progress.Outcomes)

	// 41 is now outside the plan: it is reported, and holds 42.
	plan = s.Recover(t, of(lazaret.Replay, ids[0]))
	require.Contains(t, plan.Outlook.Hazards[0].Text, ids[2])
	require.Equal(t, lazaret.Tally{lazaret.OutcomeHeld: 1}, plan.Progress.Outcomes)
	require.Len(t, s.sent(), 2)
	s.awaitTrail(t, ids[0], "[the older case is "+ids[2]+"]")

	overtake := of(lazaret.Replay, ids[0])
	overtake.Waivers.Order = true
	require.Equal(t, lazaret.Tally{lazaret.OutcomeResolved: 1}, s.Recover(t, overtake).Progress.Outcomes)
}

func TestAKeyFromTheBodyOrdersByTimeAcrossPartitions(t *testing.T) {
	t.Parallel()
	s := openShop(t, func(s *config.Source) { s.OrderingKey = ".customer" })
	var all []lazaret.DeadLetter
	for i, minute := range []int{3, 1, 2} {
		l := letter(fmt.Sprint("m", minute))
		l.Message.Body = fmt.Appendf(nil, `{"order": "m%d", "customer": 7}`, minute)
		l.Origin.Partition, l.Origin.Sequence = new(int32(i)), new(int64(i))
		l.Failure.FirstFailedAt = time.Date(2026, 1, 1, 0, minute, 0, 0, time.UTC)
		all = append(all, l)
	}
	ids := s.Report(t, orders, all...)
	require.Equal(t, lazaret.Tally{lazaret.OutcomeHeld: 1}, s.Recover(t, of(lazaret.Replay, ids[2])).Progress.Outcomes)
	s.Recover(t, everything(lazaret.Replay))
	require.Equal(t, []string{"m1", "m2", "m3"}, s.sentOrders())
}

func TestWithNoVerifierCasesOfAKeyAreAQuietPeriodApart(t *testing.T) {
	t.Parallel()
	s := openShop(t, withoutVerifier)
	s.Report(t, orders, at("k", 2), at("k", 1))
	require.Equal(t, lazaret.Tally{lazaret.OutcomeUnverified: 2}, s.Recover(t, everything(lazaret.Replay)).Progress.Outcomes)
	require.Equal(t, []string{"k1", "k2"}, s.sentOrders())
	require.GreaterOrEqual(t, s.sent()[1].at.Sub(s.sent()[0].at), 300*time.Millisecond)
}

// For random keys, arrival orders, failures and cases left outside, each key's messages go in
// order, and end at the first that fails or is missing. The dry run foretells those held from outside.
func TestOrderHoldsForAnyIncident(t *testing.T) {
	t.Parallel()
	const keys, depth = 12, 5
	random := rand.New(rand.NewPCG(2027, 1))
	s := openShop(t)
	var (
		all             []lazaret.DeadLetter
		inPlan          []string
		want            = map[string][]string{}
		behindOutsiders int
	)
	for k := range keys {
		key, open, outsider := string(rune('a'+k)), true, false
		for offset := range int64(depth) {
			order := fmt.Sprint(key, offset)
			all = append(all, at(key, offset))
			if random.IntN(8) == 0 {
				open, outsider = false, true
				continue
			}
			if inPlan = append(inPlan, "event-"+order); outsider {
				behindOutsiders++
			}
			if open {
				want[key] = append(want[key], order)
			}
			if random.IntN(8) == 0 {
				s.breaks(order, true)
				open = false
			}
		}
	}
	random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	s.Report(t, orders, all...)

	proposal := of(lazaret.Replay, inPlan...)
	proposal.Rate, proposal.Canary, proposal.MaxFailures = new(1000.0), new(0), new(100)
	plan := s.Recover(t, proposal)
	got := map[string][]string{}
	for _, order := range s.sentOrders() {
		got[order[:1]] = append(got[order[:1]], order)
	}
	require.Equal(t, want, got)
	require.Equal(t, len(inPlan)-len(s.sent()), plan.Progress.Outcomes[lazaret.OutcomeHeld])
	require.True(t, slices.ContainsFunc(plan.Outlook.Hazards, func(h lazaret.Hazard) bool {
		return h.Kind == lazaret.HazardOrder && strings.Contains(h.Text, fmt.Sprintf("outside this plan for %d cases", behindOutsiders))
	}), "%v", plan.Outlook.Hazards)
}

func TestOffsetsOfTwoDeadLetterPartitionsAreNotCompared(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	earlier, later := at("k", 900), at("k", 7)
	earlier.Origin.Stream, earlier.Origin.EnqueuedAt = "orders.dlt/0", time.Now().Add(-time.Hour)
	later.Origin.Stream, later.Origin.EnqueuedAt = "orders.dlt/1", time.Now()
	s.Recover(t, of(lazaret.Replay, s.Report(t, orders, later, earlier)...))
	require.Equal(t, []string{"k900", "k7"}, s.sentOrders())
}
