// Package rabbitmq runs a real RabbitMQ server for tests. It needs rabbitmq-server and epmd on PATH.
//
//	func TestMain(m *testing.M) { os.Exit(rabbitmq.Main(m)) }
//
//	func TestReplay(t *testing.T) {
//		queues := rabbitmq.Shared(t).NewQueues(t, rabbitmq.Quorum)
//		queues.DeadLetter(t, amqp.Publishing{Body: []byte("…")})
//	}
package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"
)

const (
	loopback     = "127.0.0.1"
	startTimeout = 3 * time.Minute
	// administrator is the name and the password of the user who may do everything.
	administrator = "guest"
)

// Server is a RabbitMQ node that listens on free loopback ports and keeps its files in a temporary folder.
type Server struct {
	// URL connects to the default virtual host with every right.
	URL string
	// Address is the host and port of URL.
	Address string
	// ManagementURL is the management plugin's address. It takes the same user.
	ManagementURL string

	folder      string
	environment []string
	epmd, node  *process
}

var shared struct {
	once   sync.Once
	server *Server
	err    error
}

// Main runs the tests, stops the shared server if one of them started it, and returns the exit code.
func Main(m *testing.M) int {
	defer func() {
		if shared.server != nil {
			shared.server.Stop()
		}
	}()
	return m.Run()
}

// Shared returns the test binary's one server, which it starts at the first call. It fails the test
// if RabbitMQ is not installed.
func Shared(tb testing.TB) *Server {
	tb.Helper()
	shared.once.Do(func() { shared.server, shared.err = Start(context.Background()) })
	require.NoError(tb, shared.err)
	return shared.server
}

// Start starts a server and waits until it is ready.
func Start(ctx context.Context) (*Server, error) {
	folder, err := os.MkdirTemp("", "lazaret-rabbitmq-")
	if err != nil {
		return nil, err
	}
	server := &Server{folder: folder}
	if err := server.start(ctx); err != nil {
		server.Stop()
		return nil, fmt.Errorf("start RabbitMQ: %w", err)
	}
	return server, nil
}

// Stop ends the server and its epmd, and removes its files.
func (s *Server) Stop() {
	s.node.stop()
	s.epmd.stop()
	_ = os.RemoveAll(s.folder)
}

// Statistics are refreshed often, since tests wait on the counts.
const settingsFile = `listeners.tcp.1 = 127.0.0.1:%s
management.tcp.ip = 127.0.0.1
management.tcp.port = %s
collect_statistics_interval = 100
log.console = true
log.console.level = warning
log.file = false
`

const advancedSettingsFile = `[{rabbit, [{quorum_tick_interval, 200}]},
 {rabbitmq_management, [{management_db_cache_multiplier, 0}]}].
`

// Erlang's schedulers would otherwise spin while idle, and starve the tests.
const erlangArguments = "+sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"

func (s *Server) start(ctx context.Context) error {
	ports, err := freePorts(ctx, 4)
	if err != nil {
		return err
	}
	amqpPort, managementPort, distributionPort, epmdPort := ports[0], ports[1], ports[2], ports[3]
	s.Address = net.JoinHostPort(loopback, amqpPort)
	s.URL = s.urlOf(administrator, administrator)
	s.ManagementURL = "http://" + net.JoinHostPort(loopback, managementPort)

	environment := append(os.Environ(),
		"HOME="+s.folder,
		"ERL_EPMD_ADDRESS="+loopback,
		"ERL_EPMD_PORT="+epmdPort,
		"ERL_CRASH_DUMP_SECONDS=0",
		"RABBITMQ_NODENAME=lazaret"+amqpPort+"@localhost",
		"RABBITMQ_DIST_PORT="+distributionPort,
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS="+erlangArguments,
		"RABBITMQ_MNESIA_BASE="+filepath.Join(s.folder, "data"),
		"RABBITMQ_LOG_BASE="+filepath.Join(s.folder, "log"),
	)
	for _, file := range []struct{ variable, name, content string }{
		{"RABBITMQ_CONFIG_FILE", "rabbitmq.conf", fmt.Sprintf(settingsFile, amqpPort, managementPort)},
		{"RABBITMQ_ADVANCED_CONFIG_FILE", "advanced.config", advancedSettingsFile},
		{"RABBITMQ_ENABLED_PLUGINS_FILE", "enabled_plugins", "[rabbitmq_management].\n"},
		{"RABBITMQ_CONF_ENV_FILE", "rabbitmq-env.conf", ""},
	} {
		path := filepath.Join(s.folder, file.name)
		if err := os.WriteFile(path, []byte(file.content), 0o600); err != nil {
			return err
		}
		environment = append(environment, file.variable+"="+path)
	}

	if s.epmd, err = startProcess(ctx, s.folder, environment, "epmd"); err != nil {
		return err
	}
	s.environment = environment
	return s.startNode(ctx)
}

// Restart stops the node and starts it again, with the same ports and files. Every connection is
// lost, so it is not for the shared server.
func (s *Server) Restart(ctx context.Context) error {
	s.node.stop()
	return s.startNode(ctx)
}

func (s *Server) startNode(ctx context.Context) (err error) {
	if s.node, err = startProcess(ctx, s.folder, s.environment, "rabbitmq-server"); err != nil {
		return err
	}
	return s.awaitReady(ctx)
}

func (s *Server) urlOf(user, password string) string {
	return "amqp://" + user + ":" + password + "@" + s.Address + "/"
}

func (s *Server) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		conn, err := amqp.Dial(s.URL)
		if err == nil {
			err = errors.Join(conn.Close(), s.request(ctx, http.MethodGet, "overview", nil, nil))
		}
		if err == nil {
			return nil
		}
		select {
		case <-s.node.exited:
			return fmt.Errorf("it exited:\n%s", s.node.output())
		case <-ctx.Done():
			return fmt.Errorf("it is not ready: %w\n%s", err, s.node.output())
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// freePorts holds each port until it has them all, so that they differ.
func freePorts(ctx context.Context, count int) ([]string, error) {
	if count == 0 {
		return nil, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", loopback+":0")
	if err != nil {
		return nil, err
	}
	defer func() { _ = listener.Close() }()
	_, port, splitErr := net.SplitHostPort(listener.Addr().String())
	others, err := freePorts(ctx, count-1)
	return append(others, port), errors.Join(splitErr, err)
}
