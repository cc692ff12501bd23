package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lazaret-dlq/lazaret/testsuite/servicebus"
	"github.com/lazaret-dlq/lazaret/testsuite/sqs"
)

// queue is a running consumer on one broker, which dead-letters what the business refuses.
type queue struct {
	// settings is the source's line for the broker, and flags what a replay there needs.
	settings string
	flags    []string
	send     func(messages ...message)
	// textOnly is set where a body cannot be any bytes.
	textOnly bool
}

// brokers gains RabbitMQ where the real server is installed.
var brokers = map[string]func(*testing.T, *business) queue{"servicebus": onServiceBus, "kafka": onKafka, "sqs": onSQS}

func startServiceBus(t *testing.T) (*servicebus.Server, *azservicebus.Client) {
	t.Helper()
	namespace, err := servicebus.Start(servicebus.Options{})
	require.NoError(t, err)
	t.Cleanup(namespace.Close)
	client, err := azservicebus.NewClientFromConnectionString(namespace.ConnectionString(), nil)
	require.NoError(t, err)
	return namespace, client
}

func consumeServiceBus(t *testing.T, receiver *azservicebus.Receiver, b *business) {
	t.Helper()
	background(t, func() error {
		batch, err := receiver.ReceiveMessages(t.Context(), 100, &azservicebus.ReceiveMessagesOptions{TimeAfterFirstMessage: 1e6})
		for _, m := range batch {
			headers := map[string]string{}
			for name, value := range m.ApplicationProperties {
				headers[name] = fmt.Sprint(value)
			}
			if b.consume(message{m.MessageID, m.Body, headers}) {
				err = cmp.Or(err, receiver.CompleteMessage(t.Context(), m, nil))
			} else {
				err = cmp.Or(err, receiver.DeadLetterMessage(t.Context(), m, &azservicebus.DeadLetterOptions{Reason: new("unsupported schema version")}))
			}
		}
		return err
	})
}

func sendServiceBus(t *testing.T, client *azservicebus.Client, entity string) func(...message) {
	t.Helper()
	sender, err := client.NewSender(entity, nil)
	require.NoError(t, err)
	return func(messages ...message) {
		for _, m := range messages {
			properties := map[string]any{}
			for name, value := range m.headers {
				properties[name] = value
			}
			require.NoError(t, sender.SendMessage(t.Context(), &azservicebus.Message{MessageID: &m.id, Body: m.body, ApplicationProperties: properties}, nil))
		}
	}
}

func onServiceBus(t *testing.T, b *business) queue {
	t.Helper()
	namespace, client := startServiceBus(t)
	require.NoError(t, namespace.CreateQueue("orders", servicebus.QueueOptions{}))
	receiver, err := client.NewReceiverForQueue("orders", nil)
	require.NoError(t, err)
	consumeServiceBus(t, receiver, b)
	return queue{settings: fmt.Sprintf(`servicebus: {connection_string: %q, queue: orders}`, namespace.ConnectionString()), send: sendServiceBus(t, client, "orders")}
}

// onKafka dead-letters as Kafka Connect does.
func onKafka(t *testing.T, b *business) queue {
	t.Helper()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "orders", "orders-dlt"), kfake.GroupMinSessionTimeout(0))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.ConsumeTopics("orders"))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	background(t, func() error {
		var failed []*kgo.Record
		client.PollFetches(t.Context()).EachRecord(func(r *kgo.Record) {
			headers := map[string]string{}
			for _, header := range r.Headers {
				headers[header.Key] = string(header.Value)
			}
			if !b.consume(message{headers["id"], r.Value, headers}) {
				failed = append(failed, &kgo.Record{Topic: "orders-dlt", Value: r.Value, Headers: append(slices.Clone(r.Headers),
					kgo.RecordHeader{Key: "__connect.errors.topic", Value: []byte(r.Topic)},
					kgo.RecordHeader{Key: "__connect.errors.exception.message", Value: []byte("unsupported schema version")})})
			}
		})
		return client.ProduceSync(t.Context(), failed...).FirstErr()
	})
	return queue{
		settings: fmt.Sprintf(`kafka: {brokers: [%q], topic: orders-dlt, id_header: id}`, cluster.ListenAddrs()[0]), flags: []string{"--accept-fan-out"},
		send: func(messages ...message) {
			var records []*kgo.Record
			for _, m := range messages {
				r := &kgo.Record{Topic: "orders", Value: m.body, Headers: []kgo.RecordHeader{{Key: "id", Value: []byte(m.id)}}}
				for name, value := range m.headers {
					r.Headers = append(r.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
				}
				records = append(records, r)
			}
			require.NoError(t, client.ProduceSync(t.Context(), records...).FirstErr())
		},
	}
}

