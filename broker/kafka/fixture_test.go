package kafka_test

import (
	"context"
	"encoding/base64"
	"slices"
	"strconv"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
	"github.com/lazaret-dlq/lazaret/broker/kafka"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/internal/frameworks"
	"github.com/lazaret-dlq/lazaret/testsuite/brokertest"
)

const (
	workTopic       = "orders"
	workPartitions  = 12
	deadLetterTopic = "orders-dlt"
	group           = "lazaret.orders-dlt"
)

// fixture is a cluster of its own, with a consumer's topic and a dead-letter topic.
type fixture struct {
	cluster *kfake.Cluster
	// client writes to the partition that a record names, and consumes the work topic.
	client   *kgo.Client
	settings config.Kafka
}

func newFixture(tb testing.TB, options ...kfake.Opt) *fixture {
	tb.Helper()
	cluster, err := kfake.NewCluster(append(options,
		kfake.NumBrokers(1), kfake.SeedTopics(workPartitions, workTopic), kfake.SeedTopics(3, deadLetterTopic))...)
	require.NoError(tb, err)
	tb.Cleanup(cluster.Close)
	f := &fixture{cluster: cluster, settings: config.Kafka{
		Brokers: cluster.ListenAddrs(), Topic: deadLetterTopic, OriginTopic: workTopic, IDHeader: "id", TypeHeader: "type",
	}}
	f.client = f.newClient(tb, kgo.ConsumeTopics(workTopic))
	return f
}

func (f *fixture) newClient(tb testing.TB, options ...kgo.Opt) *kgo.Client {
	tb.Helper()
	client, err := kgo.NewClient(append(options,
		kgo.SeedBrokers(f.settings.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()))...)
	require.NoError(tb, err)
	tb.Cleanup(client.Close)
	return client
}

func (f *fixture) open(tb testing.TB) broker.Broker {
	tb.Helper()
	return brokertest.Open(tb, kafka.Adapter(), f.Source())
}

// bury writes records to the dead-letter topic.
func (f *fixture) bury(tb testing.TB, records ...*kgo.Record) {
	tb.Helper()
	for _, record := range records {
		record.Topic = deadLetterTopic
	}
	require.NoError(tb, f.client.ProduceSync(tb.Context(), records...).FirstErr())
}

// capture returns the record as a drain passes it on. The drain goes on.
func (f *fixture) capture(tb testing.TB, record *kgo.Record) lazaret.DeadLetter {
	tb.Helper()
	f.bury(tb, record)
	return brokertest.StartDrain(tb, f.open(tb), nil).Next(tb)
}

// consume returns the next record of the work topic.
func (f *fixture) consume(tb testing.TB) *kgo.Record {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), brokertest.Patience)
	defer cancel()
	for {
		fetches := f.client.PollRecords(ctx, 1)
		require.NoError(tb, fetches.Err())
		if !fetches.Empty() {
			return fetches.Records()[0]
		}
	}
}

// published counts what the work topic holds.
func (f *fixture) published() (count int64) {
	for _, partition := range f.cluster.PartitionInfos(workTopic) {
		count += partition.HighWatermark
	}
	return count
}

func (f *fixture) Source() config.Source {
	return config.Source{Name: "orders", Brokers: config.Brokers{Kafka: new(f.settings)}}
}

func (*fixture) Address() string        { return workTopic }
func (*fixture) Missing() config.Target { return config.Target{Topic: "missing"} }

func (f *fixture) DeadLetter(tb testing.TB, messages ...lazaret.Message) {
	tb.Helper()
	records := make([]*kgo.Record, len(messages))
	for i, message := range messages {
		records[i] = &kgo.Record{Value: message.Body, Headers: headers("id", message.ID, "type", message.Type)}
		for _, header := range message.Headers {
			var value []byte
			switch header.Type {
			case lazaret.TypeNull:
			case lazaret.TypeBytes:
				value, _ = base64.StdEncoding.DecodeString(header.Value)
			default:
				value = []byte(header.Value)
			}
			records[i].Headers = append(records[i].Headers, kgo.RecordHeader{Key: header.Name, Value: value})
		}
	}
	f.bury(tb, records...)
}

