package embedded

import (
	"context"
	"log/slog"
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lazaret-dlq/lazaret/worker"
)

type wakingFrontend struct {
	workflowservice.UnimplementedWorkflowServiceServer
	asked atomic.Int32
}

func (f *wakingFrontend) GetSystemInfo(context.Context, *workflowservice.GetSystemInfoRequest) (*workflowservice.GetSystemInfoResponse, error) {
	if f.asked.Add(1) < 3 {
		return nil, status.Error(codes.Unavailable, "Frontend is not healthy yet")
	}
	return &workflowservice.GetSystemInfoResponse{}, nil
}

func TestAFrontendThatIsNotHealthyYetIsWaitedFor(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", anyLoopbackPort)
	require.NoError(t, err)
	server, frontend := grpc.NewServer(), &wakingFrontend{}
	workflowservice.RegisterWorkflowServiceServer(server, frontend)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	connection, err := dialOnceHealthy(t.Context(), client.Options{HostPort: listener.Addr().String(), Logger: worker.TemporalLogger(slog.New(slog.DiscardHandler))})
	require.NoError(t, err)
	connection.Close()
	require.EqualValues(t, 3, frontend.asked.Load())
}
