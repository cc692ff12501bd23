package kafka_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
	"github.com/lazaret-dlq/lazaret/internal/frameworks"
	"github.com/lazaret-dlq/lazaret/testsuite/brokertest"
)

// transact writes one record to a partition of the dead-letter topic, and commits or aborts.
func (f *fixture) transact(t *testing.T, partition int32, value string, end kgo.TransactionEndTry) {
	t.Helper()
	client := f.newClient(t, kgo.TransactionalID("writer-"+value))
	require.NoError(t, client.BeginTransaction())
	record := &kgo.Record{Topic: deadLetterTopic, Partition: partition, Value: []byte(value)}
	require.NoError(t, client.ProduceSync(t.Context(), record).FirstErr())
	require.NoError(t, client.EndTransaction(t.Context(), end))
}

// peek returns the bodies shown, stopping after limit of them.
func peek(t *testing.T, opened broker.Broker, limit int) ([]string, broker.Backlog) {
	t.Helper()
	peeker, ok := opened.(broker.Peeker)
	require.True(t, ok)
	var seen []string
	backlog, err := peeker.Peek(t.Context(), func(letter lazaret.DeadLetter) bool {
		seen = append(seen, string(letter.Message.Body))
		return len(seen) < limit
	})
	require.NoError(t, err)
	return seen, backlog
}

func TestCaptureLeavesTheOriginToFrameworks(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.settings.OriginTopic = ""
	at := time.Date(2026, 5, 1, 12, 0, 0, 0, time.UTC)

	letter := f.capture(t, &kgo.Record{Partition: 2, Key: []byte("order-7"), Timestamp: at})

	require.Equal(t, lazaret.Origin{
		Broker: "kafka", Sequence: new(int64(0)), Stream: "orders-dlt/2", DeliveryID: "orders-dlt/2/0@1777636800000", EnqueuedAt: at,
	}, letter.Origin)
	require.Equal(t, "order-7", letter.Message.OrderingKey)
}

func TestAFrameworksNumbersAreReadWhetherBinaryOrText(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		headers   []kgo.RecordHeader
		partition int32
		offset    int64
	}{
		{headers("kafka_dlt-original-topic", "first", "kafka_dlt-original-topic", workTopic,
			"kafka_dlt-original-partition", "\x00\x00\x00\x31", "kafka_dlt-original-offset", "\x00\x00\x00\x00\x00\x00\x01\x00"), 49, 256},
		{headers("kafka_dlt-original-topic", workTopic,
			"kafka_dlt-original-partition", "\x00\x00\x00\xFF", "kafka_dlt-original-offset", "\x00\x00\x00\x00\x00\x00\x00\x80"), 255, 128},
		{headers("__connect.errors.topic", workTopic, "__connect.errors.partition", "1234", "__connect.errors.offset", "12345678"), 1234, 12345678},
	} {
		f := newFixture(t)
		f.settings.OriginTopic = ""
		letter := f.capture(t, &kgo.Record{Headers: test.headers})

		frameworks.Read(&letter)

		require.Equal(t, workTopic, letter.Origin.Address)
		require.Equal(t, test.partition, *letter.Origin.Partition)
		require.Equal(t, test.offset, *letter.Origin.Sequence)
	}
}

func TestAnOddRecordIsKeptAndReplayed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	odd := &kgo.Record{Key: []byte{0, 0, 0, 7}, Headers: headers("\xFF", "x"), Timestamp: time.UnixMilli(253402300800000)}

	letter := f.capture(t, odd)

	_, err := json.Marshal(letter)
	require.NoError(t, err)
	require.Equal(t, "base64:AAAABw==", letter.Message.OrderingKey)
	require.NoError(t, publish(t.Context(), f.open(t), workTopic, replayOf(letter, 1)))
	replayed := f.consume(t)
	require.Equal(t, odd.Key, replayed.Key)
	require.Equal(t, odd.Headers[0], replayed.Headers[0])
}

func TestTransactionsLeaveNoAbortedRecordAndNoBacklog(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.transact(t, 0, "aborted", kgo.TryAbort)
	f.transact(t, 0, "committed", kgo.TryCommit)
	f.transact(t, 1, "aborted-last", kgo.TryAbort)
	opened := f.open(t)

	seen, backlog := peek(t, opened, 10)
	require.Equal(t, []string{"committed"}, seen)
	require.Equal(t, broker.Backlog{Count: 1}, backlog)

	drain := brokertest.StartDrain(t, opened, nil)
	require.Equal(t, "committed", string(drain.Next(t).Message.Body))
	brokertest.AwaitUnacknowledged(t, f, 0)
	f.bury(t, &kgo.Record{Value: []byte("next")})
	require.Equal(t, "next", string(drain.Next(t).Message.Body))
	brokertest.AwaitUnacknowledged(t, f, 0)

	seen, backlog = peek(t, opened, 10)
	require.Empty(t, seen)
	require.Zero(t, backlog)
}

