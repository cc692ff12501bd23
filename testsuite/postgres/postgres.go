//go:build services

// Package postgres runs a real PostgreSQL server for a test. It needs initdb and postgres on PATH.
package postgres

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret/testsuite/wait"
)

// Start runs a server on a socket of its own until the test ends, and returns its connection string.
func Start(tb testing.TB) string {
	tb.Helper()
	// The folder must be one that another user can enter, which a test's own is not.
	dir, err := os.MkdirTemp("", "pg") //nolint:usetesting // See above.
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	var as *syscall.SysProcAttr
	if os.Geteuid() == 0 {
		const nobody = 65534 // PostgreSQL refuses to run as root.
		as = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		require.NoError(tb, os.Chown(dir, nobody, nobody))
	}
	command := func(name string, args ...string) *exec.Cmd {
		c := exec.CommandContext(tb.Context(), name, args...)
		c.Dir, c.SysProcAttr = dir, as
		c.Cancel = func() error { return c.Process.Signal(os.Interrupt) }
		return c
	}
	data := filepath.Join(dir, "data")
	out, err := command("initdb", "--pgdata", data, "--username", "shop", "--auth", "trust", "--no-sync", "--no-locale").CombinedOutput()
	require.NoError(tb, err, "%s", out)
	server := command("postgres", "-D", data, "-k", dir, "-h", "")
	require.NoError(tb, server.Start())
	tb.Cleanup(func() { _ = server.Wait() })
	wait.Equal(tb, true, func() bool { return command("pg_isready", "--host", dir, "--username", "shop").Run() == nil })

	return fmt.Sprintf("host=%s user=shop dbname=postgres", dir)
}
