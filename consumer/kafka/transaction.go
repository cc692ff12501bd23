package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lazaret-dlq/lazaret/consumer"
)

// deadLetters is a producer apart from the group's client, so that healthy records need no transaction.
type deadLetters struct {
	mu     sync.Mutex
	client *kgo.Client
}

// open aborts any transaction that an earlier producer of the id left behind.
func (l *deadLetters) open(ctx context.Context, options Options) (err error) {
	if l.client != nil {
		return nil
	}
	if l.client, err = kgo.NewClient(append(slices.Clip(options.Client), kgo.TransactionalID(options.TransactionalID))...); err != nil {
		return err
	}
	if _, _, err = l.client.ProducerID(ctx); err != nil {
		l.close()
	}
	return err
}

func (l *deadLetters) close() {
	if l.client != nil {
		l.client.Close()
		l.client = nil
	}
}

// commitWith writes the letter and the offset after the delivery in one transaction.
func (d *delivery) commitWith(ctx context.Context, letter *kgo.Record) (err error) {
	t, producer := d.transport, &d.transport.deadLetters
	producer.mu.Lock()
	defer producer.mu.Unlock()

	// An earlier offset that is committed later would undo this one. With the record in hand, there is none after this.
	if err := t.commit(ctx, d.partition); err != nil {
		return err
	}
	commit := d.offsetCommit()
	if commit == nil {
		return fmt.Errorf("kafka: partition %d has moved: %w", d.record.Partition, consumer.ErrGone)
	}
	if err := producer.open(ctx, t.Options); err != nil {
		return err
	}
	// An idempotent record that is in flight ignores ctx, and ends only with its client.
	stop := context.AfterFunc(ctx, producer.client.Close)
	err = transact(ctx, producer.client, letter, commit)
	if !stop() {
		producer.client = nil // The next producer of this id, or the timeout, aborts what is left.
	} else if err != nil {
		// If the abort fails, the next producer of this id or the timeout does it.
		_ = producer.client.EndTransaction(ctx, kgo.TryAbort)
		producer.close()
	}
	return err
}

// offsetCommit returns nil unless the partition is ours. It reads the generation meanwhile, so
// the broker refuses the commit if the partition has moved since.
func (d *delivery) offsetCommit() *kmsg.TxnOffsetCommitRequest {
	d.partition.mu.Lock()
	defer d.partition.mu.Unlock()
	if d.partition.revoked {
		return nil
	}
	after := d.partition.clone()
	after.settle(d.record, d.lane.key)
	position := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	position.Partition, position.Offset, position.LeaderEpoch = d.record.Partition, after.position().Offset, after.position().Epoch
	position.Metadata = after.metadata()
	topic := kmsg.NewTxnOffsetCommitRequestTopic()
	topic.Topic, topic.TopicID, topic.Partitions = d.record.Topic, d.partition.topicID, append(topic.Partitions, position)
	commit := kmsg.NewPtrTxnOffsetCommitRequest()
	commit.TransactionalID, commit.Group, commit.Topics = d.transport.TransactionalID, d.transport.Group, append(commit.Topics, topic)
	commit.MemberID, commit.Generation = d.transport.group.GroupMetadata()
	return commit
}

func transact(ctx context.Context, client *kgo.Client, letter *kgo.Record, commit *kmsg.TxnOffsetCommitRequest) (err error) {
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	if err := client.ProduceSync(ctx, letter).FirstErr(); err != nil {
		return err
	}
	if commit.ProducerID, commit.ProducerEpoch, err = client.ProducerID(ctx); err != nil {
		return err
	}
	join := kmsg.NewPtrAddOffsetsToTxnRequest()
	join.TransactionalID, join.Group, join.ProducerID, join.ProducerEpoch = commit.TransactionalID, commit.Group, commit.ProducerID, commit.ProducerEpoch
	joined, err := join.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(joined.ErrorCode); err != nil {
		return err
	}
	committed, err := commit.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	if len(committed.Topics) != 1 || len(committed.Topics[0].Partitions) != 1 {
		return errors.New("kafka: the answer to a commit does not name its partition")
	}
	if err := kerr.ErrorForCode(committed.Topics[0].Partitions[0].ErrorCode); err != nil {
		return err
	}
	return client.EndTransaction(ctx, kgo.TryCommit)
}
