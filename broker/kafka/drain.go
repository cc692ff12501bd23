package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
)

const (
	// One poll is stored in batches and then committed, while the client fetches the next.
	pollRecords     = 10000
	fetchBytes      = 16 << 20
	batchRecords    = 2000
	batchBytes      = 8 << 20
	concurrentKeeps = 16

	// idleProbe is how long silence lasts before the drain asks whether the topic is still there.
	// The client itself retries a lost broker or a deleted topic without a word.
	idleProbe = 10 * time.Second
	// sessionTimeout is how long a dead process keeps its partitions.
	sessionTimeout = 15 * time.Second
	// unreadablePatience is how long the other partitions are drained before an unreadable one
	// restarts the drain.
	unreadablePatience = time.Minute
)

// Drain implements broker.Broker.
func (c *cluster) Drain(ctx context.Context, sink broker.Sink) error {
	if _, err := describeTopic(ctx, c.client, c.settings.Topic); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	lifetime, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	defer disconnect()
	consumer, err := kgo.NewClient(slices.Concat(c.connection, []kgo.Opt{
		kgo.WithContext(lifetime),
		kgo.ConsumerGroup(c.settings.Group),
		kgo.ConsumeTopics(c.settings.Topic),
		kgo.SessionTimeout(sessionTimeout),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		// Committing past transaction markers lets the group's lag reach zero.
		kgo.KeepControlRecords(),
		// After a truncation, read again rather than skip.
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.FetchMaxBytes(fetchBytes),
		kgo.FetchMaxPartitionBytes(fetchBytes / 2),
	})...)
	if err != nil {
		return fmt.Errorf("start the consumer: %w", err)
	}
	defer func() {
		// Closing leaves the group, which must not hold up a shutdown when the cluster is away.
		defer time.AfterFunc(requestTimeout, disconnect).Stop()
		consumer.CloseAllowingRebalance()
	}()

	sink.Report(nil)
	run := drain{cluster: c, consumer: consumer, sink: sink, lastContact: time.Now()}
	for ctx.Err() == nil && err == nil {
		err = run.step(ctx)
	}
	return cmp.Or(ctx.Err(), err)
}

// drain is one membership of the consumer group.
type drain struct {
	*cluster
	consumer    *kgo.Client
	sink        broker.Sink
	lastContact time.Time
	// unreadable is why a partition was set aside, at unreadableSince.
	unreadable      error
	unreadableSince time.Time
}

// step stores and commits one poll. No partition moves to another member in between.
func (d *drain) step(ctx context.Context) error {
	defer d.consumer.AllowRebalance()
	wait, cancel := context.WithDeadline(ctx, d.lastContact.Add(idleProbe))
	fetches := d.consumer.PollRecords(wait, pollRecords)
	cancel()

	if errors.Is(fetches.Err0(), context.DeadlineExceeded) {
		_, err := describeTopic(ctx, d.client, d.settings.Topic)
		if err := cmp.Or(d.unreadable, err); err != nil {
			return err
		}
		d.reportContact()
		return nil
	}
	if records := fetches.Records(); len(records) > 0 {
		if err := d.keep(ctx, fetches); err != nil {
			return err
		}
		if err := d.commit(ctx, records); err != nil {
			return err
		}
		d.reportContact()
	}
	return d.handle(fetches.Errors())
}

func (d *drain) reportContact() {
	d.lastContact = time.Now()
	d.sink.Report(d.unreadable)
}

// keep stores the partitions side by side, and each in order.
func (d *drain) keep(ctx context.Context, fetches kgo.Fetches) error {
	var partitions errgroup.Group
	partitions.SetLimit(concurrentKeeps)
	fetches.EachPartition(func(partition kgo.FetchTopicPartition) {
		partitions.Go(func() error { return d.keepInOrder(ctx, partition.Records) })
	})
	return partitions.Wait()
}

func (d *drain) keepInOrder(ctx context.Context, records []*kgo.Record) error {
	var batch []lazaret.DeadLetter
	var size int
	for i, record := range records {
		if !record.Attrs.IsControl() {
			letter := d.deadLetter(record)
			batch = append(batch, letter)
			size += len(letter.Message.Body) + len(letter.Message.Native)
		}
		if len(batch) > 0 && (len(batch) == batchRecords || size >= batchBytes || i == len(records)-1) {
			if err := d.sink.Keep(ctx, batch); err != nil {
				return err
			}
			batch, size = nil, 0
		}
	}
	return nil
}

// commit outlives ctx, so that a shutdown does not leave stored records to be read again.
func (d *drain) commit(ctx context.Context, records []*kgo.Record) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	if err := d.consumer.CommitRecords(ctx, records...); err != nil {
		return fmt.Errorf("commit the offsets of group %s: %w", d.settings.Group, err)
	}
	return nil
}

// handle ends the drain on a failure of the group or of rights. A partition that cannot be read is
// set aside, uncommitted, so that it does not hold up the others.
func (d *drain) handle(failures []kgo.FetchError) error {
	for _, failure := range failures {
		if failure.Topic == "" {
			return fmt.Errorf("consume in group %s: %w", d.settings.Group, failure.Err)
		}
		problem := fmt.Errorf("read topic %s, partition %d: %w", failure.Topic, failure.Partition, failure.Err)
		if _, lost := errors.AsType[*kgo.ErrDataLoss](failure.Err); !lost {
			if failure.Partition < 0 || isDenied(failure.Err) {
				return problem
			}
			d.consumer.PauseFetchPartitions(map[string][]int32{failure.Topic: {failure.Partition}})
			if d.unreadable == nil {
				d.unreadable, d.unreadableSince = problem, time.Now()
			}
		}
		d.sink.Report(problem)
	}
	if time.Since(d.unreadableSince) > unreadablePatience {
		return d.unreadable
	}
	return nil
}
