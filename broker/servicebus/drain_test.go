package servicebus

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker/servicebus/wire"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/testsuite/brokertest"
	double "github.com/lazaret-dlq/lazaret/testsuite/servicebus"
)

func reasoned(id, reason, description string) wire.Message {
	return plain(id, property(wire.DeadLetterReason, wire.String(reason)), property(wire.DeadLetterDescription, wire.String(description)))
}

func TestTheBrokersReasonIsKeptApartFromTheApplications(t *testing.T) {
	r := newRig(t)
	r.put(ordersDead, reasoned("application", "BadAddress", "no street \xff"), reasoned("old spelling", "Session id is null.", "none"),
		reasoned("empty", "", ""), plain("absent"))

	letters := byID(t, brokertest.StartDrain(t, r.openOrders(), nil), 4)

	require.Equal(t, lazaret.Failure{Reason: "BadAddress", Description: "no street \uFFFD", Attempts: 1}, letters["application"].Failure)
	require.Equal(t, lazaret.Failure{BrokerReason: "Session id is null.", BrokerDescription: "none"}, letters["old spelling"].Failure)
	require.Equal(t, lazaret.Failure{Attempts: 1}, letters["empty"].Failure)
	require.Equal(t, letters["empty"].Failure, letters["absent"].Failure)
}

func TestAMessageThatRanOutOfDeliveriesSaysHowMany(t *testing.T) {
	t.Parallel()
	r := startRig(t, double.Options{}, double.QueueOptions{MaxDeliveryCount: 3})
	consumer := r.fixture(config.ServiceBus{Queue: orders}).consumer
	r.put(orders, plain("m1"))
	for range 3 {
		settleAll(t, consumer, 1, func(ctx context.Context, message *azservicebus.ReceivedMessage) error {
			return consumer.AbandonMessage(ctx, message, nil)
		})
	}

	letter := r.captureOne(r.openOrders())

	require.Equal(t, "MaxDeliveryCountExceeded", letter.Failure.BrokerReason)
	require.Empty(t, letter.Failure.Reason)
	require.Equal(t, 3, letter.Failure.Attempts)
	require.Equal(t, int64(1), *letter.Origin.Sequence)
	require.WithinDuration(t, time.Now(), letter.Origin.EnqueuedAt, time.Hour)
}

func TestASecondFailureHasItsOwnReasonAndTheStamp(t *testing.T) {
	r := newRig(t)
	first, replayed := r.roundTrip(reasoned("m1", "X", "first"))
	require.Nil(t, replayed.Application.Get(wire.DeadLetterReason))
	require.Nil(t, replayed.Application.Get(wire.DeadLetterDescription))

	r.fixture(config.ServiceBus{Queue: orders}).FailNext(t)
	second := r.captureOne(r.openOrders())

	require.Equal(t, []string{"X", "Rejected"}, []string{first.Failure.Reason, second.Failure.Reason})
	require.Empty(t, second.Failure.Description)
	require.Equal(t, []lazaret.Header{lazaret.StringHeader(lazaret.HeaderReplayID, "replay-1")}, second.Message.Headers)
}

func TestAPartitionIsReadFromTheSequenceNumber(t *testing.T) {
	t.Parallel()
	const sequence = 51<<48 + 7
	message := wire.Message{Annotations: wire.Map{{Key: wire.Symbol(wire.AnnotationSequence), Value: wire.Int64(sequence)}}}

	letter, _ := (&bus{namespace: &namespace{}}).capture(message.Encode())

	require.Equal(t, int32(51), *letter.Origin.Partition)
	require.Equal(t, int64(sequence), *stored(t, letter).Origin.Sequence)
}

func TestALargeBacklogIsKeptOnceAndItsLastIsReplayedWithoutReading(t *testing.T) {
	r := newRig(t)
	const backlog = 5000
	for i := range backlog {
		r.put(ordersDead, plain(fmt.Sprint(i)))
	}
	drain, letters := brokertest.StartDrain(t, r.openOrders(), nil), map[int64]lazaret.DeadLetter{}
	for range backlog {
		letter := drain.Next(t)
		letters[*letter.Origin.Sequence] = letter
	}
	require.Len(t, letters, backlog)
	r.awaitEmpty(ordersDead)

	r.Deny(double.Listen | double.Manage)
	require.NoError(t, replay(t, r.openOrders(), letters[backlog], "replay-1"))
	require.Equal(t, wire.DataBody([]byte("4999")), r.last(orders).Body)
}

