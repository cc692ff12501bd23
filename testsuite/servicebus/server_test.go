package servicebus_test

import (
	"context"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret/testsuite/servicebus"
)

// shop is the real SDK on a double with the queue "orders".
type shop struct {
	*servicebus.Server

	t        *testing.T
	client   *azservicebus.Client
	sender   *azservicebus.Sender
	receiver *azservicebus.Receiver
}

func newShop(t *testing.T, options servicebus.QueueOptions) *shop {
	t.Helper()
	t.Parallel()
	server, err := servicebus.Start(servicebus.Options{})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	require.NoError(t, server.CreateQueue("orders", options))
	s := &shop{Server: server, t: t}
	s.client, err = azservicebus.NewClientFromConnectionString(server.ConnectionString(), nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.client.Close(context.Background()) })
	s.sender, err = s.client.NewSender("Orders", nil)
	require.NoError(t, err)
	s.receiver = s.open(azservicebus.ReceiverOptions{})
	return s
}

func (s *shop) open(options azservicebus.ReceiverOptions) *azservicebus.Receiver {
	receiver, err := s.client.NewReceiverForQueue("orders", &options)
	require.NoError(s.t, err)
	return receiver
}

func (s *shop) send(message azservicebus.Message) {
	require.NoError(s.t, s.sender.SendMessage(s.t.Context(), &message, nil))
}

func (s *shop) receive(from *azservicebus.Receiver) *azservicebus.ReceivedMessage {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	messages, err := from.ReceiveMessages(ctx, 1, nil)
	require.NoError(s.t, err)
	require.Len(s.t, messages, 1)
	return messages[0]
}

func (s *shop) receiveDeadLetter() *azservicebus.ReceivedMessage {
	return s.receive(s.open(azservicebus.ReceiverOptions{SubQueue: azservicebus.SubQueueDeadLetter}))
}

func TestABatchArrivesAsItsMessagesInOrder(t *testing.T) {
	s := newShop(t, servicebus.QueueOptions{})
	batch, err := s.sender.NewMessageBatch(t.Context(), nil)
	require.NoError(t, err)
	for _, body := range []string{"a", "b"} {
		require.NoError(t, batch.AddMessage(&azservicebus.Message{Body: []byte(body)}, nil))
	}
	require.NoError(t, s.sender.SendMessageBatch(t.Context(), batch, nil))

	deleting := s.open(azservicebus.ReceiverOptions{ReceiveMode: azservicebus.ReceiveModeReceiveAndDelete})
	require.Equal(t, "a", string(s.receive(deleting).Body))
	require.Equal(t, "b", string(s.receive(deleting).Body))
	require.Zero(t, s.Count("orders"))
}

func TestAnExpiredLockCountsADeliveryAndCannotBeCompleted(t *testing.T) {
	s := newShop(t, servicebus.QueueOptions{LockDuration: time.Hour})
	s.send(azservicebus.Message{})
	first := s.receive(s.receiver)
	s.Advance(40 * time.Minute)
	require.NoError(t, s.receiver.RenewMessageLock(t.Context(), first, nil))
	s.Advance(40 * time.Minute)
	require.NoError(t, s.receiver.RenewMessageLock(t.Context(), first, nil), "the first renewal held")

	s.Advance(2 * time.Hour)

	var failure *azservicebus.Error
	require.ErrorAs(t, s.receiver.CompleteMessage(t.Context(), first, nil), &failure)
	require.Equal(t, azservicebus.CodeLockLost, failure.Code)
	require.Equal(t, uint32(2), s.receive(s.receiver).DeliveryCount)
}

func TestAMessageCanBeDeadLetteredByItsLockTokenAloneAndOnlyOnce(t *testing.T) {
	s := newShop(t, servicebus.QueueOptions{})
	s.send(azservicebus.Message{})
	byToken := &azservicebus.ReceivedMessage{LockToken: s.receive(s.receiver).LockToken}
	options := &azservicebus.DeadLetterOptions{Reason: new("Bad"), ErrorDescription: new("no street"), PropertiesToModify: map[string]any{"by": "v1"}}

	require.NoError(t, s.receiver.DeadLetterMessage(t.Context(), byToken, options))

	deadLetters := s.open(azservicebus.ReceiverOptions{SubQueue: azservicebus.SubQueueDeadLetter})
	dead := s.receive(deadLetters)
	require.Equal(t, map[string]any{"DeadLetterReason": "Bad", "DeadLetterErrorDescription": "no street", "by": "v1"}, dead.ApplicationProperties)
	require.ErrorContains(t, deadLetters.DeadLetterMessage(t.Context(), dead, nil), "not-allowed")
}

func TestAnExpiredMessageIsDeadLetteredAndNeverDelivered(t *testing.T) {
	s := newShop(t, servicebus.QueueOptions{DeadLetterOnExpiry: true})
	s.send(azservicebus.Message{MessageID: new("stale"), TimeToLive: new(time.Minute)})
	s.send(azservicebus.Message{MessageID: new("fresh")})

	s.Advance(time.Hour)

	require.Equal(t, "fresh", s.receive(s.receiver).MessageID)
	require.Equal(t, "TTLExpiredException", *s.receiveDeadLetter().DeadLetterReason)
}

func TestASessionHasOneReceiverAndOnlyItsOwnMessages(t *testing.T) {
	s := newShop(t, servicebus.QueueOptions{RequiresSession: true})
	s.send(azservicebus.Message{SessionID: new("a")})
	s.send(azservicebus.Message{SessionID: new("b")})

	session, err := s.client.AcceptSessionForQueue(t.Context(), "orders", "b", nil)
	require.NoError(t, err)
	messages, err := session.ReceiveMessages(t.Context(), 2, nil)
	require.NoError(t, err)
	require.Len(t, messages, 1)
	require.Equal(t, "b", *messages[0].SessionID)
	require.NoError(t, session.RenewSessionLock(t.Context(), nil))

	_, err = s.client.AcceptSessionForQueue(t.Context(), "orders", "b", nil)
	require.ErrorContains(t, err, "session-cannot-be-locked")
	_, err = s.receiver.ReceiveMessages(t.Context(), 1, nil)
	require.ErrorContains(t, err, "not-allowed")
}

func TestASessionSubscriptionDeadLettersAMessageWithNoSession(t *testing.T) {
	s := newShop(t, servicebus.QueueOptions{})
	require.NoError(t, s.CreateTopic("events", servicebus.TopicOptions{}))
	require.NoError(t, s.CreateSubscription("events", "plain", servicebus.SubscriptionOptions{}))
	require.NoError(t, s.CreateSubscription("events", "ordered", servicebus.SubscriptionOptions{QueueOptions: servicebus.QueueOptions{RequiresSession: true}}))
	sender, err := s.client.NewSender("events", nil)
	require.NoError(t, err)

	require.NoError(t, sender.SendMessage(t.Context(), &azservicebus.Message{}, nil))

	require.Equal(t, 1, s.Count(servicebus.SubscriptionPath("events", "plain")))
	require.Equal(t, 1, s.DeadLetterCount(servicebus.SubscriptionPath("events", "ordered")))
}
