//go:build services

package consumers_test

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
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
)

const (
	benchMessages = 5000
	// Kafka brings thousands in one fetch. It takes this many for fetches and commits to count at all.
	benchRecords = 500_000
	benchRounds  = 15
	benchWorkers = 8
)

func orderOf(items int) string {
	return `{"order_id":"order-5001","customer":"customer-77","version":3,"currency":"EUR","total":12900,"items":[` +
		strings.Join(slices.Repeat([]string{`{"sku":"chair-oak","quantity":2}`}, items), ",") + `]}`
}

type order struct {
	ID                 string `json:"order_id"`
	Customer, Currency string
	Version, Total     int
	Items              []struct {
		SKU      string
		Quantity int
	}
}

// race is a full queue, and the two ways to empty it.
type race struct {
	open func() (consumer.Transport, error)
	// bare handles and acknowledges messages with the broker's own client, until ctx ends.
	bare     func(ctx context.Context, handle func(body []byte))
	order    consumer.OrderPolicy
	messages int32
	// decodes has the handler read an order from the body, and not just count it.
	decodes bool
}

// BenchmarkHealthyPath empties a queue with a handler that does nothing, by turns with the
// broker's bare client at the same concurrency. It reports the medians.
func BenchmarkHealthyPath(b *testing.B) {
	for name, fill := range map[string]func(testing.TB) race{
		"servicebus": fillServiceBus, "rabbitmq": fillRabbitMQ, "sqs": fillSQS,
		"kafka":              func(b testing.TB) race { return fillKafka(b, "{}", benchRecords) },
		"kafka-decoding":     func(b testing.TB) race { return fillKafka(b, orderOf(1), benchRecords) },
		"kafka-decoding-1KB": func(b testing.TB) race { return fillKafka(b, orderOf(27), benchRecords/10) },
	} {
		b.Run(name, func(b *testing.B) {
			var bare, ours, ratios []float64
			for round := range benchRounds {
				bare, ours = append(bare, rate(b, fill, race.runBare)), append(ours, rate(b, fill, race.runConsumer))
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

// round stops its servers when it ends, so that a later one does not pay for their memory.
type round struct {
	testing.TB
	cleanups []func()
}

func (r *round) Cleanup(cleanup func()) { r.cleanups = append(r.cleanups, cleanup) }

func (r *round) end() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
}

// rate counts from the first message to the last, which leaves connecting out.
func rate(b *testing.B, fill func(testing.TB) race, run func(race, context.Context, func([]byte)) error) float64 {
	own := &round{TB: b}
	defer own.end()
	r := fill(own)
	runtime.GC()
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	var handled atomic.Int32
	var first, last time.Time
	require.NoError(b, run(r, ctx, func(body []byte) {
		if r.decodes {
			var decoded order
			if err := json.Unmarshal(body, &decoded); err != nil {
				b.Error(err)
			}
		}
		switch handled.Add(1) {
		case 1:
			first = time.Now()
		case r.messages:
			last = time.Now()
			stop()
		}
	}))
	return float64(r.messages) / last.Sub(first).Seconds()
}

func (r race) runConsumer(ctx context.Context, handle func(body []byte)) error {
	transport, err := r.open()
	if err != nil {
		return err
	}
	return consumer.Run(ctx, transport, func(_ context.Context, message consumer.Message) error {
		handle(message.Body)
		return nil
	}, consumer.Options{Name: "billing", Concurrency: benchWorkers, Order: r.order})
}

func (r race) runBare(ctx context.Context, handle func(body []byte)) error {
	r.bare(ctx, handle)
	return nil
}

// pooled is the race on a queue, where receive hands each message's acknowledgement to the workers.
func pooled(b testing.TB, open func() (consumer.Transport, error), receive func(ctx context.Context, workers chan<- func() error)) race {
	return race{open: open, messages: benchMessages, bare: func(ctx context.Context, handle func(body []byte)) {
		arrived := make(chan func() error)
		var workers sync.WaitGroup
		for range benchWorkers {
			workers.Go(func() {
				for acknowledge := range arrived {
					handle(nil)
					assert.NoError(b, acknowledge())
				}
			})
		}
		receive(ctx, arrived)
		close(arrived)
		workers.Wait()
	}}
}

func filled(f *fixture) *fixture {
	for i := range benchMessages {
		f.send(fmt.Sprint("event-", i), "{}")
	}
	return f
}

func fillServiceBus(b testing.TB) race {
	n := newNamespace(b)
	f := n.queue(b, double.QueueOptions{})
	return pooled(b, filled(f).open, func(ctx context.Context, workers chan<- func() error) {
		receiver, err := n.client.NewReceiverForQueue("orders", nil)
		require.NoError(b, err)
		for ctx.Err() == nil {
			messages, _ := receiver.ReceiveMessages(ctx, benchWorkers, nil)
			for _, message := range messages {
				workers <- func() error { return receiver.CompleteMessage(b.Context(), message, nil) }
			}
		}
	})
}

func fillRabbitMQ(b testing.TB) race {
	const prefetch = 32
	server := rabbittest.Shared(b)
	queues := server.NewQueues(b, rabbittest.Quorum)
	message := amqp.Publishing{MessageId: "event", Body: []byte("{}"), Headers: amqp.Table{"traceparent": traceparent}}
	queues.Publish(b, queues.Exchange, rabbittest.RoutingKey, slices.Repeat([]amqp.Publishing{message}, benchMessages)...)
	options := rabbitmq.Options{URL: server.URL, Queue: queues.Work, DeadLetterQueue: queues.DeadLetters, Prefetch: prefetch}
	return pooled(b, func() (consumer.Transport, error) { return rabbitmq.New(options) }, func(ctx context.Context, workers chan<- func() error) {
		channel := server.Channel(b)
		require.NoError(b, channel.Qos(prefetch, 0, false))
		arrivals, err := channel.ConsumeWithContext(ctx, queues.Work, "", false, false, false, false, nil)
		require.NoError(b, err)
		for arrival := range arrivals {
			workers <- func() error { return arrival.Ack(false) }
		}
	})
}

func fillSQS(b testing.TB) race {
	f := filled(onSQS(b, ""))
	client, queue := f.sqsQueue()
	return pooled(b, f.open, func(ctx context.Context, workers chan<- func() error) {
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
	})
}

// fillKafka has for its bare client the usual loop: poll, handle in order, and commit.
func fillKafka(b testing.TB, body string, count int32) race {
	f, ids := onKafka(b), make([]string, count)
	for i := range ids {
		ids[i] = fmt.Sprint("order", i%1000, "-", i)
	}
	f.sendBodies(b, body, ids)
	return race{open: f.open, order: consumer.SkipAndQuarantine, messages: count, decodes: body != "{}", bare: func(ctx context.Context, handle func(body []byte)) {
		client, err := kgo.NewClient(kgo.SeedBrokers(f.brokers.Kafka.Brokers...), kgo.ConsumeTopics(f.origin), kgo.ConsumerGroup("billing"), kgo.DisableAutoCommit())
		require.NoError(b, err)
		defer client.Close()
		for ctx.Err() == nil {
			client.PollFetches(ctx).EachRecord(func(record *kgo.Record) { handle(record.Value) })
			require.NoError(b, client.CommitUncommittedOffsets(b.Context()))
		}
	}}
}
