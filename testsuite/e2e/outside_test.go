//go:build services

package e2e

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"
	temporalclient "go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/testsuite/binary"
	"github.com/lazaret-dlq/lazaret/testsuite/cluster"
	"github.com/lazaret-dlq/lazaret/testsuite/postgres"
	"github.com/lazaret-dlq/lazaret/worker"
)

// dial connects to a test's Temporal as anyone else in the namespace would.
func dial(t *testing.T, options temporalclient.Options) temporalclient.Client {
	t.Helper()
	options.Logger = worker.TemporalLogger(slog.New(slog.DiscardHandler))
	temporal, err := temporalclient.DialContext(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(temporal.Close)
	return temporal
}

// refusal returns why a server does not start.
func refusal(server *binary.Server, flags ...string) string {
	return server.Admin().Fail(append([]string{"serve", "--listen", "127.0.0.1:0", "--temporal-listen", "127.0.0.1:0"}, flags...)...)
}

func (s *site) recoverOne(id string) {
	s.t.Helper()
	c := s.importOne(id)
	require.Contains(s.t, s.bob.Run("approve", s.propose(c.ID, "--route", "replay").ID, "--wait"), "1 resolved")
	require.Regexp(s.t, `(?s)proposed.*approved by bob.*says absent.*sent to.*says confirmed`, s.alice.Run("audit", c.ID))
}

func TestASecuredTemporalIsReachedByItsUsualSettings(t *testing.T) {
	t.Parallel()
	secured, b := cluster.StartSecured(t, postgres.New(t)), newBusiness(t)
	b.fix()
	server := binary.New(t, program, b.settings(""))
	bare := server.Env
	with := func(variables ...string) *binary.Server {
		server.Env = slices.Concat(bare, []string{"TEMPORAL_ADDRESS=" + secured.Address, "TEMPORAL_NAMESPACE=dlq"}, variables)
		return server
	}
	trust, writer := "TEMPORAL_TLS_SERVER_CA_CERT_PATH="+secured.Server.Cert, "TEMPORAL_API_KEY="+secured.APIKey("dlq:write")
	mutual, stranger := "TEMPORAL_TLS_SERVER_NAME="+cluster.MutualName, cluster.NewCertificate(t)
	asAdmin := func(command string) {
		out, ok := stockCommand(t, append(strings.Fields(command)[1:],
			"--address", secured.Address, "--tls-ca-path", secured.Server.Cert, "--api-key", secured.APIKey("temporal-system:admin"))...)
		require.True(t, ok, out)
	}
	printed := func(out, command string) string {
		require.Contains(t, out, command)
		return regexp.MustCompile(command + ".*").FindString(out)
	}

	require.Contains(t, refusal(with(), "--temporal", "env"), "without TLS")
	require.Contains(t, refusal(with(writer), "--temporal", "env"), "unknown authority")
	require.Contains(t, refusal(with(trust, writer, mutual), "--temporal", "env"), "connect to Temporal")
	require.Contains(t, refusal(with(trust, writer, mutual, "TEMPORAL_TLS_CLIENT_CERT_PATH="+stranger.Cert, "TEMPORAL_TLS_CLIENT_KEY_PATH="+stranger.Key),
		"--temporal", "env"), "with mutual TLS")
	require.Contains(t, refusal(with(trust), "--temporal", "env"), "unauthorized")

	// A key that may only write gets the commands, and they work as printed.
	asAdmin(printed(refusal(with(trust, writer), "--temporal", "env"), "temporal operator namespace create"))
	out := refusal(with(trust, writer), "--temporal", "env")
	require.Contains(t, out, "tcld namespace search-attributes add --namespace dlq --search-attribute LazaretSource=Keyword --search-attribute LazaretGroup=Keyword")
	asAdmin(printed(out, "temporal operator search-attribute create"))
	server.Flags = []string{"--temporal", "env"}
	s := open(t, server)
	s.recoverOne("with-tls")
	require.NotContains(t, s.Log(), strings.TrimPrefix(writer, "TEMPORAL_API_KEY="))
	s.Stop()

	s.Env, s.Flags = append(slices.Clone(bare), "TEMPORAL_CONFIG_FILE="+s.Write("temporal.toml", fmt.Sprintf(
		"[profile.prod]\naddress = %q\nnamespace = \"dlq\"\napi_key = %q\n[profile.prod.tls]\nserver_name = %q\nserver_ca_cert_path = %q\nclient_cert_path = %q\nclient_key_path = %q\n",
		secured.Address, secured.APIKey("dlq:write"), cluster.MutualName, secured.Server.Cert, secured.Client.Cert, secured.Client.Key,
	))), []string{"--temporal-profile", "prod"}
	s.Start()
	s.recoverOne("with-mutual-tls")
}

func TestNodesThatStartAtOnceAllPrepareTheNamespace(t *testing.T) {
	t.Parallel()
	options := temporalclient.Options{HostPort: cluster.Start(t, postgres.New(t)).Address, Namespace: "fresh"}
	var nodes errgroup.Group
	for range 6 {
		temporal := dial(t, options)
		nodes.Go(func() error {
			_, err := worker.Adopt(t.Context(), temporal, options)
			return err
		})
	}
	require.NoError(t, nodes.Wait())

	// Temporal Cloud refuses the whole operator service.
	options.ConnectionOptions.DialOptions = []grpc.DialOption{grpc.WithChainUnaryInterceptor(
		func(ctx context.Context, method string, request, reply any, connection *grpc.ClientConn, invoke grpc.UnaryInvoker, more ...grpc.CallOption) error {
			if strings.Contains(method, "OperatorService") {
				return serviceerror.ToStatus(serviceerror.NewPermissionDenied("not here", "")).Err()
			}
			return invoke(ctx, method, request, reply, connection, more...)
		})}
	_, err := worker.Adopt(t.Context(), dial(t, options), options)
	require.NoError(t, err)
	options.Namespace = "without-attributes"
	_, err = worker.Adopt(t.Context(), dial(t, options), options)
	require.ErrorContains(t, err, "tcld namespace search-attributes add")
}

func TestAStoreMovesToAnotherTemporalOnlyWhenTold(t *testing.T) {
	t.Parallel()
	address, b := binary.StartTemporal(t), newBusiness(t)
	b.fix()
	server := binary.New(t, program, b.settings(""))
	server.Env = append(server.Env, "TEMPORAL_ADDRESS="+address)
	s := open(t, server)
	require.Regexp(t, "embedded, at .*TEMPORAL_ADDRESS is only used with --temporal env", s.Log())
	c := s.importOne("m1")
	s.Stop()
	require.Contains(t, refusal(server, "--temporal", "env"), "workflows are on the embedded Temporal")
	out, ok := temporal(t, address, "", "operator", "namespace", "describe")
	require.False(t, ok, "the outside Temporal was touched: %s", out)

	s.Flags = []string{"--temporal", "env", "--change-temporal"}
	s.Start()
	require.Contains(t, s.admin.Run("doctor"), c.ID)
	require.Contains(t, s.bob.Run("approve", s.propose(c.ID, "--route", "replay").ID, "--wait"), "1 resolved")
	require.Contains(t, refusal(binary.New(t, program, ""), "--temporal", address), "a Lazaret with another store")
	s.Stop()
	require.Contains(t, refusal(server), `workflows are on the Temporal namespace "lazaret"`)
	require.Contains(t, refusal(server, "--temporal", address, "--namespace", "default"), `not on the Temporal namespace "default"`)

	s.Flags = []string{"--temporal", address}
	s.Start()
	s.recoverOne("m2")
	s.awaitCases(2, "--state", string(lazaret.Resolved))
}
