package brokertest

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
	"github.com/lazaret-dlq/lazaret/config"
)

// Patience is how long the suite waits for something that must happen.
const Patience = time.Minute

// Open opens the source, and closes it when the test ends.
func Open(tb testing.TB, adapter broker.Adapter, source config.Source) broker.Broker {
	tb.Helper()
	opened, err := adapter.Open(source)
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = opened.Close() })
	return opened
}

// KeepFunc stands for the store behind a Sink.
type KeepFunc func(ctx context.Context, letters []lazaret.DeadLetter) error

// Drain is one running call of Broker.Drain, for an adapter's own tests as well as the suite's.
type Drain struct {
	keep     KeepFunc
	letters  chan lazaret.DeadLetter
	problems chan error
	cancel   context.CancelFunc
	ended    chan struct{}
	err      error
}

// StartDrain drains until Stop or the end of the test. Each batch is shown to Next and then
// passed to keep, which may be nil.
func StartDrain(tb testing.TB, from broker.Broker, keep KeepFunc) *Drain {
	tb.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	drain := &Drain{
		keep:     keep,
		letters:  make(chan lazaret.DeadLetter, 1024),
		problems: make(chan error, 1),
		cancel:   cancel,
		ended:    make(chan struct{}),
	}
	go func() {
		defer close(drain.ended)
		drain.err = from.Drain(ctx, drain)
	}()
	tb.Cleanup(func() { drain.Stop(tb) })
	return drain
}

// Keep implements broker.Sink.
func (d *Drain) Keep(ctx context.Context, letters []lazaret.DeadLetter) error {
	for _, letter := range letters {
		if !d.show(ctx, letter) {
			return ctx.Err()
		}
	}
	if d.keep == nil {
		return nil
	}
	return d.keep(ctx, letters)
}

// show gives up only when there is no room, so that a stop does not keep a batch from the store.
func (d *Drain) show(ctx context.Context, letter lazaret.DeadLetter) bool {
	select {
	case d.letters <- letter:
		return true
	default:
	}
	select {
	case d.letters <- letter:
		return true
	case <-ctx.Done():
		return false
	}
}

// Report implements broker.Sink.
func (d *Drain) Report(problem error) {
	if problem == nil {
		return
	}
	select {
	case d.problems <- problem:
	default:
	}
}

// Next waits for the next dead letter.
func (d *Drain) Next(tb testing.TB) lazaret.DeadLetter {
	tb.Helper()
	select {
	case letter := <-d.letters:
		return letter
	case <-d.ended:
		if len(d.letters) > 0 {
			return <-d.letters
		}
		require.FailNow(tb, "the drain ended before the next dead letter", "%v", d.err)
	case <-time.After(Patience):
		require.FailNow(tb, "no dead letter reached the sink")
	}
	return lazaret.DeadLetter{}
}

// Problem waits for the drain to report a problem or to end with one.
func (d *Drain) Problem(tb testing.TB) error {
	tb.Helper()
	select {
	case problem := <-d.problems:
		return problem
	case <-d.ended:
		require.Error(tb, d.err, "the drain ended and gave no cause")
	case <-time.After(Patience):
		require.FailNow(tb, "the drain told of no problem")
	}
	return d.err
}

// Stop ends the drain's context and waits for it to return.
func (d *Drain) Stop(tb testing.TB) {
	tb.Helper()
	d.cancel()
	select {
	case <-d.ended:
	case <-time.After(Patience):
		require.FailNow(tb, "the drain outlived its context")
	}
}

// Unavailable is a store that is down for as long as the drain runs.
func Unavailable(ctx context.Context, _ []lazaret.DeadLetter) error {
	<-ctx.Done()
	return ctx.Err()
}

// Outage returns a store that is down until end is called.
func Outage() (keep KeepFunc, end func()) {
	over := make(chan struct{})
	return func(ctx context.Context, _ []lazaret.DeadLetter) error {
		select {
		case <-over:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}, sync.OnceFunc(func() { close(over) })
}

// AwaitUnacknowledged waits until the broker has exactly that many dead letters.
func AwaitUnacknowledged(tb testing.TB, fixture Fixture, want int) {
	tb.Helper()
	deadline := time.Now().Add(Patience)
	for got := fixture.Unacknowledged(tb); got != want; got = fixture.Unacknowledged(tb) {
		require.True(tb, time.Now().Before(deadline), "the broker has %d dead letters, not %d", got, want)
		time.Sleep(20 * time.Millisecond)
	}
}
