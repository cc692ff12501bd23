package servicebus

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
	"github.com/lazaret-dlq/lazaret/broker/servicebus/wire"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/testsuite/brokertest"
	double "github.com/lazaret-dlq/lazaret/testsuite/servicebus"
)

const (
	orders     = "orders"
	ordersDead = orders + double.DeadLetterSuffix
)

// rig is a double with the queue "orders".
type rig struct {
	*double.Server

	tb testing.TB
}

func startRig(tb testing.TB, options double.Options, queue double.QueueOptions) *rig {
	tb.Helper()
	server, err := double.Start(options)
	require.NoError(tb, err)
	tb.Cleanup(server.Close)
	require.NoError(tb, server.CreateQueue(orders, queue))
	return &rig{Server: server, tb: tb}
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	return startRig(t, double.Options{}, double.QueueOptions{})
}

// topic adds "events", with the subscriptions "billing" and "shipping".
func (r *rig) topic(billing, shipping double.SubscriptionOptions) {
	r.tb.Helper()
	require.NoError(r.tb, r.CreateTopic("events", double.TopicOptions{}))
	require.NoError(r.tb, r.CreateSubscription("events", "billing", billing))
	require.NoError(r.tb, r.CreateSubscription("events", "shipping", shipping))
}

func (r *rig) open(settings config.ServiceBus) *bus {
	r.tb.Helper()
	if settings.Namespace == "" {
		settings.ConnectionString = r.ConnectionString()
	}
	opened, ok := brokertest.Open(r.tb, Adapter(), sourceOf(settings)).(*bus)
	require.True(r.tb, ok)
	return opened
}

func (r *rig) openOrders() *bus { return r.open(config.ServiceBus{Queue: orders}) }

// fixture is the plain SDK on the entity that the settings name.
func (r *rig) fixture(settings config.ServiceBus) *sdkFixture {
	settings.ConnectionString = r.ConnectionString()
	path := entity{settings.Queue, settings.Topic, settings.Subscription}.path()
	return newSDKFixture(r.tb, settings, func(testing.TB) int { return r.DeadLetterCount(path) })
}

func (r *rig) put(path string, messages ...wire.Message) {
	r.tb.Helper()
	for _, message := range messages {
		require.NoError(r.tb, r.Put(path, message))
	}
}

func (r *rig) awaitEmpty(path string) {
	r.tb.Helper()
	await(r.tb, func() bool { return r.Count(path) == 0 })
}

func await(tb testing.TB, condition func() bool) {
	tb.Helper()
	require.Eventually(tb, condition, brokertest.Patience, 5*time.Millisecond)
}

// captureOne drains one dead letter, and returns it as the store would give it back.
func (r *rig) captureOne(from *bus) lazaret.DeadLetter {
	r.tb.Helper()
	drain := brokertest.StartDrain(r.tb, from, nil)
	letter := drain.Next(r.tb)
	r.awaitEmpty(from.readPath())
	drain.Stop(r.tb)
	return stored(r.tb, letter)
}

// roundTrip plants a dead letter, captures and replays it, and returns what the queue then holds.
func (r *rig) roundTrip(message wire.Message) (lazaret.DeadLetter, wire.Message) {
	r.tb.Helper()
	r.put(ordersDead, message)
	letter := r.captureOne(r.openOrders())
	require.NoError(r.tb, replay(r.tb, r.openOrders(), letter, "replay-1"))
	return letter, r.last(orders)
}

func (r *rig) last(path string) wire.Message {
	r.tb.Helper()
	messages := r.Messages(path)
	require.NotEmpty(r.tb, messages)
	return messages[len(messages)-1]
}

func stored(t require.TestingT, letter lazaret.DeadLetter) lazaret.DeadLetter {
	encoded, err := json.Marshal(letter)
	require.NoError(t, err)
	var decoded lazaret.DeadLetter
	require.NoError(t, json.Unmarshal(encoded, &decoded))
	return decoded
}

func outgoing(letter lazaret.DeadLetter, replayID string) broker.Outgoing {
	return broker.Outgoing{
		Message: letter.Message, Origin: letter.Origin, ReplayID: replayID,
		Stamp: []lazaret.Header{lazaret.StringHeader(lazaret.HeaderReplayID, replayID)},
	}
}

func resolve(tb testing.TB, through *bus, origin lazaret.Origin) broker.Destination {
	tb.Helper()
	to, err := through.Resolve(origin, config.Target{})
	require.NoError(tb, err)
	return to
}

func replay(tb testing.TB, through *bus, letter lazaret.DeadLetter, replayID string) error {
	tb.Helper()
	return through.Publish(patient(tb), resolve(tb, through, letter.Origin), outgoing(letter, replayID))
}

// plain returns a message whose id and body are that text, with those application properties.
func plain(id string, properties ...wire.Entry) wire.Message {
	return wire.Message{Properties: wire.List{wire.String(id)}, Application: properties, Body: wire.DataBody([]byte(id))}
}

func property(name string, value wire.Value) wire.Entry {
	return wire.Entry{Key: wire.String(name), Value: value}
}

func valueMessage(value wire.Value) wire.Message { return wire.Message{Body: wire.ValueBody(value)} }

// viaSDK returns the message as go-amqp encodes it.
func viaSDK(t require.TestingT, message *amqp.Message) wire.Message {
	encoded, err := message.MarshalBinary()
	require.NoError(t, err)
	parsed, unread := wire.ParseMessage(encoded)
	require.Empty(t, unread)
	return parsed
}