func TestLocksAreRenewedWhileTheStoreIsDown(t *testing.T) {
	t.Parallel()
	r := startRig(t, double.Options{}, double.QueueOptions{LockDuration: time.Hour})
	r.Advance(-time.Hour) // the lock seems about to end, so renewals come quickly, yet it cannot end by itself
	r.put(ordersDead, plain("m1"))
	keep, endOutage := brokertest.Outage()
	drain := brokertest.StartDrain(t, r.openOrders(), keep)
	drain.Next(t)

	for range 3 {
		r.Advance(25 * time.Minute)
		renewals := r.Renewals()
		await(t, func() bool { return r.Renewals() > renewals })
	}
	endOutage()

	r.awaitEmpty(ordersDead)
	r.put(ordersDead, plain("m2"))
	require.Equal(t, "m2", drain.Next(t).Message.ID, "m1 was delivered again")
}

func TestALostLockIsReportedAndTheSameDeliveryComesAgain(t *testing.T) {
	r := newRig(t)
	r.put(ordersDead, plain("m1"))
	keep, endOutage := brokertest.Outage()
	drain := brokertest.StartDrain(t, r.openOrders(), keep)
	first := drain.Next(t)

	r.Advance(time.Hour)
	endOutage()

	require.ErrorContains(t, drain.Problem(t), "lock")
	require.Equal(t, first.Origin.DeliveryID, drain.Next(t).Origin.DeliveryID)
	r.awaitEmpty(ordersDead)
}

func TestACompletionThatFailsLosesNothing(t *testing.T) {
	t.Parallel()
	for _, fault := range []double.Fault{double.Busy, double.Disconnect} {
		t.Run(string(fault), func(t *testing.T) {
			r := newRig(t)
			r.put(ordersDead, plain("m1"))
			r.Fail(double.OnComplete, fault)
			drain := brokertest.StartDrain(t, r.openOrders(), nil)
			first := drain.Next(t)

			await(t, func() bool { return r.PendingFaults() == 0 })
			if fault == double.Busy {
				r.Advance(time.Hour)
			}

			require.Equal(t, first.Origin.DeliveryID, drain.Next(t).Origin.DeliveryID)
			r.awaitEmpty(ordersDead)
		})
	}
}

func TestTheDrainGoesOnAfterItsLinkIsLost(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		lose        func(*double.Server)
		quietPeriod time.Duration
	}{
		"an idle detach":       {(*double.Server).DetachLinks, time.Minute},
		"a dropped connection": {(*double.Server).DropConnections, time.Minute},
		"a silent link":        {(*double.Server).SilenceReceivers, 50 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			source := r.openOrders()
			source.quietPeriod = test.quietPeriod
			r.put(ordersDead, plain("before"))
			drain := brokertest.StartDrain(t, source, nil)
			drain.Next(t)
			r.awaitEmpty(ordersDead)

			test.lose(r.Server)
			r.put(ordersDead, plain("after"))

			require.Equal(t, "after", drain.Next(t).Message.ID)
		})
	}
}

// healthSink keeps nothing, and remembers each report.
type healthSink struct {
	mu      sync.Mutex
	reports []error
}

func (*healthSink) Keep(context.Context, []lazaret.DeadLetter) error { return nil }

func (s *healthSink) Report(problem error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reports = append(s.reports, problem)
}

func firstReports(t *testing.T, source *bus, count int) []error {
	t.Helper()
	source.quietPeriod = 20 * time.Millisecond
	ctx, stop := context.WithCancel(t.Context())
	sink, ended := &healthSink{}, make(chan error)
	go func() { ended <- source.Drain(ctx, sink) }()
	await(t, func() bool {
		sink.mu.Lock()
		defer sink.mu.Unlock()
		return len(sink.reports) >= count
	})
	stop()
	require.ErrorIs(t, <-ended, context.Canceled)
	return sink.reports[:count]
}

