package kafka_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker/kafka"
	"github.com/lazaret-dlq/lazaret/testsuite/brokertest"
	"github.com/lazaret-dlq/lazaret/testsuite/storesink"
)

func harness() brokertest.Harness {
	values := rapid.OneOf(brokertest.CommonValues(),
		rapid.Just(lazaret.Header{Type: lazaret.TypeNull}), rapid.Just(lazaret.Header{Type: lazaret.TypeString}))
	repeating := rapid.Custom(func(t *rapid.T) lazaret.Header {
		header := values.Draw(t, "value")
		header.Name = rapid.SampledFrom([]string{"a", "b", "é", ""}).Draw(t, "name")
		return header
	})
	return brokertest.Harness{
		Adapter:    kafka.Adapter(),
		NewFixture: func(tb testing.TB) brokertest.Fixture { return newFixture(tb) },
		Capabilities: brokertest.Capabilities{
			DeliveryID: true, MessageID: true, MessageType: true, Ordered: true, NilBody: true,
		},
		Headers: rapid.SliceOfN(repeating, 0, 12),
		Bodies:  rapid.OneOf(brokertest.BinaryBodies(), brokertest.TextBodies(), rapid.SampledFrom([][]byte{nil, {}})),
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	brokertest.Run(t, harness())
}

func BenchmarkDrain(b *testing.B) { brokertest.BenchmarkDrain(b, harness(), storesink.New) }