func onSQS(t *testing.T, b *business) queue {
	t.Helper()
	client, ctx := sqs.NewClient(sqs.Start(t).URL), t.Context()
	dead, err := client.CreateQueue(ctx, &awssqs.CreateQueueInput{QueueName: new("orders-dlq")})
	require.NoError(t, err)
	about, err := client.GetQueueAttributes(ctx, &awssqs.GetQueueAttributesInput{QueueUrl: dead.QueueUrl, AttributeNames: []types.QueueAttributeName{"QueueArn"}})
	require.NoError(t, err)
	work, err := client.CreateQueue(ctx, &awssqs.CreateQueueInput{QueueName: new("orders"), Attributes: map[string]string{
		"VisibilityTimeout": "0", // The next receive moves what the last one left.
		"RedrivePolicy":     fmt.Sprintf(`{"deadLetterTargetArn": %q, "maxReceiveCount": 1}`, about.Attributes["QueueArn"]),
	}})
	require.NoError(t, err)
	background(t, func() error {
		batch, err := client.ReceiveMessage(ctx, &awssqs.ReceiveMessageInput{QueueUrl: work.QueueUrl, MaxNumberOfMessages: 10, WaitTimeSeconds: 1, MessageAttributeNames: []string{"All"}})
		for i := 0; err == nil && i < len(batch.Messages); i++ {
			m, headers := batch.Messages[i], map[string]string{}
			for name, attribute := range m.MessageAttributes {
				headers[name] = *attribute.StringValue
			}
			if b.consume(message{headers["id"], []byte(*m.Body), headers}) {
				_, err = client.DeleteMessageBatch(ctx, &awssqs.DeleteMessageBatchInput{
					QueueUrl: work.QueueUrl, Entries: []types.DeleteMessageBatchRequestEntry{{Id: new("0"), ReceiptHandle: m.ReceiptHandle}},
				})
			}
		}
		return err
	})
	return queue{
		settings: fmt.Sprintf(`sqs: {queue_url: %q, id_attribute: id, visibility_timeout: 5s}`, *dead.QueueUrl), textOnly: true,
		send: func(messages ...message) {
			for _, m := range messages {
				attributes := map[string]types.MessageAttributeValue{"id": {DataType: new("String"), StringValue: &m.id}}
				for name, value := range m.headers {
					attributes[name] = types.MessageAttributeValue{DataType: new("String"), StringValue: &value}
				}
				_, err := client.SendMessage(ctx, &awssqs.SendMessageInput{QueueUrl: work.QueueUrl, MessageBody: new(string(m.body)), MessageAttributes: attributes})
				require.NoError(t, err)
			}
		},
	}
}

func onEachBroker(t *testing.T, test func(*testing.T, *business, queue)) {
	t.Helper()
	t.Parallel()
	for name, start := range brokers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBusiness(t)
			test(t, b, start(t, b))
		})
	}
}

func orders(count int) []message {
	messages := make([]message, count)
	for i := range messages {
		messages[i] = message{id: fmt.Sprint("m", i), body: fmt.Appendf(nil, `{"order": "o%d"}`, i)}
	}
	return messages
}
