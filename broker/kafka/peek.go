package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
)

const peekBytes = 1 << 20

// Peek implements broker.Peeker. It shows what a drain has yet to take, and joins no group. What
// is left unread when see stops is counted by offsets, which transactions and compaction inflate.
func (c *cluster) Peek(ctx context.Context, see func(lazaret.DeadLetter) bool) (broker.Backlog, error) {
	cursors, err := c.openCursors(ctx)
	if err != nil {
		return broker.Backlog{}, err
	}
	var backlog broker.Backlog
	for wanted := see != nil; wanted; backlog.Count++ {
		for _, cursor := range cursors {
			if err := cursor.fill(ctx, c.client); err != nil {
				return broker.Backlog{}, err
			}
		}
		cursors = slices.DeleteFunc(cursors, func(cursor *cursor) bool { return len(cursor.fetched) == 0 })
		if len(cursors) == 0 {
			break
		}
		oldest := slices.MinFunc(cursors, func(a, b *cursor) int {
			return a.fetched[0].Timestamp.Compare(b.fetched[0].Timestamp)
		})
		wanted = see(c.deadLetter(oldest.fetched[0]))
		oldest.fetched = oldest.fetched[1:]
	}
	for _, cursor := range cursors {
		backlog.Count += int64(len(cursor.fetched)) + max(cursor.end-cursor.next, 0)
	}
	return backlog, nil
}

// openCursors spans each partition from the group's offset to the last stable one.
func (c *cluster) openCursors(ctx context.Context) ([]*cursor, error) {
	name := c.settings.Topic
	topic, err := describeTopic(ctx, c.client, name)
	if err != nil {
		return nil, err
	}
	admin := kadm.NewClient(c.client)
	starts, startsErr := admin.ListStartOffsets(ctx, name)
	ends, endsErr := admin.ListCommittedOffsets(ctx, name)
	if err := cmp.Or(startsErr, starts.Error(), endsErr, ends.Error()); err != nil {
		return nil, fmt.Errorf("list the offsets of topic %s: %w", name, err)
	}
	// A first look needs no right to the group: without one, all of the topic is shown.
	drained, err := admin.FetchOffsets(ctx, c.settings.Group)
	if err != nil && !isDenied(err) && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("fetch the offsets of group %s: %w", c.settings.Group, err)
	}
	var cursors []*cursor
	for _, partition := range topic.Partitions.Sorted() {
		number := partition.Partition
		cursors = append(cursors, &cursor{
			topicID:   topic.ID,
			partition: partition,
			next:      max(starts[name][number].Offset, drained[name][number].At),
			end:       ends[name][number].Offset,
		})
	}
	return cursors, nil
}

// cursor reads one partition with bare fetches. Unlike a consumer, these tell how far they got
// when all that they passed was markers, aborted records or the gaps of compaction.
type cursor struct {
	topicID   kadm.TopicID
	partition kadm.PartitionDetail
	next, end int64
	fetched   []*kgo.Record
}

// fill fetches until there is a record to show, or the end.
func (c *cursor) fill(ctx context.Context, client *kgo.Client) error {
	for len(c.fetched) == 0 && c.next < c.end {
		fetched, next, err := c.fetch(ctx, client)
		if err != nil {
			return fmt.Errorf("read topic %s, partition %d: %w", c.partition.Topic, c.partition.Partition, err)
		}
		c.fetched = slices.DeleteFunc(fetched, func(record *kgo.Record) bool { return record.Offset >= c.end })
		if next <= c.next {
			next = c.end
		}
		c.next = next
	}
	return nil
}

func (c *cursor) fetch(ctx context.Context, client *kgo.Client) (records []*kgo.Record, next int64, err error) {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = c.partition.Partition, c.next, peekBytes
	topic := kmsg.NewFetchRequestTopic()
	topic.Topic, topic.TopicID = c.partition.Topic, c.topicID
	topic.Partitions = []kmsg.FetchRequestTopicPartition{partition}
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{topic}
	request.MaxBytes = peekBytes
	request.IsolationLevel = 1 // read_committed

	response, err := request.RequestWith(ctx, client.Broker(int(c.partition.Leader)))
	if err != nil {
		return nil, 0, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return nil, 0, cmp.Or(kerr.ErrorForCode(response.ErrorCode), errors.New("the broker's answer lacks the partition"))
	}
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		Topic:          c.partition.Topic,
		Partition:      c.partition.Partition,
		Offset:         c.next,
		IsolationLevel: kgo.ReadCommitted(),
	}, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	return fetched.Records, next, fetched.Err
}
