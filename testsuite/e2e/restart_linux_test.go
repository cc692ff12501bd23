//go:build services

package e2e

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret/testsuite/rabbitmq"
)

func TestThePromisesHoldWhenRabbitMQRestarts(t *testing.T) {
	t.Parallel()
	h := newHarness(t, troubledRabbitMQ)
	h.site = newSite(t, h.settings)
	h.run(*messages, h.schedule(1, h.broker.troubles), h.schedule(0, h.broker.troubles))
}

// troubledRabbitMQ is a server of the test's own. The consumer leaves before a restart, so that
// a message that it gets twice was sent twice.
func troubledRabbitMQ(t *testing.T, b *business) troubledBroker {
	t.Helper()
	server, err := rabbitmq.Start(t.Context())
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	queues := server.NewQueues(t, rabbitmq.Classic)
	leave := joinRabbitMQ(t, queues, b)
	t.Cleanup(func() { leave() })

	var channel sync.Mutex
	broker := troubledBroker{queue: rabbitMQQueue(t, queues)}
	publish := broker.send
	broker.send = func(messages ...message) {
		channel.Lock()
		defer channel.Unlock()
		publish(messages...)
	}
	broker.backlog = func() int { return queues.Ready(t, queues.Work) + server.Depth(t, queues.DeadLetters) }
	broker.troubles = []fault{{"RabbitMQ restarts", 0, func() func() {
		channel.Lock()
		defer channel.Unlock()
		leave()
		require.NoError(t, server.Restart(t.Context()))
		queues.Channel, leave = server.Channel(t), joinRabbitMQ(t, queues, b)
		return func() {}
	}}}
	return broker
}

func joinRabbitMQ(t *testing.T, queues *rabbitmq.Queues, b *business) (leave func()) {
	t.Helper()
	channel := queues.Server.Channel(t)
	deliveries, err := channel.Consume(queues.Work, "business", false, false, false, false, nil)
	require.NoError(t, err)
	var consuming sync.WaitGroup
	consuming.Go(func() {
		for delivery := range deliveries {
			assert.NoError(t, consumeRabbitMQ(delivery, b))
		}
	})
	return func() {
		_ = channel.Cancel("business", false) // The test may have ended, and closed the connection.
		consuming.Wait()
		_ = channel.Close()
	}
}
