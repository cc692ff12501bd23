//go:build services

// Package postgres runs a real PostgreSQL server for a test. It needs PostgreSQL's programs on PATH.
package postgres

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret/testsuite/daemon"
)

// User owns every database, and needs no password.
const User = "shop"

// Server listens on 127.0.0.1, on the same port after each start.
type Server struct {
	Port int

	dir       string
	as        *syscall.SysProcAttr
	daemon    *daemon.Daemon
	databases atomic.Int64
}

// Start runs a server until the test ends, and returns the URL of a database on it.
func Start(tb testing.TB) string {
	tb.Helper()
	return New(tb).URL("postgres")
}

// New runs a server until the test ends. Settings are of the form "max_connections=20".
func New(tb testing.TB, settings ...string) *Server {
	tb.Helper()
	// The folder must be one that another user can enter, which a test's own is not.
	dir, err := os.MkdirTemp("", "pg") //nolint:usetesting // See above.
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	s := &Server{Port: daemon.Port(tb), dir: dir}
	if os.Geteuid() == 0 {
		const nobody = 65534 // PostgreSQL refuses to run as root.
		s.as = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		require.NoError(tb, os.Chown(dir, nobody, nobody))
	}
	data := filepath.Join(dir, "data")
	out, err := s.command("initdb", "--pgdata", data, "--username", User, "--auth", "trust", "--no-sync", "--no-locale", "--encoding", "UTF8").CombinedOutput()
	require.NoError(tb, err, "%s", out)

	args := []string{"-D", data, "-k", "", "-h", "127.0.0.1", "-c", "max_connections=300"}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	s.daemon = daemon.New(tb, "PostgreSQL",
		func() *exec.Cmd { return s.command("postgres", args...) },
		func() bool { return s.command("pg_isready").Run() == nil }, syscall.SIGQUIT)
	s.Start()
	return s
}

func (s *Server) command(name string, args ...string) *exec.Cmd {
	c := exec.Command(name, args...)
	c.Dir, c.SysProcAttr = s.dir, s.as
	c.Env = []string{"PATH=" + os.Getenv("PATH"), "PGHOST=127.0.0.1", "PGPORT=" + strconv.Itoa(s.Port), "PGUSER=" + User, "PGDATABASE=postgres"}
	return c
}

// URL returns the address of the database of that name.
func (s *Server) URL(database string) string {
	return fmt.Sprintf("postgres://%s@127.0.0.1:%d/%s?sslmode=disable", User, s.Port, database)
}

// NewDatabase makes an empty database, and returns its URL. Parallel subtests may call it.
func (s *Server) NewDatabase(tb testing.TB) string {
	tb.Helper()
	name := fmt.Sprint("test", s.databases.Add(1))
	out, err := s.command("createdb", name).CombinedOutput()
	require.NoError(tb, err, "%s", out)
	return s.URL(name)
}

// Start runs a server that was stopped, and waits until it takes connections.
func (s *Server) Start() { s.daemon.Start() }

// Stop is a fast shutdown: it ends every session, and writes a checkpoint.
func (s *Server) Stop() { s.daemon.End(syscall.SIGINT) }

// Crash is an immediate shutdown, so that the next start recovers from the write-ahead log.
func (s *Server) Crash() { s.daemon.End(syscall.SIGQUIT) }

// Restart is Stop, then Start.
func (s *Server) Restart() {
	s.Stop()
	s.Start()
}
