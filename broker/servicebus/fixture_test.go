package servicebus

import (
	"context"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/go-amqp"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/testsuite/brokertest"
)

// sdkFixture plays a producer and its consumer with the plain SDK, on the double or on Azure.
type sdkFixture struct {
	settings config.ServiceBus
	sender   *azservicebus.Sender
	consumer *azservicebus.Receiver
	count    func(testing.TB) int
}

func newClient(tb testing.TB, connectionString string) *azservicebus.Client {
	tb.Helper()
	client, err := azservicebus.NewClientFromConnectionString(connectionString, nil)
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = client.Close(context.Background()) })
	return client
}

func newSDKFixture(tb testing.TB, settings config.ServiceBus, count func(testing.TB) int) *sdkFixture {
	tb.Helper()
	client := newClient(tb, settings.ConnectionString)
	f := &sdkFixture{settings: settings, count: count}
	var err error
	f.sender, err = client.NewSender(settings.Queue+settings.Topic, nil)
	require.NoError(tb, err)
	f.consumer, err = client.NewReceiverForQueue(f.Address(), nil)
	require.NoError(tb, err)
	return f
}

func patient(tb testing.TB) context.Context {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), brokertest.Patience)
	tb.Cleanup(cancel)
	return ctx
}

func (f *sdkFixture) Source() config.Source { return sourceOf(f.settings) }

func sourceOf(settings config.ServiceBus) config.Source {
	return config.Source{Name: "orders", Brokers: config.Brokers{ServiceBus: &settings}}
}

func (f *sdkFixture) Address() string {
	return entity{f.settings.Queue, f.settings.Topic, f.settings.Subscription}.path()
}

func (f *sdkFixture) Missing() config.Target { return config.Target{Queue: "lazaret-test-missing"} }

func (f *sdkFixture) Unacknowledged(tb testing.TB) int {
	tb.Helper()
	return f.count(tb)
}

func (f *sdkFixture) DeadLetter(tb testing.TB, messages ...lazaret.Message) {
	tb.Helper()
	ctx := patient(tb)
	for _, message := range messages {
		require.NoError(tb, f.sender.SendMessage(ctx, toSDK(tb, message), nil))
	}
	f.fail(tb, len(messages))
}

func (f *sdkFixture) FailNext(tb testing.TB) {
	tb.Helper()
	f.fail(tb, 1)
}

func (f *sdkFixture) fail(tb testing.TB, count int) {
	tb.Helper()
	settleAll(tb, f.consumer, count, func(ctx context.Context, message *azservicebus.ReceivedMessage) error {
		return f.consumer.DeadLetterMessage(ctx, message, &azservicebus.DeadLetterOptions{Reason: new("Rejected")})
	})
}

func (f *sdkFixture) Receive(tb testing.TB) lazaret.Message {
	tb.Helper()
	var got *azservicebus.ReceivedMessage
	settleAll(tb, f.consumer, 1, func(ctx context.Context, message *azservicebus.ReceivedMessage) error {
		got = message
		return f.consumer.CompleteMessage(ctx, message, nil)
	})
	message := lazaret.Message{
		ID: got.MessageID, Type: valueOf(got.Subject), ContentType: valueOf(got.ContentType), CorrelationID: valueOf(got.CorrelationID),
		Body: got.Body,
	}
	for name, value := range got.ApplicationProperties {
		message.Headers = append(message.Headers, headerOf(tb, name, value))
	}
	return message
}

func (f *sdkFixture) ReceiveBare(tb testing.TB, count int) {
	tb.Helper()
	receiver, err := newClient(tb, f.settings.ConnectionString).NewReceiverForQueue(f.Address()+"/$DeadLetterQueue", nil)
	require.NoError(tb, err)
	settleAll(tb, receiver, count, func(ctx context.Context, message *azservicebus.ReceivedMessage) error {
		return receiver.CompleteMessage(ctx, message, nil)
	})
}

// settleAll settles while it goes on receiving, with the limits that the adapter has.
func settleAll(tb testing.TB, from *azservicebus.Receiver, count int, settle func(context.Context, *azservicebus.ReceivedMessage) error) {
	tb.Helper()
	ctx := patient(tb)
	received := make(chan *azservicebus.ReceivedMessage, count)
	var settling errgroup.Group
	for range min(count, maxConcurrentCalls) {
		settling.Go(func() error {
			for message := range received {
				if err := settle(ctx, message); err != nil {
					return err
				}
			}
			return nil
		})
	}
	var err error
	for count > 0 && err == nil {
		var messages []*azservicebus.ReceivedMessage
		messages, err = from.ReceiveMessages(ctx, min(count, maxRoundSize), nil)
		count -= len(messages)
		for _, message := range messages {
			received <- message
		}
	}
	close(received)
	require.NoError(tb, err)
	require.NoError(tb, settling.Wait())
}

func toSDK(tb testing.TB, message lazaret.Message) *azservicebus.Message {
	tb.Helper()
	present := func(text string) *string {
		if text == "" {
			return nil
		}
		return &text
	}
	sdk := &azservicebus.Message{
		MessageID: present(message.ID), Subject: present(message.Type), ContentType: present(message.ContentType),
		CorrelationID: present(message.CorrelationID), SessionID: present(message.OrderingKey),
		Body: message.Body, ApplicationProperties: map[string]any{},
	}
	for _, header := range message.Headers {
		sdk.ApplicationProperties[header.Name] = goValue(tb, header)
	}
	return sdk
}

// goValue has go-amqp decode the adapter's encoding of a header, and headerOf does the reverse.
// So the two codecs check each other.
func goValue(tb testing.TB, header lazaret.Header) any {
	tb.Helper()
	value, err := writeHeader(header)
	require.NoError(tb, err)
	var decoded amqp.Message
	require.NoError(tb, decoded.UnmarshalBinary(valueMessage(value).Encode()))
	return decoded.Value
}

func headerOf(tb testing.TB, name string, value any) lazaret.Header {
	tb.Helper()
	if value == nil {
		value = amqp.Null{}
	}
	header := readHeader(viaSDK(tb, &amqp.Message{Value: value}).Body[0].Value, 0)
	header.Name = name
	return header
}
