package consumers_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"

	adapter "github.com/lazaret-dlq/lazaret/broker/sqs"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/consumer"
	"github.com/lazaret-dlq/lazaret/consumer/sqs"
	fake "github.com/lazaret-dlq/lazaret/testsuite/sqs"
)

func onSQS(tb testing.TB, suffix string) *fixture {
	tb.Helper()
	server := fake.Start(tb)
	client, fifo := fake.NewClient(server.URL), suffix != ""
	create := func(name string) string {
		created, err := client.CreateQueue(tb.Context(), &awssqs.CreateQueueInput{
			QueueName: new(name + suffix), Attributes: map[string]string{"FifoQueue": strconv.FormatBool(fifo)},
		})
		require.NoError(tb, err)
		return *created.QueueUrl
	}
	count := func(url string) (total int) {
		described, err := client.GetQueueAttributes(tb.Context(), &awssqs.GetQueueAttributesInput{QueueUrl: &url, AttributeNames: []types.QueueAttributeName{"All"}})
		require.NoError(tb, err)
		for _, name := range []string{"ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"} {
			number, err := strconv.Atoi(described.Attributes[name])
			require.NoError(tb, err)
			total += number
		}
		return total
	}
	options := sqs.Options{QueueURL: create("orders"), DeadLetterQueueURL: create("dlq"), IDAttribute: "id", Visibility: 10 * time.Second}
	f := &fixture{
		origin: "orders" + suffix, ordered: fifo, remembers: true, adapter: adapter.Adapter(),
		brokers: config.Brokers{SQS: &config.SQS{QueueURL: options.DeadLetterQueueURL, Endpoint: server.URL, IDAttribute: "id"}},
		open:    func() (consumer.Transport, error) { return sqs.New(client, options) },
		left:    func() int { return count(options.QueueURL) },
		buried:  func() int { return count(options.DeadLetterQueueURL) },
		send: func(id, body string) {
			request := &awssqs.SendMessageInput{QueueUrl: &options.QueueURL, MessageBody: &body, MessageAttributes: map[string]types.MessageAttributeValue{
				"id": {DataType: new("String"), StringValue: &id}, "traceparent": {DataType: new("String"), StringValue: new(traceparent)},
			}}
			if fifo {
				request.MessageGroupId, request.MessageDeduplicationId = new("order-1"), &id
			}
			_, err := client.SendMessage(tb.Context(), request)
			require.NoError(tb, err)
		},
		crash: func(deadLetter func() error) {
			defer server.Inject("DeleteMessageBatch", fake.Fault{Code: "AccessDenied"})()
			require.Error(tb, deadLetter())
			require.Equal(tb, 1, count(options.DeadLetterQueueURL))
			server.Reveal()
		},
		copiesAfterCrash: 2,
	}
	if fifo {
		f.copiesAfterCrash = 1
	}
	return f
}

func TestSQS(t *testing.T) {
	testContract(t, func(tb testing.TB) *fixture { return onSQS(tb, "") })
}

func TestSQSFIFO(t *testing.T) {
	testContract(t, func(tb testing.TB) *fixture { return onSQS(tb, ".fifo") })
}

func TestAnSQSMessageWithNoRoomForEvidenceIsStillDeadLettered(t *testing.T) {
	t.Parallel()
	f, body := onSQS(t, ""), strings.Repeat("x", 1<<20-100)
	f.send("full", body)
	f.run(t, f.quick(), func(context.Context, consumer.Message) error { return errMalformed })
	require.Len(t, f.deadLetters(t, 1)["full"].Message.Body, len(body))
}
