//go:build services

package hooks_test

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

func TestAnSQLVerifierOnPostgreSQL(t *testing.T) {
	t.Parallel()
	// The folder must be one that another user can enter, which a test's own is not.
	dir, err := os.MkdirTemp("", "pg") //nolint:usetesting // See above.
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	var as *syscall.SysProcAttr
	if os.Geteuid() == 0 {
		const nobody = 65534 // PostgreSQL refuses to run as root.
		as = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		require.NoError(t, os.Chown(dir, nobody, nobody))
	}
	command := func(name string, args ...string) *exec.Cmd {
		c := exec.CommandContext(t.Context(), name, args...)
		c.Dir, c.SysProcAttr = dir, as
		c.Cancel = func() error { return c.Process.Signal(os.Interrupt) }
		return c
	}
	data := filepath.Join(dir, "data")
	out, err := command("initdb", "--pgdata", data, "--username", "shop", "--auth", "trust", "--no-sync", "--no-locale").CombinedOutput()
	require.NoError(t, err, "%s", out)
	server := command("postgres", "-D", data, "-k", dir, "-h", "")
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	wait.Equal(t, true, func() bool { return command("pg_isready", "--host", dir, "--username", "shop").Run() == nil })

	testSQLVerifier(t, "postgres", "pgx", fmt.Sprintf("host=%s user=shop dbname=postgres", dir))
}
