//go:build azure

package servicebus

import (
	"context"
	"os"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus/admin"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/testsuite/brokertest"
)

// It makes and deletes queues named lazaret-test-*, so the connection string needs the Manage right.
func TestConformanceOnRealAzure(t *testing.T) {
	t.Parallel()
	connectionString := os.Getenv("LAZARET_TEST_SERVICEBUS")
	require.NotEmpty(t, connectionString, "set LAZARET_TEST_SERVICEBUS")
	manager, err := admin.NewClientFromConnectionString(connectionString, nil)
	require.NoError(t, err)
	azure := harness(func(tb testing.TB) brokertest.Fixture {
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
	})
	azure.Capabilities.NoRights = true // The suite cannot change a key's rights.
	brokertest.Run(t, azure)
}