func (f *fixture) Receive(tb testing.TB) lazaret.Message {
	tb.Helper()
	record := f.consume(tb)
	message := lazaret.Message{Body: record.Value}
	for _, header := range record.Headers {
		shown := lazaret.StringHeader(header.Key, string(header.Value))
		switch {
		case header.Key == "id":
			message.ID = shown.Value
			continue
		case header.Key == "type":
			message.Type = shown.Value
			continue
		case header.Value == nil:
			shown.Type = lazaret.TypeNull
		case !utf8.Valid(header.Value):
			shown.Type, shown.Value = lazaret.TypeBytes, base64.StdEncoding.EncodeToString(header.Value)
		}
		message.Headers = append(message.Headers, shown)
	}
	return message
}

func (f *fixture) FailNext(tb testing.TB) {
	tb.Helper()
	failed := f.consume(tb)
	f.bury(tb, &kgo.Record{Key: failed.Key, Value: failed.Value, Headers: failed.Headers})
}

func (f *fixture) Unacknowledged(testing.TB) int {
	var committed map[int32]kfake.GroupCommit
	if info := f.cluster.GroupInfo(group); info != nil {
		committed = info.Commits[deadLetterTopic]
	}
	var lag int64
	for _, partition := range f.cluster.PartitionInfos(deadLetterTopic) {
		lag += partition.HighWatermark - committed[partition.Partition].Offset
	}
	return int(lag)
}

func (f *fixture) Forbid(testing.TB) brokertest.Denial {
	denial := f.cluster.Fault(
		kfake.Fault{Topic: workTopic, Err: kerr.TopicAuthorizationFailed, Count: -1},
		kfake.Fault{Topic: deadLetterTopic, Err: kerr.TopicAuthorizationFailed, Count: -1})
	return brokertest.Denial{Source: f.Source(), Cause: "TOPIC_AUTHORIZATION_FAILED", Lift: denial.Remove}
}

func (f *fixture) ReceiveBare(tb testing.TB, count int) {
	tb.Helper()
	consumer := f.newClient(tb, kgo.ConsumerGroup(group), kgo.ConsumeTopics(deadLetterTopic), kgo.DisableAutoCommit(),
		kgo.FetchMaxPartitionBytes(8<<20))
	for count > 0 {
		fetches := consumer.PollFetches(tb.Context())
		require.NoError(tb, fetches.Err())
		require.NoError(tb, consumer.CommitUncommittedOffsets(tb.Context()))
		count -= fetches.NumRecords()
	}
}

// headers takes names and values in turn.
func headers(pairs ...string) []kgo.RecordHeader {
	var built []kgo.RecordHeader
	for pair := range slices.Chunk(pairs, 2) {
		built = append(built, kgo.RecordHeader{Key: pair[0], Value: []byte(pair[1])})
	}
	return built
}

// replayOf is what the engine would publish for a letter.
func replayOf(letter lazaret.DeadLetter, attempt int) broker.Outgoing {
	id := "replay-" + strconv.Itoa(attempt)
	return broker.Outgoing{
		Message:  letter.Message,
		Origin:   letter.Origin,
		ReplayID: id,
		Stamp:    []lazaret.Header{lazaret.StringHeader(lazaret.HeaderReplayID, id)},
		Strip:    frameworks.Strip(letter.Message),
	}
}

func publish(ctx context.Context, opened broker.Broker, topic string, message broker.Outgoing) error {
	to, err := opened.Resolve(message.Origin, config.Target{Topic: topic})
	if err != nil {
		return err
	}
	return opened.Publish(ctx, to, message)
}

// pushed is a message that no broker captured.
func pushed(body string) broker.Outgoing {
	return broker.Outgoing{Message: lazaret.Message{OrderingKey: "order-1", Body: []byte(body)}}
}