func TestAQuietDrainGoesOnReportingContact(t *testing.T) {
	require.Equal(t, []error{nil, nil, nil}, firstReports(t, newRig(t).openOrders(), 3))
}

func TestADeadLetterThatIsNeverDeliveredIsNotTakenForAnEmptyQueue(t *testing.T) {
	r := newRig(t)
	r.put(ordersDead, plain("m1"))
	brokertest.StartDrain(t, r.openOrders(), brokertest.Unavailable).Next(t)

	require.Equal(t, []error{nil, errStalled, errStalled}, firstReports(t, r.openOrders(), 3))
}

func TestADrainThatCannotStartSaysWhyAndWorksWhenCalledAgain(t *testing.T) {
	r := newRig(t)
	require.ErrorContains(t, r.open(config.ServiceBus{Queue: "typo"}).Drain(patient(t), &healthSink{}), "not-found")

	source := r.openOrders()
	r.put(ordersDead, plain("m1"))
	r.Fail(double.OnAttach, double.Busy)
	require.ErrorContains(t, source.Drain(patient(t), &healthSink{}), "throttled")
	require.Equal(t, "m1", r.captureOne(source).Message.ID)
}

func TestATransferDeadLetterIsCapturedAndNeedsANamedDestination(t *testing.T) {
	r := newRig(t)
	r.put(ordersDead, plain("ordinary"))
	r.put(orders+double.TransferDeadLetterSuffix, reasoned("m1", "EntityDisabled", "the destination is disabled"))
	source := r.open(config.ServiceBus{Queue: orders, Transfer: true})

	letter := r.captureOne(source)

	require.Equal(t, "EntityDisabled", letter.Failure.BrokerReason)
	require.Equal(t, 1, r.Count(ordersDead))
	_, err := source.Resolve(letter.Origin, config.Target{})
	require.ErrorContains(t, err, "replay_to")
	_, err = source.Resolve(letter.Origin, config.Target{Queue: "invoices"})
	require.NoError(t, err)
}

func TestAForwardedDeadLetterReturnsToTheEntityThatItFailedIn(t *testing.T) {
	r := newRig(t)
	require.NoError(t, r.CreateQueue("graveyard", double.QueueOptions{}))
	forwarding := double.QueueOptions{ForwardDeadLettersTo: "graveyard"}
	require.NoError(t, r.CreateQueue("invoices", forwarding))
	r.topic(double.SubscriptionOptions{QueueOptions: forwarding}, double.SubscriptionOptions{})
	r.fixture(config.ServiceBus{Queue: "invoices"}).DeadLetter(t, lazaret.Message{ID: "queue"})
	r.fixture(config.ServiceBus{Topic: "events", Subscription: "billing"}).DeadLetter(t, lazaret.Message{ID: "subscription"})
	r.put("graveyard", plain("sent directly"))
	source := r.open(config.ServiceBus{Queue: "graveyard", Forwarded: true})

	letters := byID(t, brokertest.StartDrain(t, source, nil), 3)

	require.Equal(t, "Rejected", letters["queue"].Failure.Reason)
	require.NoError(t, replay(t, source, letters["queue"], "replay-1"))
	require.Nil(t, r.last("invoices").Annotations.Get(wire.AnnotationDeadLetterSource))

	to := resolve(t, source, letters["subscription"].Origin)
	require.Equal(t, "events/Subscriptions/billing", to.Address)
	require.True(t, to.FanOut)

	for _, origin := range []lazaret.Origin{letters["sent directly"].Origin, {Address: "invoices"}} {
		_, err := source.Resolve(origin, config.Target{})
		require.ErrorContains(t, err, "replay_to")
	}
}

func TestAForwardedSessionMessageSaysThatItsOrderIsThatOfFailure(t *testing.T) {
	r := newRig(t)
	inSession := plain("m1")
	inSession.Properties = inSession.Properties.With(wire.PropertyGroupID, wire.String("cart-7"))
	forwarded := r.open(config.ServiceBus{Queue: orders, Forwarded: true})

	r.put(orders, inSession)
	require.Equal(t, []string{lossForwardedOrder}, r.captureOne(forwarded).Losses)
	r.put(orders, plain("m2"))
	require.Empty(t, r.captureOne(forwarded).Losses)
}
