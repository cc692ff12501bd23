package testsuite_test

import (
	"os"
	"testing"

	"github.com/lazaret-dlq/lazaret/internal/vault"
	"github.com/lazaret-dlq/lazaret/testsuite"
	"github.com/lazaret-dlq/lazaret/testsuite/postgres"
	"github.com/lazaret-dlq/lazaret/worker"
)

func TestMain(m *testing.M) { os.Exit(postgres.Main(m)) }

// startEngine keeps the cases in SQLite, or with the build tag "services" in PostgreSQL.
func startEngine(t *testing.T, options worker.Options) *testsuite.Engine {
	t.Helper()
	if options.Database = postgres.ForStore(t); options.Database != "" {
		options.MasterKey = vault.NewMasterKey()
	}
	return testsuite.Start(t, options)
}
