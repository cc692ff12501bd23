// Package kafka is the consumer's transport for a Kafka topic. Each partition has one record in
// hand at a time, a retry pauses the partition, and a dead letter is committed with its offset.
package kafka

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lazaret-dlq/lazaret/consumer"
)

// Options name a topic, a group and the dead-letter topic, which must exist.
type Options struct {
	// Client has the seed brokers, TLS and SASL.
	Client                        []kgo.Opt
	Topic, Group, DeadLetterTopic string
	// IDHeader and TypeHeader name the headers that hold a record's id and type. With no such
	// header the id is "topic/partition/offset", which a replay does not keep.
	IDHeader, TypeHeader string
	// TransactionalID must differ between instances. The default is the group and a random ending.
	// One that outlives a restart ends a crashed instance's transaction without waiting for its timeout.
	TransactionalID string
}

type transport struct {
	Options
	group       *kgo.Client
	deadLetters deadLetters
	fenced      bool
	polling     sync.WaitGroup
	// changed wakes Receive.
	changed chan struct{}

	mu         sync.Mutex
	partitions map[int32]*partition
	fetchError error
}

// New joins the group. A new group starts at the beginning of the topic.
func New(options Options) (_ consumer.Transport, err error) {
	if options.Topic == "" || options.Group == "" || options.DeadLetterTopic == "" || options.Topic == options.DeadLetterTopic {
		return nil, errors.New("kafka: Topic, Group and another topic as DeadLetterTopic are required")
	}
	if options.TransactionalID == "" {
		options.TransactionalID = options.Group + "." + rand.Text()
	}
	t := &transport{Options: options, changed: make(chan struct{}, 1), partitions: map[int32]*partition{}}
	t.group, err = kgo.NewClient(append(slices.Clip(options.Client),
		kgo.ConsumeTopics(options.Topic), kgo.ConsumerGroup(options.Group), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.AutoCommitMarks(), kgo.BlockRebalanceOnPoll(), kgo.OnPartitionsLost(t.forget),
		kgo.OnPartitionsRevoked(func(ctx context.Context, client *kgo.Client, revoked map[string][]int32) {
			t.forget(ctx, client, revoked)
			_ = client.CommitMarkedOffsets(ctx) // If it fails, finished records are delivered again.
		}))...)
	if err != nil {
		return nil, fmt.Errorf("kafka: %w", err)
	}
	t.polling.Go(t.poll)
	return t, nil
}

func (t *transport) poll() {
	for {
		fetches := t.group.PollFetches(context.Background())
		t.change(func() {
			fetches.EachError(func(_ string, _ int32, err error) { t.fetchError = err })
			for _, fetch := range fetches {
				for _, topic := range fetch.Topics {
					for _, fetched := range topic.Partitions {
						t.add(topic.TopicID, fetched.Partition, fetched.Records)
					}
				}
			}
		})
		t.group.AllowRebalance()
		if fetches.IsClientClosed() {
			return
		}
	}
}

func (t *transport) change(apply func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	apply()
	select {
	case t.changed <- struct{}{}:
	default:
	}
}

func (t *transport) Receive(ctx context.Context, most int) ([]consumer.Delivery, error) {
	// The group fetches nothing while a crashed instance's transaction holds one of its offsets.
	if !t.fenced {
		if err := t.deadLetters.open(ctx, t.Options); err != nil {
			return nil, err
		}
		t.fenced = true
	}
	for {
		if deliveries, err := t.take(most); len(deliveries) > 0 || err != nil {
			return deliveries, err
		}
		select {
		case <-t.changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (t *transport) Ordered() bool { return true }

func (t *transport) Close(ctx context.Context) error {
	err := t.group.CommitMarkedOffsets(ctx)
	t.group.Close()
	t.polling.Wait()
	t.deadLetters.close()
	return err
}
