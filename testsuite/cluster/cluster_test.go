//go:build services

package cluster_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/lazaret-dlq/lazaret/testsuite/cluster"
	"github.com/lazaret-dlq/lazaret/testsuite/postgres"
	"github.com/lazaret-dlq/lazaret/testsuite/wait"
	"github.com/lazaret-dlq/lazaret/worker"
)

func TestAWorkflowOutlivesACrashOfBothServers(t *testing.T) {
	database := postgres.New(t)
	require.NotEqual(t, database.NewDatabase(t), database.NewDatabase(t))
	server := cluster.Start(t, database)
	temporal, err := worker.Dial(t.Context(), client.Options{HostPort: server.Address})
	require.NoError(t, err)
	defer temporal.Close()
	wait.Equal(t, nil, func() error {
		_, err := temporal.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: "w", TaskQueue: "q"}, "Waiting")
		return err
	})

	server.Crash()
	database.Crash()
	database.Start()
	server.Start()
	wait.Equal(t, nil, func() error { return temporal.SignalWorkflow(t.Context(), "w", "", "hello", nil) })
}
