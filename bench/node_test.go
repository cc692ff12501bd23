//go:build services

package bench

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/client"
	"github.com/lazaret-dlq/lazaret/signals"
	"github.com/lazaret-dlq/lazaret/testsuite/binary"
)

// node is a running Lazaret on the world.
type node struct {
	*binary.Server
	b        *testing.B
	world    *world
	api      *client.Client
	approver signals.Sender
}

func (w *world) server(b *testing.B) *binary.Server {
	b.Helper()
	server := binary.New(b, program, fmt.Sprintf(`sources: [{name: orders, business_key: .order_id, servicebus: {connection_string: %q, queue: orders},
  verify: {url: %q}, hooks: {reconcile: {url: %q}}}]`, w.namespace.ConnectionString(), w.verifierURL, w.hookURL))
	if *profile != "" {
		server.Env = append(server.Env, "LAZARET_CPU_PROFILE="+*profile)
		b.Cleanup(server.Stop)
	}
	return server
}

func (w *world) lazaret(b *testing.B) *node {
	b.Helper()
	return w.open(b, w.server(b).Start())
}

func (w *world) open(b *testing.B, server *binary.Server) *node {
	b.Helper()
	as := func(name string) *client.Client {
		return client.New(server.URL, server.NewUser(name, "operator").Token)
	}
	return &node{server, b, w, as("alice"), signals.NewSender(as("bob"))}
}

func until(pause time.Duration, done func() bool) {
	for !done() {
		time.Sleep(pause)
	}
}

// load takes that many dead letters through the broker, in batches that the double can hold.
func (n *node) load(count int) {
	const batch = 20_000
	for ; count > 0; count -= batch {
		n.world.deadLetter(n.b, min(count, batch))
		n.awaitDrained()
	}
}

func (n *node) awaitDrained() {
	until(5*time.Millisecond, func() bool { return n.world.namespace.DeadLetterCount("orders") == 0 })
}

func (n *node) unstarted() int {
	return must[lazaret.Status](n.b)(n.api.Status(n.b.Context())).StartBacklog
}

// everything lifts the plan's rate, and keeps its default canary, steps and concurrency.
func (n *node) everything() lazaret.Proposal {
	route := lazaret.Replay
	if n.world.byHook {
		route = lazaret.Reconcile
	}
	return lazaret.Proposal{
		Select: lazaret.Filter{Source: "orders"}, Route: route, Rate: new(10_000.0),
		Sentence: lazaret.Sentence{Because: "a bad deploy", Changed: "it was rolled back", Expect: "one job per order"},
	}
}

func (n *node) propose(proposal lazaret.Proposal) lazaret.Plan {
	return must[lazaret.PlanDetail](n.b)(n.api.Propose(n.b.Context(), proposal)).Plan
}

func (n *node) approve(plan lazaret.Plan) {
	must[lazaret.Decision](n.b)(n.approver.Approve(n.b.Context(), plan))
}

func (n *node) plan(id string) lazaret.Plan {
	return must[lazaret.PlanDetail](n.b)(n.api.Plan(n.b.Context(), id)).Plan
}

func (n *node) awaitResolved(plan lazaret.Plan) {
	until(100*time.Millisecond, func() bool { return !n.plan(plan.ID).State.Live() })
	require.Equal(n.b, lazaret.Tally{lazaret.OutcomeResolved: plan.Cases}, n.plan(plan.ID).Progress.Outcomes)
}

func (n *node) account(name string) string {
	return string(must[[]byte](n.b)(os.ReadFile(fmt.Sprintf("/proc/%d/%s", n.PID(), name))))
}

func (n *node) residentMB() float64 { return n.memoryMB("VmRSS") }
func (n *node) peakMB() float64     { return n.memoryMB("VmHWM") }

// memoryMB reads a line of Linux's account of the server's memory.
func (n *node) memoryMB(line string) float64 {
	return must[float64](n.b)(strconv.ParseFloat(regexp.MustCompile(line + `:\s*(\d+) kB`).FindStringSubmatch(n.account("status"))[1], 64)) / 1024
}

// cpuTime is what the server has used so far, in user and kernel mode.
func (n *node) cpuTime() (used time.Duration) {
	const tick = 10 * time.Millisecond
	for _, ticks := range strings.Fields(n.account("stat"))[13:15] {
		used += time.Duration(must[int](n.b)(strconv.Atoi(ticks))) * tick
	}
	return used
}

func must[T any](b *testing.B) func(T, error) T {
	return func(value T, err error) T {
		b.Helper()
		require.NoError(b, err)
		return value
	}
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
