package servicebus

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"github.com/lazaret-dlq/lazaret/broker"
)

// A drain asks for messages in rounds, and has a few rounds under way at once: one arriving, one
// being kept, others being completed.
const (
	roundsInFlight = 4
	maxRoundSize   = 256
	maxRoundBytes  = 8 << 20
	// firstRoundSize is small because nothing is known yet of the messages' size.
	firstRoundSize = 16
	// maxConcurrentCalls bounds completions and renewals. Several hundred have cost others their locks.
	maxConcurrentCalls = 128
)

var (
	errInterrupted = errors.New("the broker closed the link or the connection")
	errStalled     = errors.New("a dead letter is waiting but is not delivered: another receiver holds it, it is deferred, or the link went silent")
)

// Drain implements broker.Broker. It reconnects by itself when a link that had been working ends,
// since Azure closes idle ones as a matter of course.
func (b *bus) Drain(ctx context.Context, sink broker.Sink) error {
	var (
		lastInterrupted time.Time
		stuck           string
	)
	for {
		err := b.drainConnection(ctx, sink, &stuck)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, errStalled):
			sink.Report(err)
		case errors.Is(err, errInterrupted) && time.Since(lastInterrupted) > b.quietPeriod:
			lastInterrupted = time.Now()
		default:
			return err
		}
	}
}

// drain is the state of one connection's draining.
type drain struct {
	*receiver

	sink    broker.Sink
	fail    context.CancelCauseFunc
	rounds  chan struct{}
	calls   chan struct{}
	running sync.WaitGroup
	// lastKept is closed once the latest batch is on disk. The next one waits for that.
	lastKept chan struct{}
	held     atomic.Int64
	// waiting is the dead letter that the last look at a quiet queue found first.
	waiting string
	// stuck is the last one that was not delivered. It outlives the connection.
	stuck *string
}

func (b *bus) drainConnection(ctx context.Context, sink broker.Sink, stuck *string) error {
	r, err := b.newReceiver()
	if err != nil {
		return err
	}
	defer r.connection.close() //nolint:contextcheck // It must close after ctx has ended too.
	ctx, fail := context.WithCancelCause(ctx)
	d := &drain{
		receiver: r, sink: sink, fail: fail, stuck: stuck,
		rounds: make(chan struct{}, roundsInFlight), calls: make(chan struct{}, maxConcurrentCalls), lastKept: make(chan struct{}),
	}
	close(d.lastKept)
	err = d.look(ctx)
	for size := firstRoundSize; err == nil; {
		size, err = d.round(ctx, size)
	}
	fail(err)
	d.running.Wait()
	return context.Cause(ctx)
}

// round receives that many messages, and returns a size for the next round.
//
// It waits for room only before it asks. While it is not receiving, the SDK hands back whatever
// arrives on credit that is still open.
func (d *drain) round(ctx context.Context, size int) (nextSize int, err error) {
	select {
	case d.rounds <- struct{}{}:
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	var batches sync.WaitGroup
	defer d.running.Go(func() {
		batches.Wait()
		<-d.rounds
	})
	bytes := 1
	for wanted := size; wanted > 0; {
		messages, err := d.receive(ctx, wanted)
		if err != nil {
			return 0, err
		}
		wanted -= len(messages)
		for _, message := range messages {
			bytes += len(message.Body)
		}
		next := &batch{drain: d, messages: messages, turn: d.lastKept, kept: make(chan struct{})}
		d.lastKept = next.kept
		d.held.Add(1)
		batches.Go(func() {
			defer d.held.Add(-1)
			next.process(ctx)
		})
	}
	return min(max(maxRoundBytes/(bytes/size+1), 1), maxRoundSize), nil
}

// receive waits for at least one message.
func (d *drain) receive(ctx context.Context, limit int) ([]*azservicebus.ReceivedMessage, error) {
	for {
		quiet, cancel := context.WithTimeout(ctx, d.bus.quietPeriod)
		messages, err := d.link.ReceiveMessages(quiet, limit, nil)
		cancel()
		switch {
		case len(messages) > 0:
			d.waiting = ""
			return messages, nil
		case err == nil: // the SDK's way of saying so: this is never an empty queue
			return nil, errInterrupted
		case ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded):
			return nil, fmt.Errorf("read %s: %w", d.bus.readPath(), err)
		}
		if err := d.look(ctx); err != nil {
			return nil, err
		}
	}
}

// look makes sure that a quiet link means an empty queue. A dead letter that is first in line at
// two looks in a row should have been delivered.
func (d *drain) look(ctx context.Context) error {
	first, err := d.peek(ctx, 0, 1)
	if err != nil || d.held.Load() > 0 {
		return err
	}
	previous := d.waiting
	d.waiting = ""
	if len(first) > 0 {
		d.waiting = first[0].Origin.DeliveryID
	}
	if d.waiting != "" && d.waiting == previous {
		*d.stuck = d.waiting
		return errStalled
	}
	if d.waiting == "" || d.waiting != *d.stuck {
		d.sink.Report(nil)
	}
	return nil
}
