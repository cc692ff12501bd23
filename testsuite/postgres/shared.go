//go:build services

package postgres

import (
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

var shared struct {
	once     sync.Once
	server   *Server
	cleanups []func()
}

// Main runs a package's tests, and then stops the server that ForStore has started.
func Main(m *testing.M) int {
	defer func() {
		for _, cleanup := range slices.Backward(shared.cleanups) {
			cleanup()
		}
	}()
	return m.Run()
}

// ForStore returns the URL of an empty database, on one server for all of a package's tests.
func ForStore(tb testing.TB) string {
	tb.Helper()
	shared.once.Do(func() { shared.server = New(outlasting{tb}) })
	require.NotNil(tb, shared.server, "PostgreSQL did not start")
	return shared.server.NewDatabase(tb)
}

// outlasting leaves a test's clean-ups to Main.
type outlasting struct{ testing.TB }

func (outlasting) Cleanup(f func()) { shared.cleanups = append(shared.cleanups, f) }
func (outlasting) Failed() bool     { return false }

func (o outlasting) TempDir() string {
	dir, err := os.MkdirTemp("", "pg")
	require.NoError(o, err)
	o.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
