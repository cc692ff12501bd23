package servicebus

import (
	"context"
	"os"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus/admin"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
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

// It makes and deletes queues named lazaret-test-*, so the connection string needs the Manage right.
func TestConformanceOnRealAzure(t *testing.T) {
	t.Parallel()
	connectionString := os.Getenv("LAZARET_TEST_SERVICEBUS")
	if connectionString == "" {
		t.Skip("LAZARET_TEST_SERVICEBUS holds no connection string")
	}
	manager, err := admin.NewClientFromConnectionString(connectionString, nil)
	require.NoError(t, err)
	brokertest.Run(t, harness(func(tb testing.TB) brokertest.Fixture {
		tb.Helper()
		name := "lazaret-test-" + uuid.NewString()
		// Azure may hold a closed receiver's locks until they expire.
		_, err := manager.CreateQueue(patient(tb), name, &admin.CreateQueueOptions{Properties: &admin.QueueProperties{LockDuration: new("PT15S")}})
		require.NoError(tb, err)
		tb.Cleanup(func() {
			_, err := manager.DeleteQueue(context.Background(), name, nil)
			require.NoError(tb, err)
		})
		dead, err := newClient(tb, connectionString).NewReceiverForQueue(name, &azservicebus.ReceiverOptions{SubQueue: azservicebus.SubQueueDeadLetter})
		require.NoError(tb, err)
		return newSDKFixture(tb, config.ServiceBus{ConnectionString: connectionString, Queue: name}, func(tb testing.TB) int {
			tb.Helper()
			waiting, err := dead.PeekMessages(patient(tb), peekPageSize, &azservicebus.PeekMessagesOptions{FromSequenceNumber: new(int64(0))})
			require.NoError(tb, err)
			return len(waiting)
		})
	}))
}

func BenchmarkDrain(b *testing.B) {
	brokertest.BenchmarkDrain(b, harness(queueOnDouble), storesink.New)
}
