package sqs_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
	"github.com/lazaret-dlq/lazaret/broker/sqs"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/internal/frameworks"
	"github.com/lazaret-dlq/lazaret/testsuite/brokertest"
	fake "github.com/lazaret-dlq/lazaret/testsuite/sqs"
)

const sessionToken = "made-up-session-token"

// TestMain keeps the SDK from this machine's own AWS settings, and from the metadata service.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			_ = os.Unsetenv(name)
		}
	}
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_SESSION_TOKEN": sessionToken,
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		_ = os.Setenv(name, value)
	}
	m.Run()
}

type attributes = map[string]types.MessageAttributeValue

func attribute(dataType, value string) types.MessageAttributeValue {
	if strings.HasPrefix(dataType, "Binary") {
		return types.MessageAttributeValue{DataType: &dataType, BinaryValue: []byte(value)}
	}
	return types.MessageAttributeValue{DataType: &dataType, StringValue: &value}
}

func text(value string) types.MessageAttributeValue { return attribute("String", value) }

// fixture is a queue that redrives after one receive, and its dead-letter queue, on any server.
type fixture struct {
	client *awssqs.Client
	// suffix ends the name of each of its queues.
	suffix   string
	workURL  string
	settings config.SQS
}

const (
	standard = ""
	fifo     = ".fifo"
)

func newFixture(tb testing.TB, endpoint, suffix string) *fixture {
	tb.Helper()
	f := &fixture{client: fake.NewClient(endpoint), suffix: suffix}
	f.settings = config.SQS{QueueURL: f.createQueue(tb, "dlq", nil), Endpoint: endpoint, IDAttribute: "id"}
	// With no visibility timeout, a second receive is enough to move a message.
	f.workURL = f.createQueue(tb, "orders", map[string]string{"VisibilityTimeout": "0", "RedrivePolicy": f.redriveTo(tb, f.settings.QueueURL)})
	return f
}

func (f *fixture) createQueue(tb testing.TB, prefix string, settings map[string]string) (url string) {
	tb.Helper()
	all := map[string]string{}
	if f.suffix == fifo {
		all = map[string]string{"FifoQueue": "true", "ContentBasedDeduplication": "true"}
	}
	maps.Copy(all, settings)
	created, err := f.client.CreateQueue(tb.Context(), &awssqs.CreateQueueInput{QueueName: new(prefix + "-" + rand.Text() + f.suffix), Attributes: all})
	require.NoError(tb, err)
	return *created.QueueUrl
}

func (f *fixture) describe(tb testing.TB, url string) map[string]string {
	tb.Helper()
	described, err := f.client.GetQueueAttributes(tb.Context(), &awssqs.GetQueueAttributesInput{QueueUrl: &url, AttributeNames: []types.QueueAttributeName{"All"}})
	require.NoError(tb, err)
	return described.Attributes
}

func (f *fixture) redriveTo(tb testing.TB, url string) string {
	tb.Helper()
	return fmt.Sprintf(`{"deadLetterTargetArn": %q, "maxReceiveCount": 1}`, f.describe(tb, url)["QueueArn"])
}

func (f *fixture) count(tb testing.TB, url string) int {
	tb.Helper()
	described := f.describe(tb, url)
	visible, _ := strconv.Atoi(described["ApproximateNumberOfMessages"])
	hidden, _ := strconv.Atoi(described["ApproximateNumberOfMessagesNotVisible"])
	return visible + hidden
}

func (f *fixture) open(tb testing.TB) broker.Broker {
	tb.Helper()
	return brokertest.Open(tb, sqs.Adapter(), f.Source())
}

func (f *fixture) send(tb testing.TB, url string, input awssqs.SendMessageInput) {
	tb.Helper()
	input.QueueUrl = &url
	_, err := f.client.SendMessage(tb.Context(), &input)
	require.NoError(tb, err)
}

// captureSent returns, as a drain passes it on, a message that was sent straight to the dead-letter queue.
func (f *fixture) captureSent(tb testing.TB, body string, sent attributes) lazaret.DeadLetter {
	tb.Helper()
	f.send(tb, f.settings.QueueURL, awssqs.SendMessageInput{MessageBody: &body, MessageAttributes: sent})
	return brokertest.StartDrain(tb, f.open(tb), nil).Next(tb)
}

// failAll has the consumer fail everything in its queue.
func (f *fixture) failAll(tb testing.TB) {
	tb.Helper()
	batch := int32(10)
	if f.suffix == fifo {
		batch = 1 // moto would move the last of a batch first.
	}
	for deadline := time.Now().Add(brokertest.Patience); f.count(tb, f.workURL) > 0; {
		require.True(tb, time.Now().Before(deadline), "the messages were not moved")
		_, err := f.client.ReceiveMessage(tb.Context(), &awssqs.ReceiveMessageInput{QueueUrl: &f.workURL, MaxNumberOfMessages: batch})
		require.NoError(tb, err)
	}
}

// take receives and deletes a batch.
func (f *fixture) take(tb testing.TB, url string, most, wait int32) ([]types.Message, error) {
	received, err := f.client.ReceiveMessage(tb.Context(), &awssqs.ReceiveMessageInput{
		QueueUrl: &url, MaxNumberOfMessages: most, WaitTimeSeconds: wait, VisibilityTimeout: 60,
		MessageAttributeNames: []string{"All"}, MessageSystemAttributeNames: []types.MessageSystemAttributeName{"All"},
	})
	if err != nil || len(received.Messages) == 0 {
		return nil, err
	}
	deletion := &awssqs.DeleteMessageBatchInput{QueueUrl: &url}
	for i, message := range received.Messages {
		deletion.Entries = append(deletion.Entries, types.DeleteMessageBatchRequestEntry{Id: new(strconv.Itoa(i)), ReceiptHandle: message.ReceiptHandle})
	}
	_, err = f.client.DeleteMessageBatch(tb.Context(), deletion)
	return received.Messages, err
}

