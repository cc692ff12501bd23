package hooks_test

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
)

func TestAnSQLVerifierOnSQLite(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "shop.db")
	testSQLVerifier(t, "sqlite", "sqlite", path)
}

func testSQLVerifier(t *testing.T, driver, goDriver, dsn string) {
	t.Helper()
	db, err := sql.Open(goDriver, dsn)
	require.NoError(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), `CREATE TABLE jobs (order_id TEXT, n BIGINT, state TEXT);
		INSERT INTO jobs VALUES ('once', 7, 'superseded'), ('twice', 1, NULL), ('twice', 2, NULL), ('blank', 3, NULL)`)
	require.NoError(t, err)
	caller := newCaller(t)
	ask := func(key, query string, args ...string) lazaret.Answer {
		asked := call
		asked.BusinessKey = key
		return caller.Ask(t.Context(), &config.Verifier{SQL: &config.SQL{Driver: driver, DSN: dsn, Query: query, Args: args}}, asked)
	}
	const (
		count  = `SELECT count(*) FROM jobs WHERE order_id = $1`
		exists = `SELECT EXISTS (SELECT 1 FROM jobs WHERE order_id = $1)`
		state  = `SELECT state, 'job ' || n FROM jobs WHERE order_id = $1`
	)
	for i, test := range []struct {
		got  lazaret.Answer
		want lazaret.Verdict
	}{
		{ask("never", count), lazaret.Absent}, {ask("once", count), lazaret.Confirmed}, {ask("twice", count), lazaret.Inconsistent},
		{ask("never", exists), lazaret.Absent}, {ask("twice", exists), lazaret.Confirmed},
		{ask("never", state), lazaret.Absent}, {ask("once", state), lazaret.Superseded}, {ask("twice", state), lazaret.Inconsistent}, {ask("blank", state), lazaret.Unknown},
		{ask("once", count+` AND n = $2`, ".business_key", ".payload.n"), lazaret.Confirmed},
		{ask("x' OR order_id = 'once", count), lazaret.Absent},
		{ask("", count), lazaret.NoAnswer},
		{ask("once", `SELECT order_id FROM jobs WHERE order_id = $1`), lazaret.NoAnswer},
		{ask("once", `SELECT * FROM jobs WHERE order_id = $1`), lazaret.NoAnswer},
		{ask("once", `DELETE FROM jobs WHERE order_id = $1 RETURNING 1`), lazaret.NoAnswer},
		{ask("once", count), lazaret.Confirmed},
	} {
		require.Equal(t, test.want, test.got.Verdict, "row %d: %s", i, test.got.Evidence)
	}
	require.Equal(t, "job 7", ask("once", state).Evidence)
	require.ErrorContains(t, caller.Reach(t.Context(), &config.SQL{Driver: driver, DSN: dsn, Query: `SELECT 1 FROM jbos WHERE $1`}), "jbos")
}
