package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/client"
	"github.com/lazaret-dlq/lazaret/signals"
	"github.com/lazaret-dlq/lazaret/testsuite/binary"
	"github.com/lazaret-dlq/lazaret/testsuite/servicebus"
	"github.com/lazaret-dlq/lazaret/testsuite/wait"
)

var (
	seed      = flag.Uint64("faults.seed", 1, "chooses the order of the faults and their moments")
	messages  = flag.Int("faults.messages", 200, "how many messages die")
	kills     = flag.Int("faults.kills", 4, "how often the server is killed")
	outage    = flag.Duration("faults.outage", 0, "use the stock temporal from PATH, and cut it off for this long")
	smallDisk = flag.String("faults.disk", "", "an empty, small file system to keep the data on and fill up")
)

// harness is the built binary between a broker, a consumer that is not idempotent, and a verifier.
type harness struct {
	*site
	random                     *rand.Rand
	witness                    *witness
	namespace                  *servicebus.Server
	send                       func(...message)
	brokerCable, temporalCable *binary.Cable
	// unapproved are in a plan that nobody approves, and alreadyDone had their work done by other means.
	unapproved, alreadyDone map[string]bool
}

func newHarness(t *testing.T) *harness {
	t.Helper()
	h := &harness{
		random: rand.New(rand.NewPCG(*seed, 0)), witness: &witness{business: newBusiness(t), said: map[string]testimony{}},
		unapproved: map[string]bool{}, alreadyDone: map[string]bool{},
	}
	verifier := httptest.NewServer(h.witness)
	t.Cleanup(verifier.Close)
	namespace, bus := startServiceBus(t)
	require.NoError(t, namespace.CreateQueue("orders", servicebus.QueueOptions{}))
	receiver, err := bus.NewReceiverForQueue("orders", nil)
	require.NoError(t, err)
	consumeServiceBus(t, receiver, h.witness.business)
	h.namespace, h.send, h.brokerCable = namespace, sendServiceBus(t, bus, "orders"), binary.NewCable(t, namespace.Address())

	h.site = &site{t: t, Server: binary.New(t, program, fmt.Sprintf(
		"sources:\n  - name: orders\n    verify: {url: %q, timeout: %s, request_timeout: 1s}\n    servicebus: {connection_string: %q, queue: orders}\n",
		verifier.URL, verifierTimeout, strings.Replace(namespace.ConnectionString(), namespace.Address(), h.brokerCable.Address, 1)))}
	if *outage > 0 {
		h.temporalCable = binary.NewCable(t, binary.StartTemporal(t))
		h.Flags = []string{"--temporal", h.temporalCable.Address}
	}
	if *smallDisk != "" {
		h.moveDataToSmallDisk()
	}
	h.site = open(t, h.Server)
	return h
}

// The sleeps here shape the faults. No check depends on how long anything takes.
func TestThePromisesHoldUnderFaults(t *testing.T) {
	t.Parallel()
	h, all := newHarness(t), orders(*messages)
	// A kill during a plan costs Temporal's timeouts of about ten seconds, so most go to intake.
	late := (*kills + 9) / 10
	h.takeIn(all, h.schedule(*kills-late, h.troubles()))
	cases := h.checkEveryDeadLetterHasACase(all)
	plans := h.recoverAll(cases, h.schedule(late, slices.Concat(h.troubles(), h.verifierTroubles())))
	repeated := h.checkThePromises(len(all))
	t.Logf("seed %d: %d messages, %d kills, %d plans, %d replays, %d sent again after the verifier's full timeout",
		*seed, len(all), *kills, plans, len(h.witness.replays()), repeated)
}

func (h *harness) schedule(kills int, faults []fault) []fault {
	faults = append(faults, slices.Repeat([]fault{h.kill()}, kills)...)
	h.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return faults
}

func (h *harness) strike(f fault, meanwhile func()) {
	time.Sleep(time.Duration(h.random.Int64N(int64(30 * time.Millisecond))))
	h.t.Log(time.Now().Format(time.TimeOnly), f.name)
	end := f.begin()
	meanwhile()
	time.Sleep(f.lasts)
	end()
}

// takeIn has messages die before and during each fault, and waits after each until the broker is empty.
func (h *harness) takeIn(all []message, faults []fault) {
	for i, f := range faults {
		share := all[i*len(all)/len(faults) : (i+1)*len(all)/len(faults)]
		var sending sync.WaitGroup
		sending.Go(func() { h.send(share[:len(share)*3/4]...) })
		h.strike(f, func() {
			sending.Wait()
			h.send(share[len(share)*3/4:]...)
		})
		h.awaitEmptyBroker()
	}
}

func (h *harness) awaitEmptyBroker() {
	wait.Equal(h.t, 0, func() int { return h.namespace.Count("orders") + h.namespace.DeadLetterCount("orders") })
}

func (h *harness) proposeReplay(caseIDs []string) lazaret.Plan {
	plan, err := client.New(h.URL, h.alice.Token).Propose(h.t.Context(), lazaret.Proposal{
		Select: lazaret.Filter{Cases: caseIDs}, Route: lazaret.Replay, Rate: new(500.0),
		Sentence: lazaret.Sentence{Because: "the consumer had a bug", Changed: "it is fixed", Expect: "the work is done once"},
	})
	require.NoError(h.t, err)
	return plan.Plan
}

// recoverAll does what operators do: they approve a plan, and another for whatever it hands back.
func (h *harness) recoverAll(cases []lazaret.Case, faults []fault) (plans int) {
	var held []string
	h.witness.fix()
	for i, c := range cases {
		switch i % 10 {
		case 0:
			h.unapproved[c.MessageID], held = true, append(held, c.ID)
		case 1, 2:
			h.alreadyDone[c.MessageID] = true
			h.witness.with(func() { h.witness.applied[c.MessageID] = 1 })
		}
	}
	h.proposeReplay(held)
	toSend, struck := len(cases)-len(held)-len(h.alreadyDone), 0
	for ; ; plans++ {
		var open []string
		for _, c := range h.allCases() {
			if !c.State.Closed() && !h.unapproved[c.MessageID] {
				open = append(open, c.ID)
			}
		}
		if len(open) == 0 {
			return plans
		}
		require.Less(h.t, plans, len(faults)+2, "%d cases stay open, plan after plan", len(open))
		plan := h.proposeReplay(open)
		_, err := signals.NewSender(client.New(h.URL, h.bob.Token)).Approve(h.t.Context(), plan)
		require.NoError(h.t, err)
		for ; struck < len(faults) && h.follow(plan, 1+struck*toSend*2/3/len(faults)); struck++ {
			h.strike(faults[struck], func() {})
		}
		h.follow(plan, -1)
		h.awaitEmptyBroker()
	}
}

// follow waits for that many replays, and reports false if the plan ends first. Patience begins anew with each outcome.
func (h *harness) follow(plan lazaret.Plan, replays int) (reached bool) {
	for ended := false; !ended && !reached; {
		before := plan.Progress.Outcomes.Total()
		plan = wait.Until(h.t, func() (lazaret.Plan, error) {
			now, err := h.API().Plan(h.t.Context(), plan.ID)
			return now.Plan, err
		}, func(p lazaret.Plan) bool {
			ended, reached = !p.State.Live() && p.Progress.Outcomes.Total() == p.Cases, replays >= 0 && len(h.witness.replays()) >= replays
			return ended || reached || p.Progress.Outcomes.Total() > before
		})
	}
	return reached
}
