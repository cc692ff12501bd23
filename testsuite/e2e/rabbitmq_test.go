//go:build services

package e2e

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret/testsuite/rabbitmq"
)

func init() { brokers["rabbitmq"] = onRabbitMQ }

func onRabbitMQ(t *testing.T, b *business) queue {
	t.Helper()
	server := rabbitmq.Shared(t)
	queues := server.NewQueues(t, rabbitmq.Classic)
	deliveries, err := server.Channel(t).ConsumeWithContext(t.Context(), queues.Work, "", false, false, false, false, nil)
	require.NoError(t, err)
	background(t, func() error {
		delivery, open := <-deliveries
		if !open {
			return amqp.ErrClosed
		}
		return consumeRabbitMQ(delivery, b)
	})
	return rabbitMQQueue(t, queues)
}

func consumeRabbitMQ(delivery amqp.Delivery, b *business) error {
	headers := map[string]string{}
	for name, value := range delivery.Headers {
		headers[name] = fmt.Sprint(value)
	}
	if b.consume(message{delivery.MessageId, delivery.Body, headers}) {
		return delivery.Ack(false)
	}
	return delivery.Reject(false)
}

func rabbitMQQueue(t *testing.T, queues *rabbitmq.Queues) queue {
	t.Helper()
	return queue{
		settings: fmt.Sprintf(`rabbitmq: {url: %q, queue: %q}`, queues.Server.URL, queues.DeadLetters),
		send: func(messages ...message) {
			publishings := make([]amqp.Publishing, len(messages))
			for i, m := range messages {
				publishings[i] = amqp.Publishing{MessageId: m.id, Body: m.body, DeliveryMode: amqp.Persistent, Headers: amqp.Table{}}
				for name, value := range m.headers {
					publishings[i].Headers[name] = value
				}
			}
			queues.Publish(t, queues.Exchange, rabbitmq.RoutingKey, publishings...)
		},
	}
}
