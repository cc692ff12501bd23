package sqs

import (
	"context"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
)

// concurrentKeeps lets one call be prepared while another waits for the disk.
const concurrentKeeps = 2

// keeper joins the batches of many receivers, since ten messages are too few to pay for an fsync.
type keeper struct {
	sink    broker.Sink
	waiting chan handover
}

type handover struct {
	letters []lazaret.DeadLetter
	kept    chan error
}

// keep returns the sink's answer for the letters. It needs run to be running with the same ctx.
func (k keeper) keep(ctx context.Context, letters []lazaret.DeadLetter) error {
	kept := make(chan error, 1)
	select {
	case k.waiting <- handover{letters, kept}:
		return <-kept
	case <-ctx.Done():
		return ctx.Err()
	}
}

// run passes all that is waiting to the sink, again and again, until ctx ends.
func (k keeper) run(ctx context.Context) {
	for {
		select {
		case first := <-k.waiting:
			k.keepTogether(ctx, k.withWaiting(first))
		case <-ctx.Done():
			return
		}
	}
}

func (k keeper) withWaiting(first handover) []handover {
	for all := []handover{first}; ; {
		select {
		case next := <-k.waiting:
			all = append(all, next)
		default:
			return all
		}
	}
}

func (k keeper) keepTogether(ctx context.Context, handovers []handover) {
	var letters []lazaret.DeadLetter
	for _, batch := range handovers {
		letters = append(letters, batch.letters...)
	}
	err := k.sink.Keep(ctx, letters)
	for _, batch := range handovers {
		batch.kept <- err
	}
}
