//go:build services

package consumers_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lazaret-dlq/lazaret/consumer"
	"github.com/lazaret-dlq/lazaret/consumer/rabbitmq"
	rabbittest "github.com/lazaret-dlq/lazaret/testsuite/rabbitmq"
	double "github.com/lazaret-dlq/lazaret/testsuite/servicebus"
	fake "github.com/lazaret-dlq/lazaret/testsuite/sqs"
)

const (
	benchMessages = 5000
	benchRounds   = 15
	benchWorkers  = 8
)

// race is a full queue, and the two ways to empty it.
type race struct {
	open func() (consumer.Transport, error)
	// bare hands each message's acknowledgement to the workers, until ctx ends.
	bare  func(ctx context.Context, workers chan<- func() error)
	order consumer.OrderPolicy
}

// BenchmarkHealthyPath empties a queue with a handler that does nothing, by turns with the
// broker's bare client at the same concurrency. It reports the medians.
func BenchmarkHealthyPath(b *testing.B) {
	for name, fill := range map[string]func(*testing.B) race{"servicebus": fillServiceBus, "rabbitmq": fillRabbitMQ, "sqs": fillSQS, "kafka": fillKafka} {
		b.Run(name, func(b *testing.B) {
			var bare, ours, ratios []float64
			for round := range benchRounds {
				bare, ours = append(bare, rate(b, fill(b).runBare)), append(ours, rate(b, fill(b).runConsumer))
				ratios = append(ratios, ours[round]/bare[round])
			}
			b.Logf("ratios: %.2f", ratios)
			for unit, values := range map[string][]float64{"bare-msg/s": bare, "consumer-msg/s": ours, "ratio": ratios} {
				slices.Sort(values)
				b.ReportMetric(values[benchRounds/2], unit)
			}
		})
	}
}

// rate counts from the first message to the last, which leaves connecting out.
func rate(b *testing.B, run func(ctx context.Context, b *testing.B, handle func())) float64 {
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	var handled atomic.Int32
	var first, last time.Time
	run(ctx, b, func() {
		switch handled.Add(1) {
		case 1:
			first = time.Now()
		case benchMessages:
			last = time.Now()
			stop()
		}
	})
	return benchMessages / last.Sub(first).Seconds()
}

func (r race) runConsumer(ctx context.Context, b *testing.B, handle func()) {
	transport, err := r.open()
	require.NoError(b, err)
	require.NoError(b, consumer.Run(ctx, transport, func(context.Context, consumer.Message) error {
		handle()
		return nil
	}, consumer.Options{Name: "billing", Concurrency: benchWorkers, Order: r.order}))
}

func (r race) runBare(ctx context.Context, b *testing.B, handle func()) {
	arrived := make(chan func() error)
	var workers sync.WaitGroup
	for range benchWorkers {
		workers.Go(func() {
			for acknowledge := range arrived {
				handle()
				assert.NoError(b, acknowledge())
			}
		})
	}
	r.bare(ctx, arrived)
	close(arrived)
	workers.Wait()
}

func filled(f *fixture) *fixture {
	for i := range benchMessages {
		f.send(fmt.Sprint("event-", i), "{}")
	}
	return f
}

func fillServiceBus(b *testing.B) race {
	n := newNamespace(b)
	f := n.queue(b, double.QueueOptions{})
	return race{open: filled(f).open, bare: func(ctx context.Context, workers chan<- func() error) {
		receiver, err := n.client.NewReceiverForQueue("orders", nil)
		require.NoError(b, err)
		for ctx.Err() == nil {
			messages, _ := receiver.ReceiveMessages(ctx, benchWorkers, nil)
			for _, message := range messages {
				workers <- func() error { return receiver.CompleteMessage(b.Context(), message, nil) }
			}
		}
	}}
}

func fillRabbitMQ(b *testing.B) race {
	const prefetch = 32
	server := rabbittest.Shared(b)
	queues := server.NewQueues(b, rabbittest.Quorum)
	message := amqp.Publishing{MessageId: "event", Body: []byte("{}"), Headers: amqp.Table{"traceparent": traceparent}}
	queues.Publish(b, queues.Exchange, rabbittest.RoutingKey, slices.Repeat([]amqp.Publishing{message}, benchMessages)...)
	options := rabbitmq.Options{URL: server.URL, Queue: queues.Work, DeadLetterQueue: queues.DeadLetters, Prefetch: prefetch}
	return race{open: func() (consumer.Transport, error) { return rabbitmq.New(options) }, bare: func(ctx context.Context, workers chan<- func() error) {
		channel := server.Channel(b)
		require.NoError(b, channel.Qos(prefetch, 0, false))
		arrivals, err := channel.ConsumeWithContext(ctx, queues.Work, "", false, false, false, false, nil)
		require.NoError(b, err)
		for arrival := range arrivals {
			workers <- func() error { return arrival.Ack(false) }
		}
	}}
}

func fillSQS(b *testing.B) race {
	f := filled(onSQS(b, ""))
	client, queue := fake.NewClient(f.brokers.SQS.Endpoint), strings.TrimSuffix(f.brokers.SQS.QueueURL, "dlq")+f.origin
	return race{open: f.open, bare: func(ctx context.Context, workers chan<- func() error) {
		for {
			received, err := client.ReceiveMessage(ctx, &awssqs.ReceiveMessageInput{
				QueueUrl: &queue, MaxNumberOfMessages: benchWorkers, WaitTimeSeconds: 20, MessageAttributeNames: []string{"All"},
			})
			if ctx.Err() != nil {
				return
			}
			require.NoError(b, err)
			for _, message := range received.Messages {
				workers <- func() error {
					_, err := client.DeleteMessageBatch(b.Context(), &awssqs.DeleteMessageBatchInput{
						QueueUrl: &queue, Entries: []types.DeleteMessageBatchRequestEntry{{Id: new("0"), ReceiptHandle: message.ReceiptHandle}},
					})
					return err
				}
			}
		}
	}}
}

func fillKafka(b *testing.B) race {
	f := filled(onKafka(b))
	return race{open: f.open, order: consumer.SkipAndQuarantine, bare: func(ctx context.Context, workers chan<- func() error) {
		client, err := kgo.NewClient(kgo.SeedBrokers(f.brokers.Kafka.Brokers...), kgo.ConsumeTopics(f.origin), kgo.ConsumerGroup("billing"), kgo.AutoCommitMarks())
		require.NoError(b, err)
		defer client.Close()
		for ctx.Err() == nil {
			client.PollFetches(ctx).EachRecord(func(record *kgo.Record) {
				workers <- func() error { //nolint:unparam // The other brokers' workers can fail.
					client.MarkCommitRecords(record)
					return nil
				}
			})
		}
	}}
}
