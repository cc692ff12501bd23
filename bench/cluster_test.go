//go:build services

package bench

import (
	"database/sql"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // Registers the driver.
	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret/internal/vault"
	"github.com/lazaret-dlq/lazaret/testsuite/binary"
	"github.com/lazaret-dlq/lazaret/testsuite/cluster"
	"github.com/lazaret-dlq/lazaret/testsuite/postgres"
	"github.com/lazaret-dlq/lazaret/worker"
)

// BenchmarkCluster runs the production layout on this one machine: PostgreSQL, the stock Temporal
// server on it, and two nodes.
func BenchmarkCluster(b *testing.B) {
	databases := postgres.New(b, "shared_buffers=512MB")
	temporal, database, key := cluster.Start(b, databases), databases.NewDatabase(b), vault.NewMasterKey()
	w := newWorld(b, scenario{})
	start := func() *binary.Server {
		server := w.server(b)
		server.Env = append(server.Env, worker.EnvMasterKey+"="+key)
		server.Flags = []string{"--temporal", temporal.Address, "--database", database}
		return server.Start()
	}
	n := w.open(b, start())
	start()
	db := must[*sql.DB](b)(sql.Open("pgx", database))
	defer db.Close()
	size := func() (bytes float64) {
		must[sql.Result](b)(db.ExecContext(b.Context(), `VACUUM FULL`))
		require.NoError(b, db.QueryRowContext(b.Context(), `SELECT pg_database_size(current_database())`).Scan(&bytes))
		return bytes
	}

	empty, count := size(), *lifecycles/2
	b.ReportMetric(float64(count)/timed(func() { n.recoverAll(count, false) }).Seconds(), "lifecycles/s")
	require.EqualValues(b, count, w.effects.Load())
	until(time.Second, func() (copied bool) {
		require.NoError(b, db.QueryRowContext(b.Context(), `SELECT min(copied) > 0 FROM cases`).Scan(&copied))
		return copied
	})
	b.ReportMetric((size()-empty-float64(w.bodyBytes))/float64(count)/1000, "store-KB/case")

	const flood = 20_000
	b.ReportMetric(flood/timed(func() { n.load(flood) }).Seconds(), "drained/s")
}
