package sqs_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/lazaret-dlq/lazaret/broker/sqs"
	"github.com/lazaret-dlq/lazaret/testsuite/brokertest"
	"github.com/lazaret-dlq/lazaret/testsuite/storesink"
)

func harness(suffix string, newFixture func(tb testing.TB, suffix string) brokertest.Fixture) brokertest.Harness {
	return brokertest.Harness{
		Adapter:      sqs.Adapter(),
		NewFixture:   func(tb testing.TB) brokertest.Fixture { return newFixture(tb, suffix) },
		Capabilities: brokertest.Capabilities{DeliveryID: true, MessageID: true, Ordered: suffix == fifo},
		Headers:      brokertest.Headers(rapid.OneOf(brokertest.CommonValues(), brokertest.IntValues())),
		Bodies:       brokertest.TextBodies(),
	}
}

func runConformance(t *testing.T, noRights bool, newFixture func(tb testing.TB, suffix string) brokertest.Fixture) {
	t.Helper()
	for name, suffix := range map[string]string{"Standard": standard, "FIFO": fifo} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			suite := harness(suffix, newFixture)
			suite.Capabilities.NoRights = noRights
			brokertest.Run(t, suite)
		})
	}
}

func onFake(tb testing.TB, suffix string) brokertest.Fixture { return newFake(tb, suffix) }

func TestConformance(t *testing.T) {
	t.Parallel()
	runConformance(t, false, onFake)
}

func BenchmarkDrain(b *testing.B) {
	brokertest.BenchmarkDrain(b, harness(standard, onFake), storesink.New)
}
