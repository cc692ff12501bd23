package kafka

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lazaret-dlq/lazaret/consumer"
)

func TestALetterInFlightEndsWithItsContext(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders", "dlt"))
	require.NoError(t, err)
	defer cluster.Close()
	seeds := kgo.SeedBrokers(cluster.ListenAddrs()...)
	client, err := kgo.NewClient(seeds)
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).FirstErr())
	opened, err := New(Options{Client: []kgo.Opt{seeds}, Topic: "orders", Group: "billing", DeadLetterTopic: "dlt"})
	require.NoError(t, err)
	defer opened.Close(t.Context())
	deliveries, err := opened.Receive(t.Context(), 1)
	require.NoError(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cluster.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		cancel()
		return nil, errors.New("the broker is away"), true
	})
	require.Error(t, deliveries[0].DeadLetter(ctx, consumer.Evidence{}))
	inner := opened.(*transport)
	require.Nil(t, inner.deadLetters.client)

	inner.forget(t.Context(), inner.group, map[string][]int32{"orders": {0}})
	require.ErrorIs(t, deliveries[0].DeadLetter(t.Context(), consumer.Evidence{}), consumer.ErrGone)
}
