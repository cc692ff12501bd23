package servicebus

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
	"github.com/lazaret-dlq/lazaret/broker/servicebus/wire"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/testsuite/brokertest"
	double "github.com/lazaret-dlq/lazaret/testsuite/servicebus"
)

var pushed = lazaret.DeadLetter{Message: lazaret.Message{ID: "m1", Body: []byte("{}")}}

func TestOnePublishSendsAtMostOneCopyAndSaysWhatIsKnown(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		operation double.Operation
		fault     double.Fault
		copies    int
		uncertain bool
	}{
		"throttled at the attach":   {double.OnAttach, double.Busy, 0, false},
		"cut off at the attach":     {double.OnAttach, double.Disconnect, 0, false},
		"throttled at the send":     {double.OnSend, double.Busy, 0, false},
		"cut off before it arrives": {double.OnSend, double.Disconnect, 0, true},
		"cut off after it arrives":  {double.OnSend, double.ApplyThenDisconnect, 1, true},
		"detached after it arrives": {double.OnSend, double.ApplyThenDetach, 1, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			source := r.openOrders()
			r.Fail(test.operation, test.fault)

			err := replay(t, source, pushed, "replay-1")

			require.Error(t, err)
			require.NotErrorIs(t, err, lazaret.ErrPermanent)
			require.Equal(t, test.uncertain, errors.Is(err, lazaret.ErrUncertain), "%v", err)
			require.Equal(t, test.copies, r.Count(orders))
			require.NoError(t, replay(t, source, pushed, "replay-2"), "the next publish is unharmed")
			require.Equal(t, test.copies+1, r.Count(orders))
		})
	}
}

func TestARefusedReattachIsNotTakenForARefusedMessage(t *testing.T) {
	r := newRig(t)
	source := r.openOrders()
	require.NoError(t, replay(t, source, pushed, "replay-1"))
	r.Fail(double.OnSend, double.ApplyThenDetach)
	r.Fail(double.OnAttach, double.Busy)

	require.ErrorIs(t, replay(t, source, pushed, "replay-2"), lazaret.ErrUncertain)
	require.Equal(t, 2, r.Count(orders))
}

// A publish that overtakes the news of the loss cannot know its outcome, and must say so.
func TestAPublishAfterALostLinkArrivesOnceOrIsUncertain(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*double.Server){"detached": (*double.Server).DetachLinks, "dropped": (*double.Server).DropConnections} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			source := r.openOrders()
			require.NoError(t, replay(t, source, pushed, "replay-1"))
			lose(r.Server)

			if err := replay(t, source, pushed, "replay-2"); err != nil {
				require.ErrorIs(t, err, lazaret.ErrUncertain)
				require.NoError(t, replay(t, source, pushed, "replay-2"))
			}
			require.Equal(t, 2, r.Count(orders))
		})
	}
}

func TestASenderThatIsKnownToBeClosedIsReplacedWithinThePublish(t *testing.T) {
	r := newRig(t)
	source := r.openOrders()
	require.NoError(t, replay(t, source, pushed, "replay-1"))
	source.senders.byEntity[orders].connection.close()

	require.NoError(t, replay(t, source, pushed, "replay-2"))
	require.Equal(t, 2, r.Count(orders))
}

func TestAPublishCancelledBeforeItIsWrittenIsWorthAnotherTry(t *testing.T) {
	r := newRig(t)
	r.Fail(double.OnAttach, double.Disconnect)
	source := r.openOrders()
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()

	err := source.Publish(cancelled, resolve(t, source, pushed.Origin), outgoing(pushed, "replay-1"))

	require.Error(t, err)
	require.NotErrorIs(t, err, lazaret.ErrUncertain)
	require.NotErrorIs(t, err, lazaret.ErrPermanent)
}

