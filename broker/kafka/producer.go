package kafka

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"github.com/lazaret-dlq/lazaret"
)

const (
	// anyPartition leaves the choice to the record's key.
	anyPartition = -1

	publishTimeout = 30 * time.Second
	// largestBatch is high so that the topic's limit decides, not the client's.
	largestBatch = 64 << 20
	// maxSenders is how many records may be on their way at once.
	maxSenders = 1024
	// reachableFor is how long one answer from a topic spares the next publish a lookup.
	reachableFor = 5 * time.Second
)

// producerOptions keep the client's idempotent writes, under which its retries add no copy.
func producerOptions() []kgo.Opt {
	return []kgo.Opt{
		kgo.ProducerLinger(0),
		kgo.ProducerBatchMaxBytes(largestBatch),
		// A record that was given up on must not turn up long after the verifier was asked.
		kgo.AllowIdempotentProduceCancellation(),
		kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(recordedOrHashed)),
	}
}

// recordedOrHashed honours a record's partition if the topic has it, and else hashes as Java does.
func recordedOrHashed(topic string) func(*kgo.Record, int) int {
	byKey := kgo.StickyKeyPartitioner(nil).ForTopic(topic)
	return func(record *kgo.Record, partitions int) int {
		switch recorded := int(record.Partition); {
		case recorded >= 0 && recorded < partitions:
			return recorded
		case record.Key != nil:
			return byKey.Partition(record, partitions)
		}
		return rand.IntN(partitions) //nolint:gosec // It spreads load and guards nothing.
	}
}

// producer sends records, and says of each failure whether the record may have arrived.
type producer struct {
	client  *kgo.Client
	senders *semaphore.Weighted

	mu       sync.Mutex
	answered map[string]time.Time
}

func newProducer(client *kgo.Client) *producer {
	return &producer{client: client, senders: semaphore.NewWeighted(maxSenders), answered: map[string]time.Time{}}
}

func (p *producer) send(ctx context.Context, record *kgo.Record) error {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	if err := p.reach(ctx, record.Topic); err != nil {
		return err
	}
	err := p.produce(ctx, *record, 1)
	if isBadBatch(err) {
		// A batch is refused whole, and the fault may have been a neighbour's or their sum. Go alone.
		err = p.produce(ctx, *record, maxSenders)
	}
	p.noteAnswer(record.Topic, err == nil)
	return err
}

// reach fails before anything is sent, since the client never says whether a record that it gave
// up on had left.
func (p *producer) reach(ctx context.Context, topic string) error {
	p.mu.Lock()
	recent := time.Since(p.answered[topic]) < reachableFor
	p.mu.Unlock()
	if recent {
		return nil
	}
	_, err := describeTopic(ctx, p.client, topic)
	if isBadTopic(err) {
		return fmt.Errorf("%w: %w", lazaret.ErrPermanent, err)
	}
	return err
}

func (p *producer) noteAnswer(topic string, accepted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if accepted {
		p.answered[topic] = time.Now()
	} else {
		delete(p.answered, topic)
	}
}

// produce sends a copy of the record, since the client writes to it, while holding that many of
// the senders' places.
func (p *producer) produce(ctx context.Context, record kgo.Record, places int64) error {
	topic := record.Topic
	if err := p.senders.Acquire(ctx, places); err != nil {
		return fmt.Errorf("wait to publish to topic %s: %w", topic, err)
	}
	defer p.senders.Release(places)

	result := make(chan error, 1)
	p.client.Produce(ctx, &record, func(_ *kgo.Record, err error) { result <- err })
	var err error
	select {
	case err = <-result:
	case <-ctx.Done():
		err = ctx.Err()
	}
	switch {
	case err == nil:
		return nil
	case isBadTopic(err) || isBadBatch(err):
		return fmt.Errorf("%w: publish to topic %s: %w", lazaret.ErrPermanent, topic, err)
	}
	return fmt.Errorf("%w: publish to topic %s: %w", lazaret.ErrUncertain, topic, err)
}
