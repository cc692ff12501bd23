package binary

import (
	"net"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret/testsuite/wait"
)

// FreeAddress returns a loopback address that nothing listens on just now.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	defer listener.Close()
	return listener.Addr().String()
}

// Listening runs a program in dir until the test ends, and waits until it listens on the address.
func Listening(tb testing.TB, dir, address, name string, args ...string) {
	tb.Helper()
	command := exec.Command(name, args...)
	command.Dir, command.Env = dir, []string{"HOME=" + dir, "TEMPORAL_VERSION_CHECK_DISABLED=1"}
	require.NoError(tb, command.Start())
	tb.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	wait.Equal(tb, true, func() bool {
		connection, err := net.Dial("tcp", address)
		return err == nil && connection.Close() == nil
	})
}

// StartTemporal runs the stock `temporal server start-dev` from PATH, and returns its address.
func StartTemporal(tb testing.TB, flags ...string) (address string) {
	tb.Helper()
	address = FreeAddress(tb)
	_, port, _ := net.SplitHostPort(address)
	Listening(tb, tb.TempDir(), address, "temporal", append([]string{
		"server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port, "--dynamic-config-value", "frontend.enableServerVersionCheck=false",
	}, flags...)...)
	wait.Equal(tb, true, func() bool {
		return exec.Command("temporal", "operator", "namespace", "describe", "--namespace", "default", "--address", address).Run() == nil
	})
	return address
}
