//go:build services

// Package cluster runs the stock Temporal server on PostgreSQL, in a process of its own, after the
// schema job that a deployment runs. Both programs are the tools that go.mod names.
package cluster

import (
	"context"
	"crypto/tls"
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"text/template"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/lazaret-dlq/lazaret/testsuite/daemon"
	"github.com/lazaret-dlq/lazaret/testsuite/postgres"
)

var (
	//go:embed server.yaml.tmpl
	serverSettings string
	//go:embed dynamic.yaml
	dynamicSettings []byte
)

// Temporal is a server with no namespace yet. It has the same address after each start.
type Temporal struct {
	Address string

	daemon    *daemon.Daemon
	transport credentials.TransportCredentials
}

// layout is what the server's settings are made from.
type layout struct {
	Dir, User string
	Database  int
	Services  map[string]ports
	Security  *security
}

type ports struct{ GRPC, Membership int }

// Start runs a server until the test ends, on the databases "temporal" and "visibility", which it makes.
func Start(tb testing.TB, database *postgres.Server) *Temporal {
	tb.Helper()
	return start(tb, database, nil, nil)
}

func start(tb testing.TB, database *postgres.Server, security *security, trust *tls.Config) *Temporal {
	tb.Helper()
	services, transport := []string{"frontend", "history", "matching", "worker"}, insecure.NewCredentials()
	if security != nil {
		services, transport = append(services, "internal-frontend"), credentials.NewTLS(trust)
	}
	l := layout{Security: security, Dir: tb.TempDir(), User: postgres.User, Database: database.Port, Services: map[string]ports{}}
	for _, service := range services {
		l.Services[service] = ports{daemon.Port(tb), daemon.Port(tb)}
	}
	l.setUpSchemas(tb)
	settings, program := l.write(tb), tool(tb, "go.temporal.io/server/cmd/server")
	t := &Temporal{Address: "127.0.0.1:" + strconv.Itoa(l.Services["frontend"].GRPC), transport: transport}
	t.daemon = daemon.New(tb, "Temporal", func() *exec.Cmd {
		return l.command(program, "--config-file", settings, "--allow-no-auth", "start", "--service", strings.Join(services, ","))
	}, t.serving, syscall.SIGKILL)
	t.Start()
	return t
}

// Start runs a server that was stopped, and waits until its frontend serves.
func (t *Temporal) Start() { t.daemon.Start() }

// Stop shuts the server down in good order.
func (t *Temporal) Stop() { t.daemon.End(syscall.SIGTERM) }

// Crash is kill -9.
func (t *Temporal) Crash() { t.daemon.End(syscall.SIGKILL) }

// Restart is Stop, then Start.
func (t *Temporal) Restart() {
	t.Stop()
	t.Start()
}

func (t *Temporal) serving() bool {
	connection, err := grpc.NewClient(t.Address, grpc.WithTransportCredentials(t.transport))
	if err != nil {
		return false
	}
	defer connection.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	answer, _ := health.NewHealthClient(connection).Check(ctx, &health.HealthCheckRequest{Service: "temporal.api.workflowservice.v1.WorkflowService"})
	return answer.GetStatus() == health.HealthCheckResponse_SERVING
}

func (l layout) setUpSchemas(tb testing.TB) {
	tb.Helper()
	program := tool(tb, "go.temporal.io/server/cmd/tools/sql")
	for _, name := range []string{"temporal", "visibility"} {
		for _, step := range [][]string{{"create"}, {"setup-schema", "--version", "0.0"}, {"update-schema", "--schema-name", "postgresql/v12/" + name}} {
			target := []string{"--plugin", "postgres12", "--endpoint", "127.0.0.1", "--port", strconv.Itoa(l.Database), "--user", l.User, "--database", name}
			out, err := l.command(program, append(target, step...)...).CombinedOutput()
			require.NoError(tb, err, "%s", out)
		}
	}
}

func (l layout) write(tb testing.TB) (path string) {
	tb.Helper()
	var settings strings.Builder
	require.NoError(tb, template.Must(template.New("").Parse(serverSettings)).Execute(&settings, l))
	path = filepath.Join(l.Dir, "server.yaml")
	require.NoError(tb, os.WriteFile(path, []byte(settings.String()), 0o600))
	require.NoError(tb, os.WriteFile(filepath.Join(l.Dir, "dynamic.yaml"), dynamicSettings, 0o600))
	return path
}

func (l layout) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Dir, command.Env = l.Dir, []string{"HOME=" + l.Dir}
	return command
}

// tool returns the path of a program in Go's build cache, which builds it on first use.
func tool(tb testing.TB, name string) string {
	tb.Helper()
	command := exec.Command("go", "tool", "-n", name)
	command.Stderr = tb.Output()
	path, err := command.Output()
	require.NoError(tb, err)
	return strings.TrimSpace(string(path))
}
