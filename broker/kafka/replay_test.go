package kafka_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/testsuite/brokertest"
)

func TestRepeatedHeadersAreShownAndReplayedInOrder(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	letter := f.capture(t, &kgo.Record{Headers: headers(
		"a", "1", "kafka_dlt-original-topic", "first", "b", "x", "a", "2", "kafka_dlt-original-topic", "last")})

	require.Len(t, letter.Message.Headers, 5)
	topic, _ := letter.Message.Header("kafka_dlt-original-topic")
	require.Equal(t, "last", topic.Value)
	require.NoError(t, publish(t.Context(), f.open(t), workTopic, replayOf(letter, 1)))
	require.Equal(t, headers("a", "1", "b", "x", "a", "2", lazaret.HeaderReplayID, "replay-1"), f.consume(t).Headers)
}

func TestNilAndEmptyStayDifferent(t *testing.T) {
	t.Parallel()
	for shown, value := range map[lazaret.HeaderType][]byte{lazaret.TypeNull: nil, lazaret.TypeString: {}} {
		f := newFixture(t)
		letter := f.capture(t, &kgo.Record{Key: value, Value: value, Headers: []kgo.RecordHeader{{Key: "h", Value: value}}})
		require.Equal(t, value, letter.Message.Body)
		require.Equal(t, []lazaret.Header{{Name: "h", Type: shown}}, letter.Message.Headers)

		require.NoError(t, publish(t.Context(), f.open(t), workTopic, replayOf(letter, 1)))
		replayed := f.consume(t)
		require.Equal(t, [][]byte{value, value, value}, [][]byte{replayed.Key, replayed.Value, replayed.Headers[0].Value})
	}
}

func TestHeadersDoNotGrowOverManyReplays(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	opened := f.open(t)
	drain := brokertest.StartDrain(t, opened, nil)
	failure := headers("kafka_dlt-exception-stacktrace", strings.Repeat("at x\n", 12_000), "retry_topic-attempts", "\x00\x00\x00\x03")

	delivered := headers("tenant", "acme")
	for round := range 20 {
		f.bury(t, &kgo.Record{Headers: append(delivered, failure...)})
		replay := replayOf(drain.Next(t), round)
		require.NoError(t, publish(t.Context(), opened, workTopic, replay))
		delivered = f.consume(t).Headers
		require.Equal(t, headers("tenant", "acme", lazaret.HeaderReplayID, replay.ReplayID), delivered)
	}
}

func TestAReplayGoesToTheOriginalPartitionOrElseTheKeys(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	opened := f.open(t)
	// Java's murmur2 of "foobar" is -790332482, which it makes positive by clearing the top bit.
	const hashed = (-790332482 & 0x7FFFFFFF) % workPartitions
	for name, test := range map[string]struct {
		origin lazaret.Origin
		want   int32
	}{
		"recorded":          {lazaret.Origin{Broker: "kafka", Address: workTopic, Partition: new(int32(11))}, 11},
		"not recorded":      {lazaret.Origin{Broker: "kafka", Address: workTopic}, hashed},
		"no longer there":   {lazaret.Origin{Broker: "kafka", Address: workTopic, Partition: new(int32(49))}, hashed},
		"of another topic":  {lazaret.Origin{Broker: "kafka", Address: "other", Partition: new(int32(11))}, hashed},
		"typed by a sender": {lazaret.Origin{Address: workTopic, Partition: new(int32(11))}, hashed},
	} {
		message := broker.Outgoing{Message: lazaret.Message{OrderingKey: "foobar"}, Origin: test.origin}
		require.NoError(t, publish(t.Context(), opened, workTopic, message))
		require.Equal(t, test.want, f.consume(t).Partition, name)
	}
}

func TestAReplayHasANewTimestampUnlessToldToKeepIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	then := time.Now().Add(-time.Hour).Truncate(time.Millisecond)
	letter := f.capture(t, &kgo.Record{Timestamp: then})

	for _, keep := range []bool{false, true} {
		f.settings.KeepTimestamp = keep
		require.NoError(t, publish(t.Context(), f.open(t), workTopic, replayOf(letter, 1)))
		require.Equal(t, keep, f.consume(t).Timestamp.Equal(then))
	}
}

func TestTheFirstNativeFormStaysReadable(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	opened := f.open(t)
	const fields = `{"key":"azE=","headers":[{"name":"YQ==","value":null},{"name":"YQ==","value":"MQ=="}],"timestamp_ms":1}`
	stored := func(native string) broker.Outgoing {
		return broker.Outgoing{Message: lazaret.Message{Native: []byte(native)}}
	}

	require.NoError(t, publish(t.Context(), opened, workTopic, stored("kafka/1\n"+fields)))
	replayed := f.consume(t)
	require.Equal(t, "k1", string(replayed.Key))
	require.Equal(t, []kgo.RecordHeader{{Key: "a"}, {Key: "a", Value: []byte("1")}}, replayed.Headers)
	require.ErrorIs(t, publish(t.Context(), opened, workTopic, stored("kafka/2\n"+fields)), lazaret.ErrPermanent)
}

