package servicebus

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/testsuite/brokertest"
	double "github.com/lazaret-dlq/lazaret/testsuite/servicebus"
	"github.com/lazaret-dlq/lazaret/testsuite/storesink"
)

func harness(newFixture func(testing.TB) brokertest.Fixture) brokertest.Harness {
	return brokertest.Harness{
		Adapter:      Adapter(),
		NewFixture:   newFixture,
		Capabilities: brokertest.Capabilities{DeliveryID: true, MessageID: true, MessageType: true, Properties: true},
		Headers: brokertest.Headers(rapid.OneOf(brokertest.StringValues(),
			brokertest.BoolValues(), brokertest.IntValues(), brokertest.FloatValues(), brokertest.TimeValues())),
	}
}

// doubleFixture can also take rights away.
type doubleFixture struct {
	*sdkFixture

	rig *rig
}

func (f doubleFixture) Forbid(testing.TB) brokertest.Denial {
	f.rig.Deny(double.Listen | double.Send)
	return brokertest.Denial{Source: f.Source(), Cause: "unauthorized", Secret: "any-key-will-do", Lift: func() { f.rig.Deny(0) }}
}

func queueOnDouble(tb testing.TB) brokertest.Fixture {
	tb.Helper()
	r := startRig(tb, double.Options{}, double.QueueOptions{})
	return doubleFixture{r.fixture(config.ServiceBus{Queue: orders}), r}
}

func TestConformanceOfAQueue(t *testing.T) {
	t.Parallel()
	brokertest.Run(t, harness(queueOnDouble))
}

func TestConformanceOfASubscription(t *testing.T) {
	t.Parallel()
	brokertest.Run(t, harness(func(tb testing.TB) brokertest.Fixture {
		tb.Helper()
		r := startRig(tb, double.Options{}, double.QueueOptions{})
		targeted := double.SubscriptionOptions{TargetProperty: "lazaret-target"}
		r.topic(targeted, targeted)
		return doubleFixture{r.fixture(config.ServiceBus{Topic: "events", Subscription: "billing", TargetProperty: "lazaret-target"}), r}
	}))
}

func BenchmarkDrain(b *testing.B) {
	brokertest.BenchmarkDrain(b, harness(queueOnDouble), storesink.New)
}
