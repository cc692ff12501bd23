package embedded

import (
	"context"
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// reluctantFrontend fails its first call with a code, and answers the rest.
type reluctantFrontend struct {
	workflowservice.UnimplementedWorkflowServiceServer
	code   codes.Code
	called atomic.Bool
}

func (f *reluctantFrontend) GetSystemInfo(context.Context, *workflowservice.GetSystemInfoRequest) (*workflowservice.GetSystemInfoResponse, error) {
	if !f.called.Swap(true) {
		return nil, status.Error(f.code, "turned away")
	}
	return &workflowservice.GetSystemInfoResponse{}, nil
}

func TestOnlyAFrontendThatIsNotYetServingIsDialledAgain(t *testing.T) {
	t.Parallel()
	for code, again := range map[codes.Code]bool{codes.Unavailable: true, codes.DeadlineExceeded: true, codes.PermissionDenied: false} {
		t.Run(code.String(), func(t *testing.T) {
			listener, err := net.Listen("tcp", anyLoopbackPort)
			require.NoError(t, err)
			server := grpc.NewServer()
			workflowservice.RegisterWorkflowServiceServer(server, &reluctantFrontend{code: code})
			go func() { _ = server.Serve(listener) }()
			t.Cleanup(server.Stop)

			connection, err := dialOnceHealthy(t.Context(), client.Options{HostPort: listener.Addr().String()})
			if !again {
				require.ErrorContains(t, err, "turned away")
				return
			}
			require.NoError(t, err)
			connection.Close()
		})
	}
}