func TestPeekShowsTheOldestFirstAndJoinsNoGroup(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	start := time.Now()
	for i := range 7 {
		f.bury(t, &kgo.Record{Partition: int32(2 - i%3), Value: fmt.Append(nil, i), Timestamp: start.Add(time.Duration(i) * time.Second)})
	}
	f.cluster.Fault(kfake.Fault{Group: group, Err: kerr.GroupAuthorizationFailed, Count: -1})

	seen, backlog := peek(t, f.open(t), 4)

	require.Equal(t, []string{"0", "1", "2", "3"}, seen)
	require.Equal(t, broker.Backlog{Count: 7}, backlog)
	require.Nil(t, f.cluster.GroupInfo(group))
}

func TestPeekReadsOnThroughSeveralFetches(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for range 5 {
		f.bury(t, &kgo.Record{Value: make([]byte, 700_000)})
	}

	seen, backlog := peek(t, f.open(t), 10)

	require.Len(t, seen, 5)
	require.Equal(t, broker.Backlog{Count: 5}, backlog)
}

func TestAFailedCommitIsToldAndTheRecordComesAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.bury(t, &kgo.Record{Value: []byte("once")})
	refusal := f.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.GroupAuthorizationFailed, Count: -1})
	opened := f.open(t)

	drain := brokertest.StartDrain(t, opened, nil)
	first := drain.Next(t)
	require.ErrorIs(t, drain.Problem(t), kerr.GroupAuthorizationFailed)
	refusal.Remove()

	require.Equal(t, first, brokertest.StartDrain(t, opened, nil).Next(t))
	brokertest.AwaitUnacknowledged(t, f, 0)
}

func TestAnUnreadablePartitionIsToldAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.bury(t, &kgo.Record{Partition: 0, Value: []byte("unreadable")})
	f.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Partitions: []int32{0}, Err: kerr.UnsupportedCompressionType, Count: -1})

	drain := brokertest.StartDrain(t, f.open(t), nil)
	require.ErrorContains(t, drain.Problem(t), "partition 0: UNSUPPORTED_COMPRESSION_TYPE")
	f.bury(t, &kgo.Record{Partition: 1, Value: []byte("sound")})

	require.Equal(t, "sound", string(drain.Next(t).Message.Body))
	brokertest.AwaitUnacknowledged(t, f, 1)
}

func TestABrokenSourceNeverPassesForAnEmptyOne(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		breakIt func(*fixture)
		cause   string
	}{
		"no such topic": {func(f *fixture) { f.settings.Topic = "missing" }, "UNKNOWN_TOPIC_OR_PARTITION"},
		"no right to the group": {func(f *fixture) {
			f.cluster.Fault(kfake.Fault{Group: group, Err: kerr.GroupAuthorizationFailed, Count: -1})
		}, "GROUP_AUTHORIZATION_FAILED"},
		"no right to read": {func(f *fixture) {
			f.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.TopicAuthorizationFailed, Count: -1})
		}, "TOPIC_AUTHORIZATION_FAILED"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			test.breakIt(f)
			require.ErrorContains(t, brokertest.StartDrain(t, f.open(t), nil).Problem(t), test.cause)
		})
	}
}

func TestATopicDeletedUnderAnIdleDrainIsNoticed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.bury(t, &kgo.Record{})
	drain := brokertest.StartDrain(t, f.open(t), nil)
	brokertest.AwaitUnacknowledged(t, f, 0)

	require.NoError(t, f.cluster.DeleteTopic(deadLetterTopic))

	require.ErrorContains(t, drain.Problem(t), "UNKNOWN_TOPIC")
}

func TestTwoNodesShareATopicWithoutRepeats(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	kept := make(chan string, 100)
	keep := func(_ context.Context, letters []lazaret.DeadLetter) error {
		for _, letter := range letters {
			kept <- letter.Origin.DeliveryID
		}
		return nil
	}
	for members := 1; members <= 2; members++ {
		brokertest.StartDrain(t, f.open(t), keep)
		f.bury(t, &kgo.Record{Partition: 0}, &kgo.Record{Partition: 1}, &kgo.Record{Partition: 2})
		_, err := f.cluster.WaitGroupStable(t.Context(), group, members)
		require.NoError(t, err)
	}
	f.bury(t, &kgo.Record{Partition: 0}, &kgo.Record{Partition: 1}, &kgo.Record{Partition: 2})

	brokertest.AwaitUnacknowledged(t, f, 0)
	require.Len(t, kept, 9)
}

func TestACountFetchesNoRecords(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.bury(t, &kgo.Record{Partition: 0}, &kgo.Record{Partition: 0}, &kgo.Record{Partition: 2})
	f.cluster.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		t.Error("records were fetched")
		return nil, nil, false
	})
	peeker, ok := f.open(t).(broker.Peeker)
	require.True(t, ok)

	backlog, err := peeker.Peek(t.Context(), nil)

	require.NoError(t, err)
	require.Equal(t, broker.Backlog{Count: 3}, backlog)
}