func TestADeadLetterNearTheLimitFitsOnceTheBrokersFieldsAreGone(t *testing.T) {
	r := newRig(t)
	const limit = 256 << 10
	large := reasoned("m1", "X", strings.Repeat("d", 4096))
	large.Body = wire.DataBody(make([]byte, limit-100))
	letter, replayed := r.roundTrip(large)
	require.Equal(t, large.Body, replayed.Body)

	letter.Message.Body = make([]byte, limit)
	err := replay(t, r.openOrders(), letter, "replay-2")
	require.ErrorIs(t, err, lazaret.ErrPermanent)
	require.ErrorContains(t, err, "larger than the entity allows")
}

func TestASessionIsCapturedWithItsOrderAndReplayedIntoItself(t *testing.T) {
	t.Parallel()
	r := startRig(t, double.Options{}, double.QueueOptions{RequiresSession: true})
	producer, ctx := r.fixture(config.ServiceBus{Queue: orders}).sender, patient(t)
	for _, id := range []string{"1", "2", "3"} {
		require.NoError(t, producer.SendMessage(ctx, &azservicebus.Message{MessageID: &id, SessionID: new("cart-7"), PartitionKey: new("cart-7")}, nil))
	}
	session, err := newClient(t, r.ConnectionString()).AcceptNextSessionForQueue(ctx, orders, nil)
	require.NoError(t, err)
	receiveThree := func() (messages []*azservicebus.ReceivedMessage) {
		for range 3 {
			next, err := session.ReceiveMessages(ctx, 1, nil)
			require.NoError(t, err)
			messages = append(messages, next...)
		}
		return messages
	}
	failed := receiveThree()
	for _, i := range []int{2, 0, 1} {
		require.NoError(t, session.DeadLetterMessage(ctx, failed[i], nil))
	}
	source := r.openOrders()

	letters := byID(t, brokertest.StartDrain(t, source, nil), 3)

	for i, id := range []string{"1", "2", "3"} {
		require.Equal(t, "cart-7", letters[id].Message.OrderingKey)
		require.Equal(t, int64(i+1), *letters[id].Origin.Sequence)
		require.NoError(t, replay(t, source, letters[id], "replay-"+id))
	}
	for i, message := range receiveThree() {
		require.Equal(t, failed[i].MessageID, message.MessageID)
		require.Equal(t, "cart-7", *message.PartitionKey)
	}
	err = replay(t, source, pushed, "replay-4")
	require.ErrorIs(t, err, lazaret.ErrPermanent)
	require.ErrorContains(t, err, "session id")
}

func inspect(t *testing.T, source *bus, origin lazaret.Origin) broker.Traits {
	t.Helper()
	traits, err := source.Inspect(patient(t), resolve(t, source, origin))
	require.NoError(t, err)
	return traits
}

func deduplicating(t *testing.T, settings config.ServiceBus) (*rig, *bus, lazaret.DeadLetter) {
	t.Helper()
	t.Parallel()
	r := startRig(t, double.Options{}, double.QueueOptions{DuplicateWindow: 10 * time.Minute})
	r.fixture(settings).DeadLetter(t, pushed.Message)
	source := r.open(settings)
	return r, source, r.captureOne(source)
}

func TestAReplayArrivesOnceTheInspectedDuplicateWindowHasPassed(t *testing.T) {
	r, source, letter := deduplicating(t, config.ServiceBus{Queue: orders})
	traits := inspect(t, source, letter.Origin)
	require.Equal(t, broker.Traits{DuplicateWindow: 10 * time.Minute}, traits)

	require.NoError(t, replay(t, source, letter, "replay-1"))
	require.Zero(t, r.Count(orders), "within the window it is accepted and dropped")

	r.Advance(traits.DuplicateWindow)
	require.NoError(t, replay(t, source, letter, "replay-2"))
	require.Equal(t, "m1", r.last(orders).Properties.At(wire.PropertyMessageID).Text())
}

func TestAFreshIDPassesDuplicateDetectionOncePerAttempt(t *testing.T) {
	r, source, letter := deduplicating(t, config.ServiceBus{Queue: orders, FreshID: true})
	require.Zero(t, inspect(t, source, letter.Origin).DuplicateWindow)

	require.NoError(t, replay(t, source, letter, "replay-1"))
	require.NoError(t, replay(t, source, letter, "replay-1"))
	require.Equal(t, 1, r.Count(orders))

	r.fixture(config.ServiceBus{Queue: orders}).FailNext(t)
	require.NoError(t, replay(t, source, r.captureOne(source), "replay-2"))
	require.Equal(t, "m1", r.last(orders).Application.Get(lazaret.HeaderOriginalID).Text(), "the first id outlives later attempts")
}

