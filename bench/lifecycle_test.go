//go:build services

package bench

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
)

// BenchmarkLifecycle times dead-letter queue to verified and closed, beside what a team would write instead.
func BenchmarkLifecycle(b *testing.B) {
	var r race
	r.textbook(b, "textbook", stockServer)
	r.textbook(b, "textbook-on-our-server", ourServer)
	r.lazaret(b, "lazaret", false)
	r.lazaret(b, "lazaret-approved-late", true)
}

func BenchmarkSlowConsumer(b *testing.B) {
	r := race{scenario: scenario{delay: 250 * time.Millisecond}}
	r.textbook(b, "textbook", stockServer)
	r.lazaret(b, "lazaret", false)
}

func BenchmarkHookRoute(b *testing.B) {
	r := race{scenario: scenario{byHook: true}}
	r.textbook(b, "textbook", stockServer)
	r.lazaret(b, "lazaret", false)
}

// race reports each rate, and its ratio to the baselines that have run before it.
type race struct {
	scenario
	baselines map[string]float64
}

func (r *race) report(b *testing.B, w *world, took time.Duration) float64 {
	b.Helper()
	require.EqualValues(b, w.made, w.effects.Load())
	rate := float64(w.made) / took.Seconds()
	b.ReportMetric(rate, "lifecycles/s")
	for name, baseline := range r.baselines {
		b.ReportMetric(rate/baseline, "x-"+name)
	}
	return rate
}

func (r *race) textbook(b *testing.B, name string, server func(*testing.B) client.Client) {
	b.Helper()
	b.Run(name, func(b *testing.B) {
		if r.baselines == nil {
			r.baselines = map[string]float64{}
		}
		w := newWorld(b, r.scenario)
		r.baselines[name] = r.report(b, w, runTextbook(b, w, server(b), *lifecycles/8))
	})
}

func (r *race) lazaret(b *testing.B, name string, late bool) {
	b.Helper()
	b.Run(name, func(b *testing.B) {
		w := newWorld(b, r.scenario)
		n := w.lazaret(b)
		r.report(b, w, timed(func() { n.recoverAll(*lifecycles, late) }))
		b.ReportMetric(milliseconds(n.cpuTime())/float64(w.made), "CPU-ms/case")
	})
}

// recoverAll takes that many messages from the dead-letter queue to their end, under one plan. It is
// approved as soon as the queue is empty, or late: only once every workflow has started and is waiting.
func (n *node) recoverAll(count int, late bool) {
	n.load(count)
	until(100*time.Millisecond, func() bool { return !late || n.unstarted() == 0 })
	plan := n.propose(n.everything())
	require.Equal(n.b, count, plan.Cases)
	n.approve(plan)
	n.awaitResolved(plan)
}
