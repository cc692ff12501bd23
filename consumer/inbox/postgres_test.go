//go:build services

package inbox_test

import (
	"testing"

	"github.com/lazaret-dlq/lazaret/testsuite/postgres"
)

func TestOnPostgreSQL(t *testing.T) {
	t.Parallel()
	testInbox(t, "pgx", "postgres", postgres.Start(t))
}