func TestAReplayToASubscriptionReachesOthersOnlyAsAFanOut(t *testing.T) {
	t.Parallel()
	const billing, shipping = "events/Subscriptions/billing", "events/Subscriptions/shipping"
	for name, test := range map[string]struct {
		property string
		target   config.Target
		fanOut   bool
		copies   map[string]int
	}{
		"by default":             {"", config.Target{}, true, map[string]int{billing: 1, shipping: 1}},
		"with its topic named":   {"", config.Target{Topic: "events"}, true, map[string]int{billing: 1, shipping: 1}},
		"with a queue named":     {"", config.Target{Queue: orders}, false, map[string]int{orders: 1}},
		"with a target property": {"replay_for", config.Target{}, false, map[string]int{billing: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.topic(double.SubscriptionOptions{TargetProperty: "replay_for"}, double.SubscriptionOptions{TargetProperty: "replay_for"})
			r.put(billing+double.DeadLetterSuffix, plain("m1"))
			source := r.open(config.ServiceBus{Topic: "events", Subscription: "billing", TargetProperty: test.property})
			letter := r.captureOne(source)
			require.Equal(t, billing, letter.Origin.Address)

			to, err := source.Resolve(letter.Origin, test.target)
			require.NoError(t, err)
			require.Equal(t, test.fanOut, to.FanOut)
			require.Equal(t, test.fanOut, strings.Contains(to.Name, "every subscription"))
			require.NoError(t, source.Publish(patient(t), to, outgoing(letter, "replay-1")))
			for _, path := range []string{billing, shipping, orders} {
				require.Equal(t, test.copies[path], r.Count(path), path)
			}
		})
	}
}

func TestNothingCanBeSentToASubscriptionOrADeadLetterQueue(t *testing.T) {
	source := newRig(t).openOrders()
	for _, target := range []config.Target{{Queue: "events/subscriptions/billing"}, {Queue: ordersDead}, {Queue: orders, Topic: "events"}} {
		_, err := source.Resolve(lazaret.Origin{}, target)
		require.ErrorContains(t, err, "only to one queue or one topic")
	}
}

func BenchmarkPublish(b *testing.B) {
	source := startRig(b, double.Options{}, double.QueueOptions{}).openOrders()
	to, message := resolve(b, source, pushed.Origin), outgoing(pushed, "replay-1")
	message.Message.Body = make([]byte, 1024)
	require.NoError(b, source.Publish(b.Context(), to, message))
	for b.Loop() {
		require.NoError(b, source.Publish(b.Context(), to, message))
	}
}

func TestAMessageNearTheSizeLimitIsReplayedWithLessOfTheStamp(t *testing.T) {
	t.Parallel()
	const limit = 256 << 10
	for room, wantID := range map[int]string{20: "", 200: "replay-1"} {
		r := startRig(t, double.Options{}, double.QueueOptions{})
		full := plain("m1")
		full.Body = wire.DataBody(make([]byte, limit))
		full.Body = wire.DataBody(make([]byte, 2*limit-len(full.Encode())-room))
		r.put(ordersDead, full)
		source := r.openOrders()
		letter := r.captureOne(source)
		require.Equal(t, wantID == "", letter.Origin.NoRoomForStamp)
		message := outgoing(letter, "replay-1")
		message.Stamp = append(message.Stamp, lazaret.StringHeader(lazaret.HeaderApprovedBy, string(make([]byte, 300))))

		require.NoError(t, source.Publish(patient(t), resolve(t, source, letter.Origin), message))

		require.Equal(t, 1, r.Count(orders))
		require.Equal(t, wantID, r.last(orders).Application.Get(lazaret.HeaderReplayID).Text())
		require.Nil(t, r.last(orders).Application.Get(lazaret.HeaderApprovedBy))
	}
}
