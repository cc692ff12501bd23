//go:build services

package hooks_test

import (
	"testing"

	"github.com/lazaret-dlq/lazaret/testsuite/postgres"
)

func TestAnSQLVerifierOnPostgreSQL(t *testing.T) {
	t.Parallel()
	testSQLVerifier(t, "postgres", "pgx", postgres.Start(t))
}