func (f *fixture) consume(tb testing.TB, url string) types.Message {
	tb.Helper()
	messages, err := f.take(tb, url, 1, 20)
	require.NoError(tb, err)
	require.Len(tb, messages, 1)
	return messages[0]
}

// publish sends to a queue, given by its URL.
func (f *fixture) publish(tb testing.TB, url string, message broker.Outgoing) error {
	tb.Helper()
	opened := f.open(tb)
	to, err := opened.Resolve(message.Origin, config.Target{Queue: url})
	require.NoError(tb, err)
	return opened.Publish(tb.Context(), to, message)
}

// replay returns the letter as its consumer gets it again.
func (f *fixture) replay(tb testing.TB, letter lazaret.DeadLetter) types.Message {
	tb.Helper()
	require.NoError(tb, f.publish(tb, f.workURL, replayOf(letter, "replay-1")))
	return f.consume(tb, f.workURL)
}

func replayOf(letter lazaret.DeadLetter, id string) broker.Outgoing {
	return broker.Outgoing{
		Message: letter.Message, Origin: letter.Origin, ReplayID: id,
		Stamp: []lazaret.Header{lazaret.StringHeader(lazaret.HeaderCaseID, "case-1"), lazaret.StringHeader(lazaret.HeaderReplayID, id)},
		Strip: frameworks.Strip(letter.Message),
	}
}

// stamped returns the attributes with all of the stamp that replay adds.
func stamped(own attributes) attributes {
	all := attributes{lazaret.HeaderCaseID: text("case-1"), lazaret.HeaderReplayID: text("replay-1")}
	maps.Copy(all, own)
	return all
}

func pushed(body string) broker.Outgoing {
	return replayOf(lazaret.DeadLetter{Message: lazaret.Message{Body: []byte(body)}}, "replay-1")
}

func (f *fixture) Source() config.Source {
	return config.Source{Name: "orders", Brokers: config.Brokers{SQS: new(f.settings)}}
}

func (f *fixture) Address() string        { return path.Base(f.workURL) }
func (f *fixture) Missing() config.Target { return config.Target{Queue: "missing" + f.suffix} }

func (f *fixture) DeadLetter(tb testing.TB, messages ...lazaret.Message) {
	tb.Helper()
	for i, message := range messages {
		input := awssqs.SendMessageInput{MessageBody: new(string(message.Body)), MessageAttributes: attributes{"id": text(message.ID)}}
		for _, header := range message.Headers {
			switch header.Type {
			case lazaret.TypeBytes:
				raw, _ := base64.StdEncoding.DecodeString(header.Value)
				input.MessageAttributes[header.Name] = attribute("Binary", string(raw))
			case lazaret.TypeInt:
				input.MessageAttributes[header.Name] = attribute("Number", header.Value)
			default:
				input.MessageAttributes[header.Name] = text(header.Value)
			}
		}
		if f.suffix == fifo {
			input.MessageGroupId, input.MessageDeduplicationId = new("group"), new(rand.Text())
		}
		f.send(tb, f.workURL, input)
		if i%100 == 99 || i == len(messages)-1 {
			f.failAll(tb)
		}
	}
}

func (f *fixture) Receive(tb testing.TB) lazaret.Message {
	tb.Helper()
	received := f.consume(tb, f.workURL)
	message := lazaret.Message{Body: []byte(*received.Body), ID: aws.ToString(received.MessageAttributes["id"].StringValue)}
	delete(received.MessageAttributes, "id")
	for name, value := range received.MessageAttributes {
		header := lazaret.StringHeader(name, aws.ToString(value.StringValue))
		switch *value.DataType {
		case "Binary":
			header.Type, header.Value = lazaret.TypeBytes, base64.StdEncoding.EncodeToString(value.BinaryValue)
		case "Number":
			header.Type = lazaret.TypeInt
		}
		message.Headers = append(message.Headers, header)
	}
	return message
}

func (f *fixture) FailNext(tb testing.TB) { f.failAll(tb) }

func (f *fixture) Unacknowledged(tb testing.TB) int { return f.count(tb, f.settings.QueueURL) }

// ReceiveBare has as many receivers as a drain.
func (f *fixture) ReceiveBare(tb testing.TB, count int) {
	tb.Helper()
	var taken atomic.Int64
	var receivers errgroup.Group
	for range 32 {
		receivers.Go(func() error {
			for {
				messages, err := f.take(tb, f.settings.QueueURL, 10, 0)
				if taken.Add(int64(len(messages))); len(messages) == 0 || err != nil {
					return err
				}
			}
		})
	}
	require.NoError(tb, receivers.Wait())
	require.EqualValues(tb, count, taken.Load())
}

// fakeFixture is a fixture on a fake of its own.
type fakeFixture struct {
	*fixture
	server *fake.Server
}

func newFake(tb testing.TB, suffix string) fakeFixture {
	tb.Helper()
	server := fake.Start(tb)
	return fakeFixture{newFixture(tb, server.URL, suffix), server}
}

func (f fakeFixture) Release(testing.TB) { f.server.Reveal() }

func (f fakeFixture) Forbid(testing.TB) brokertest.Denial {
	denied := fake.Fault{Status: 403, Code: "AccessDeniedException", Message: "x-amz-security-token:" + sessionToken}
	liftReceive, liftSend := f.server.Inject("ReceiveMessage", denied), f.server.Inject("SendMessage", denied)
	return brokertest.Denial{Source: f.Source(), Cause: "AccessDenied", Secret: sessionToken, Lift: func() {
		liftReceive()
		liftSend()
	}}
}