func TestAReplayIsAFanOutUnlessTheSettingsNarrowIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	origin := lazaret.Origin{Broker: "kafka", Address: workTopic}

	toAll, err := f.open(t).Resolve(origin, config.Target{})
	require.NoError(t, err)
	require.True(t, toAll.FanOut)

	ownNamed, err := f.open(t).Resolve(origin, config.Target{Topic: workTopic})
	require.NoError(t, err)
	require.True(t, ownNamed.FanOut, "naming the topic that failed narrows nothing")

	named, err := f.open(t).Resolve(origin, config.Target{Topic: "orders-retry"})
	require.NoError(t, err)
	require.False(t, named.FanOut)
	require.Equal(t, "orders-retry", named.Address)

	f.settings.TargetHeader = &config.KafkaHeader{Name: "only-for", Value: "billing"}
	opened := f.open(t)
	marked, err := opened.Resolve(origin, config.Target{})
	require.NoError(t, err)
	require.False(t, marked.FanOut)
	require.NotEqual(t, toAll.Name, marked.Name)
	letter := f.capture(t, &kgo.Record{Headers: headers("only-for", "shipping")})
	require.NoError(t, opened.Publish(t.Context(), marked, broker.Outgoing{Message: letter.Message}))
	require.Equal(t, headers("only-for", "billing"), f.consume(t).Headers)
}

func TestResolveRefusesWhatIsNoDestination(t *testing.T) {
	t.Parallel()
	opened := newFixture(t).open(t)
	for address, want := range map[string]string{"": "replay_to", "not a topic": "not the name", deadLetterTopic: "itself"} {
		_, err := opened.Resolve(lazaret.Origin{Broker: "kafka", Address: address}, config.Target{})
		require.ErrorContains(t, err, want)
	}
	_, err := opened.Resolve(lazaret.Origin{}, config.Target{Queue: workTopic})
	require.ErrorContains(t, err, "not a queue")
}

// noise is text that does not compress.
func noise(size int) string {
	raw := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(raw)
	return string(raw)
}

func TestTheTopicsLimitDecidesWhatIsTooLarge(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	require.NoError(t, f.cluster.CreateTopic("large", 1, map[string]string{"max.message.bytes": "4000000"}))
	require.NoError(t, f.cluster.CreateTopic("small", 1, map[string]string{"max.message.bytes": "2048"}))
	opened := f.open(t)
	require.NoError(t, publish(t.Context(), opened, "large", pushed(noise(2_000_000))))

	// Each fits alone but for the first, and any two in a batch do not.
	errs := make([]error, 32)
	var callers sync.WaitGroup
	callers.Go(func() { errs[0] = publish(t.Context(), opened, "small", pushed(noise(3000))) })
	for i := 1; i < len(errs); i++ {
		callers.Go(func() { errs[i] = publish(t.Context(), opened, "small", pushed(noise(1200+i))) })
	}
	callers.Wait()

	require.ErrorIs(t, errs[0], lazaret.ErrPermanent)
	require.ErrorIs(t, errs[0], kerr.MessageTooLarge)
	require.NoError(t, errors.Join(errs[1:]...))
	require.EqualValues(t, len(errs)-1, f.cluster.PartitionInfo("small", 0).HighWatermark)
}

func TestALostAnswerAddsNoCopy(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	lost := f.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.RequestTimedOut})

	require.NoError(t, publish(t.Context(), f.open(t), workTopic, pushed("once")))

	require.Equal(t, 1, lost.Hits())
	require.EqualValues(t, 1, f.published())
}

func TestAPublishThatGetsNoAnswerIsUncertain(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	f.cluster.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		giveUp()
		return nil, nil, true
	})

	require.ErrorIs(t, publish(ctx, f.open(t), workTopic, pushed("perhaps")), lazaret.ErrUncertain)
}

func TestAPublishToAClusterThatIsAwayMayBeTriedAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.cluster.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		f.cluster.KeepControl()
		return nil, errors.New("hang up"), true
	})

	err := publish(t.Context(), f.open(t), workTopic, pushed("later"))

	require.Error(t, err)
	require.NotErrorIs(t, err, lazaret.ErrUncertain)
	require.NotErrorIs(t, err, lazaret.ErrPermanent)
}

func TestTheTypedHeadersOfAPushedMessageBecomeBytes(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	message := pushed("typed")
	message.Message.Headers = []lazaret.Header{
		{Name: "count", Type: lazaret.TypeInt, Value: "7"},
		{Name: "raw", Type: lazaret.TypeBytes, Value: "/wA="},
		{Name: "list", Type: lazaret.TypeList, Items: []lazaret.Header{{Type: lazaret.TypeBool, Value: "true"}}},
		{Name: "unset", Type: lazaret.TypeNull},
	}

	require.NoError(t, publish(t.Context(), f.open(t), workTopic, message))

	want := headers("count", "7", "raw", "\xFF\x00", "list", `[{"type":"bool","value":"true"}]`)
	require.Equal(t, append(want, kgo.RecordHeader{Key: "unset"}), f.consume(t).Headers)
}
