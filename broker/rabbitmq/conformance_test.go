//go:build services

package rabbitmq_test

import (
	"fmt"
	"os"
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker/rabbitmq"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/testsuite/brokertest"
	rabbittest "github.com/lazaret-dlq/lazaret/testsuite/rabbitmq"
	"github.com/lazaret-dlq/lazaret/testsuite/storesink"
)

func TestMain(m *testing.M) { os.Exit(rabbittest.Main(m)) }

var queueTypes = []rabbittest.QueueType{rabbittest.Classic, rabbittest.Quorum}

// forEachQueueType runs a test in parallel on both kinds of queue.
func forEachQueueType(t *testing.T, test func(t *testing.T, kind rabbittest.QueueType)) {
	t.Helper()
	for _, kind := range queueTypes {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	forEachQueueType(t, func(t *testing.T, kind rabbittest.QueueType) { brokertest.Run(t, harness(kind)) })
}

func BenchmarkDrain(b *testing.B) {
	for _, kind := range queueTypes {
		b.Run(string(kind), func(b *testing.B) { brokertest.BenchmarkDrain(b, harness(kind), storesink.New) })
	}
}

func harness(kind rabbittest.QueueType) brokertest.Harness {
	return brokertest.Harness{
		Adapter:      rabbitmq.Adapter(),
		Capabilities: brokertest.Capabilities{MessageID: true, MessageType: true, Properties: true, Ordered: true},
		Headers:      brokertest.Headers(values(2)),
		NewFixture: func(tb testing.TB) brokertest.Fixture {
			return fixture{rabbittest.Shared(tb).NewQueues(tb, kind)}
		},
	}
}

// values generates every type of AMQP 0-9-1, nested up to that depth.
func values(depth int) *rapid.Generator[lazaret.Header] {
	scalars := rapid.OneOf(
		brokertest.CommonValues(), brokertest.BoolValues(), brokertest.IntValues(), brokertest.FloatValues(),
		brokertest.TimeValues(), rapid.Just(lazaret.Header{Type: lazaret.TypeNull}),
		numbers("int8", rapid.Int8()), numbers("int16", rapid.Int16()), numbers("int32", rapid.Int32()),
		numbers("uint8", rapid.Uint8()), numbers("uint16", rapid.Uint16()), numbers("uint32", rapid.Uint32()),
		numbers("float32", rapid.Float32()),
		brokertest.Values("decimal", rapid.IntRange(0, 1<<30), func(n int) string { return strconv.Itoa(n) + "e-2" }),
	)
	if depth == 0 {
		return scalars
	}
	container := func(kind lazaret.HeaderType, items *rapid.Generator[[]lazaret.Header]) *rapid.Generator[lazaret.Header] {
		return rapid.Map(items, func(items []lazaret.Header) lazaret.Header { return lazaret.Header{Type: kind, Items: items} })
	}
	return rapid.OneOf(scalars,
		container(lazaret.TypeTable, brokertest.Headers(values(depth-1))),
		container(lazaret.TypeList, rapid.SliceOfN(values(depth-1), 0, 4)))
}

func numbers[T any](kind lazaret.HeaderType, of *rapid.Generator[T]) *rapid.Generator[lazaret.Header] {
	return brokertest.Values(kind, of, func(number T) string { return fmt.Sprint(number) })
}

type fixture struct{ queues *rabbittest.Queues }

func sourceOf(settings *config.RabbitMQ) config.Source {
	return config.Source{Name: "orders", Brokers: config.Brokers{RabbitMQ: settings}}
}

func (f fixture) Source() config.Source  { return sourceOf(f.queues.Settings()) }
func (f fixture) Address() string        { return f.queues.Work }
func (f fixture) Missing() config.Target { return config.Target{Queue: f.queues.Work + ".missing"} }
func (f fixture) FailNext(tb testing.TB) { f.queues.Reject(tb, f.queues.Work) }

func (f fixture) Unacknowledged(tb testing.TB) int {
	return f.queues.Server.Depth(tb, f.queues.DeadLetters)
}

func (f fixture) DeadLetter(tb testing.TB, messages ...lazaret.Message) {
	publishings := make([]amqp.Publishing, len(messages))
	for i, message := range messages {
		publishings[i] = amqp.Publishing{
			MessageId: message.ID, Type: message.Type, ContentType: message.ContentType, CorrelationId: message.CorrelationID,
			DeliveryMode: amqp.Persistent, Headers: rabbitmq.BuildTable(message.Headers), Body: message.Body,
		}
	}
	f.queues.DeadLetter(tb, publishings...)
}

func (f fixture) Receive(tb testing.TB) lazaret.Message {
	got := f.queues.Receive(tb, f.queues.Work)
	delete(got.Headers, "x-delivery-count")
	return lazaret.Message{
		ID: got.MessageId, Type: got.Type, ContentType: got.ContentType, CorrelationID: got.CorrelationId,
		Headers: rabbitmq.ShowTable(got.Headers), Body: got.Body,
	}
}

func (f fixture) Forbid(tb testing.TB) brokertest.Denial {
	user := f.queues.Server.NewUser(tb, rabbittest.Rights{})
	source := f.Source()
	source.RabbitMQ.URL = user.URL
	return brokertest.Denial{Source: source, Cause: "ACCESS_REFUSED", Secret: user.Password}
}

// ReceiveBare has the adapter's default window, and acknowledges many messages at a time.
func (f fixture) ReceiveBare(tb testing.TB, count int) {
	channel := f.queues.Server.Channel(tb)
	require.NoError(tb, channel.Qos(500, 0, false))
	deliveries, err := channel.Consume(f.queues.DeadLetters, "", false, false, false, false, nil)
	require.NoError(tb, err)
	for received := 1; received <= count; received++ {
		if delivery := <-deliveries; received%100 == 0 || received == count {
			require.NoError(tb, delivery.Ack(true))
		}
	}
}
