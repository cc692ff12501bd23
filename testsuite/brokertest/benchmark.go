package brokertest

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
)

// NewSink makes the sink that a benchmark drains into, as storesink.New does.
type NewSink func(tb testing.TB) broker.Sink

// BenchmarkDrain measures the adapter beside a bare receive-and-acknowledge loop, for 1, 13 and
// 64 KB bodies. It reports both rates and their ratio, "drain/bare". The fixtures must be
// BareReceivers.
//
// One operation is a whole backlog, so run it with -benchtime 3x or the like.
func BenchmarkDrain(b *testing.B, harness Harness, newSink NewSink) {
	b.Helper()
	for _, backlog := range []struct{ kilobytes, count int }{{1, 10_000}, {13, 4_000}, {64, 1_000}} {
		b.Run(fmt.Sprint(backlog.kilobytes, "KB"), func(b *testing.B) {
			var bare, drained time.Duration
			for b.Loop() {
				bare += timeBareLoop(b, filled(b, harness, backlog.kilobytes, backlog.count), backlog.count)
				fixture := filled(b, harness, backlog.kilobytes, backlog.count)
				drained += timeDrain(b, harness.Adapter, fixture, newSink(b), backlog.count)
			}
			total := float64(b.N * backlog.count)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(total/bare.Seconds(), "bare-msg/s")
			b.ReportMetric(total/drained.Seconds(), "drain-msg/s")
			b.ReportMetric(bare.Seconds()/drained.Seconds(), "drain/bare")
		})
	}
}

// filled returns a new fixture with a backlog of distinct dead letters.
func filled(tb testing.TB, harness Harness, kilobytes, count int) Fixture {
	tb.Helper()
	messages := make([]lazaret.Message, count)
	for i := range messages {
		body := fmt.Appendf(nil, `{"order": %d, "padding": "`, i)
		body = append(body, bytes.Repeat([]byte("x"), kilobytes*1024-len(body)-2)...)
		messages[i] = lazaret.Message{
			Headers: []lazaret.Header{lazaret.StringHeader("tenant", "acme")},
			Body:    append(body, `"}`...),
		}
		if harness.Capabilities.MessageID {
			messages[i].ID = fmt.Sprint("event-", i)
		}
	}
	fixture := harness.NewFixture(tb)
	fixture.DeadLetter(tb, messages...)
	AwaitUnacknowledged(tb, fixture, count)
	return fixture
}

func timeBareLoop(tb testing.TB, fixture Fixture, count int) time.Duration {
	tb.Helper()
	receiver, ok := fixture.(BareReceiver)
	require.True(tb, ok, "the fixture is no BareReceiver")
	start := time.Now()
	receiver.ReceiveBare(tb, count)
	return time.Since(start)
}

// timeDrain stops the clock at the last Keep, since the broker's count may lag, and then checks
// that all was acknowledged.
func timeDrain(tb testing.TB, adapter broker.Adapter, fixture Fixture, sink broker.Sink, count int) time.Duration {
	tb.Helper()
	opened := Open(tb, adapter, fixture.Source())
	counter := &countingSink{Sink: sink, want: int64(count), done: make(chan struct{})}
	ctx, cancel := context.WithCancel(tb.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	ended := make(chan error, 1)

	start := time.Now()
	running.Go(func() { ended <- opened.Drain(ctx, counter) })
	select {
	case <-counter.done:
	case err := <-ended:
		require.FailNow(tb, "the drain ended early", "%v", err)
	}
	elapsed := time.Since(start)
	AwaitUnacknowledged(tb, fixture, 0)
	return elapsed
}

type countingSink struct {
	broker.Sink

	want int64
	kept atomic.Int64
	done chan struct{}
}

func (s *countingSink) Keep(ctx context.Context, letters []lazaret.DeadLetter) error {
	if err := s.Sink.Keep(ctx, letters); err != nil {
		return err
	}
	added := int64(len(letters))
	if kept := s.kept.Add(added); kept >= s.want && kept-added < s.want {
		close(s.done)
	}
	return nil
}
