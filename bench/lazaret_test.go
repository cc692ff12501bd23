//go:build services

package bench

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/record"
	"github.com/lazaret-dlq/lazaret/testsuite/binary"
)

func BenchmarkStart(b *testing.B) {
	n := &node{Server: binary.New(b, program, ""), b: b}
	b.ReportMetric(milliseconds(timed(func() { n.Start() })), "first-start-ms")
	time.Sleep(10 * time.Second)
	b.ReportMetric(n.residentMB(), "idle-MB")
	var commands []time.Duration
	for range 21 {
		commands = append(commands, timed(func() { n.Admin().Run("cases") }))
	}
	b.ReportMetric(milliseconds(median(commands)), "command-ms")
}

func BenchmarkIntake(b *testing.B) {
	const count = 50_000
	w := newWorld(b, scenario{})
	n := w.lazaret(b)
	var singles []time.Duration
	for range 201 {
		letter := w.letter()
		singles = append(singles, timed(func() { must[[]lazaret.Receipt](b)(n.api.Report(b.Context(), "orders", letter)) }))
		time.Sleep(10 * time.Millisecond)
	}
	b.ReportMetric(milliseconds(median(singles)), "one-record-ms")

	batches := make([]lazaret.DeadLetter, count)
	for i := range batches {
		batches[i] = w.letter()
	}
	b.ReportMetric(count/timed(func() {
		for batch := range slices.Chunk(batches, 500) {
			must[[]lazaret.Receipt](b)(n.api.Report(b.Context(), "orders", batch...))
		}
	}).Seconds(), "posted/s")

	n.Kill()
	n = w.lazaret(b)
	var file bytes.Buffer
	for range count {
		file.Write(append(must[[]byte](b)(record.Format(w.letter(), nil)), '\n'))
	}
	name := n.Write("incident.jsonl", file.String())
	b.ReportMetric(count/timed(func() { n.Admin().Run("import", name, "--source", "orders") }).Seconds(), "imported/s")
}

func BenchmarkOneCase(b *testing.B) {
	w := newWorld(b, scenario{})
	n := w.lazaret(b)
	var latencies []time.Duration
	for range 41 {
		w.deadLetter(b, 1)
		n.awaitDrained()
		latencies = append(latencies, n.approvalToConsumer(n.everything()))
	}
	b.ReportMetric(milliseconds(median(latencies)), "approval-to-consumer-ms")
}

// approvalToConsumer carries out a proposal for one case.
func (n *node) approvalToConsumer(proposal lazaret.Proposal) time.Duration {
	plan, before := n.propose(proposal), n.world.effects.Load()
	time.Sleep(100 * time.Millisecond)
	approved := time.Now()
	n.approve(plan)
	until(time.Millisecond, func() bool { return n.world.effects.Load() > before })
	n.awaitResolved(plan)
	return time.Unix(0, n.world.lastApplied.Load()).Sub(approved)
}

// BenchmarkBacklog approves single cases while a flood's workflows wait to start, and then measures
// what they cost once all are waiting.
func BenchmarkBacklog(b *testing.B) {
	w := newWorld(b, scenario{})
	n := w.lazaret(b)
	began := time.Now()
	n.load(*backlog)
	var latencies []time.Duration
	for range 21 {
		w.deadLetter(b, 1)
		n.awaitDrained()
		last := n.everything()
		last.Select.MessageID = w.lastID
		latencies = append(latencies, n.approvalToConsumer(last))
	}
	b.ReportMetric(milliseconds(median(latencies)), "approval-to-consumer-ms")
	b.ReportMetric(float64(n.unstarted()), "unstarted-after-the-approvals")

	until(time.Second, func() bool { return n.unstarted() == 0 })
	b.ReportMetric(float64(*backlog)/time.Since(began).Seconds(), "starts/s")
	b.ReportMetric(n.peakMB(), "peak-MB")

	// The last workflow tasks' timers fire, and the server sweeps up after them.
	const settling, watched = 45 * time.Second, 30 * time.Second
	time.Sleep(settling)
	used := n.cpuTime()
	time.Sleep(watched)
	b.ReportMetric(100*(n.cpuTime()-used).Seconds()/watched.Seconds(), "waiting-%-of-a-core")
	b.ReportMetric(n.residentMB(), "waiting-MB")
	b.ReportMetric(milliseconds(timed(func() { n.Stop(); n.Start() })), "restart-ms")
	b.ReportMetric(n.residentMB(), "restarted-MB")
}

// BenchmarkIncident takes one large incident from the dead-letter queue to its end, under one plan.
func BenchmarkIncident(b *testing.B) {
	count, ctx := *incident, b.Context()
	w := newWorld(b, scenario{})
	w.deadLetter(b, count)
	n := w.lazaret(b)
	b.ReportMetric(float64(count)/timed(func() { n.awaitDrained() }).Seconds(), "drained/s")

	// The workflows are still being started, as they would be when an operator is paged.
	command := func(name string, args ...string) {
		b.ReportMetric(milliseconds(timed(func() { n.Admin().Run(args...) })), name+"-ms")
	}
	command("groups", "groups")
	command("status", "status")
	command("search", "cases", "--search", "no such text")
	command("dry-run", "recover", "--source", "orders", "--route", "replay", "--dry-run")
	command("jq-dry-run", "recover", "--where", ".lines[0].quantity > 4", "--route", "replay", "--dry-run")
	var plan lazaret.Plan
	b.ReportMetric(milliseconds(timed(func() { plan = n.propose(n.everything()) })), "propose-ms")

	began := time.Now()
	n.approve(plan)
	var (
		memory [10][]float64
		pauses []time.Duration
		idle   time.Duration
	)
	until(250*time.Millisecond, func() bool {
		plan = n.plan(plan.ID)
		tenth := min(9, 10*plan.Progress.Outcomes.Total()/count)
		if memory[tenth] = append(memory[tenth], n.residentMB()); tenth > len(pauses) && plan.Progress.Waiting > 1000 {
			const quiet = 2 * time.Second
			asked := time.Now()
			must[lazaret.Decision](b)(n.approver.Pause(ctx, plan.ID))
			time.Sleep(quiet)
			pauses, idle = append(pauses, max(0, time.Unix(0, w.lastApplied.Load()).Sub(asked))), idle+quiet
			must[lazaret.Decision](b)(n.approver.Resume(ctx, plan.ID))
		}
		return !plan.State.Live()
	})
	require.Equal(b, lazaret.Tally{lazaret.OutcomeResolved: count}, plan.Progress.Outcomes)
	require.EqualValues(b, count, w.effects.Load())
	b.ReportMetric(float64(count)/(time.Since(began)-idle).Seconds(), "recovered/s")
	b.ReportMetric(milliseconds(slices.Max(pauses)), "slowest-pause-ms")
	b.ReportMetric(median(memory[2]), "MB-at-20-to-30%")
	b.ReportMetric(median(memory[9]), "MB-at-90-to-100%")
	b.ReportMetric(median(memory[9])/median(memory[2]), "late/early-memory")
	b.ReportMetric(float64(len(must[[]lazaret.AuditEntry](b)(n.api.Audit(ctx, plan.ID)))), "plan-audit-entries")
}
