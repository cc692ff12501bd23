package embedded

import (
	"crypto/tls"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/lazaret-dlq/lazaret"
)

func TestTheInternalPortsAnswerOnlyThisProcess(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.proposed() // The engine's own calls pass through both.
	check := func(address *net.TCPAddr, as credentials.TransportCredentials) codes.Code {
		connection, err := grpc.NewClient(address.String(), grpc.WithTransportCredentials(as))
		require.NoError(t, err)
		defer connection.Close()
		_, err = grpc_health_v1.NewHealthClient(connection).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
		return status.Code(err)
	}
	require.Equal(t, codes.OK, check(r.ports.frontend, insecure.NewCredentials()))

	another, err := newInternodeTLS()
	require.NoError(t, err)
	for name, stranger := range map[string]credentials.TransportCredentials{
		"in the clear":      insecure.NewCredentials(),
		"no certificate":    credentials.NewTLS(&tls.Config{InsecureSkipVerify: true}),
		"another Lazaret's": credentials.NewTLS(&tls.Config{InsecureSkipVerify: true, Certificates: another.both.Certificates}),
	} {
		require.Equal(t, codes.Unavailable, check(r.ports.history, stranger), name)
		require.Equal(t, codes.Unavailable, check(r.ports.matching, stranger), name)
	}
}

func TestAScopeOfNoSourceListsNothing(t *testing.T) {
	t.Parallel()
	query, err := narrowQuery("", lazaret.SourceSet{})
	require.NoError(t, err)
	require.Equal(t, "LazaretSource IN ('')", query)
}
