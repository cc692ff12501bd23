package rabbitmq

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
	"github.com/lazaret-dlq/lazaret/config"
)

func openSettings(settings config.RabbitMQ) (broker.Broker, error) {
	return Adapter().Open(config.Source{Brokers: config.Brokers{RabbitMQ: &settings}})
}

func TestBadSettingsAreRefusedWithoutQuotingThePassword(t *testing.T) {
	t.Parallel()
	for cause, settings := range map[string]config.RabbitMQ{
		"percent-encoded": {URL: "amqp://bob:hunter2%zz@rabbit.test/", Queue: "dlq"},
		"must look like":  {URL: "http://bob:hunter2@rabbit.test/", Queue: "dlq"},
		"required":        {URL: "amqp://bob:hunter2@rabbit.test/"},
		"255 bytes":       {URL: "amqp://bob:hunter2@rabbit.test/", Queue: strings.Repeat("q", 256)},
		"management_url":  {URL: "amqp://rabbit.test/", Queue: "dlq", ManagementURL: "bob:hunter2@rabbit.test"},
	} {
		_, err := openSettings(settings)
		require.ErrorContains(t, err, cause)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestResolve(t *testing.T) {
	t.Parallel()
	opened, err := openSettings(config.RabbitMQ{URL: "amqps://bob:hunter2@rabbit.test/shop", Queue: "orders.dlq"})
	require.NoError(t, err)
	captured := lazaret.Origin{Broker: Kind, Address: "orders"}

	for target, want := range map[config.Target]broker.Destination{
		{}:                {Name: "rabbitmq rabbit.test:5671/shop queue orders", Address: "orders", Target: config.Target{Queue: "orders"}},
		{Queue: "repair"}: {Name: "rabbitmq rabbit.test:5671/shop queue repair", Address: "repair", Target: config.Target{Queue: "repair"}},
		{Topic: "events"}: {Name: "rabbitmq rabbit.test:5671/shop exchange events", Address: "orders", Target: config.Target{Topic: "events"}, FanOut: true},
	} {
		got, err := opened.Resolve(captured, target)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}

	for _, origin := range []lazaret.Origin{
		{Broker: Kind}, {Address: "orders"}, {Broker: "sqs", Address: "orders"}, {Broker: Kind, Address: "orders.dlq"},
	} {
		_, err := opened.Resolve(origin, config.Target{})
		require.ErrorContains(t, err, "replay_to")
	}
}
