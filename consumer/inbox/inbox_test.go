package inbox_test

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite" // Registers the driver.

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/consumer/inbox"
	"github.com/lazaret-dlq/lazaret/consumer/inbox/verify"
	"github.com/lazaret-dlq/lazaret/internal/hooks"
)

func TestOnSQLite(t *testing.T) {
	testInbox(t, "sqlite", "sqlite", filepath.Join(t.TempDir(), "inbox.db"))
}

func testInbox(t *testing.T, sqlDriver, driver, dsn string) {
	db, err := sql.Open(sqlDriver, dsn)
	require.NoError(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), inbox.Schema)
	require.NoError(t, err)
	billing, shipping := inbox.Inbox{Consumer: "billing"}, inbox.Inbox{Consumer: "shipping"}
	handle := func(in inbox.Inbox, id string, version int64) error {
		tx, err := db.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		defer func() { _ = tx.Rollback() }()
		if err := in.RecordVersion(t.Context(), tx, id, "order-1", version); err != nil {
			return err
		}
		return tx.Commit()
	}
	require.NoError(t, handle(billing, "event-2", 2))
	require.ErrorContains(t, handle(billing, "event-2", 2), "already handled")
	require.ErrorContains(t, handle(billing, "event-1", 1), "already at version")
	require.ErrorContains(t, handle(billing, "", 3), "no id")
	require.NoError(t, handle(shipping, "event-1", 1))

	caller, err := hooks.NewCaller("whsec_bm90IGEgc2VjcmV0")
	require.NoError(t, err)
	defer caller.Close()
	event := func(version string) lazaret.Message {
		return lazaret.Message{ID: "event-" + version, Body: []byte(`{"order":"order-1","version":` + version + `}`)}
	}
	plain, versioned := verify.Handled(billing, driver, dsn), verify.Versioned(billing, driver, dsn, ".payload.order", ".payload.version")
	for version, want := range map[string][]lazaret.Verdict{
		"1": {lazaret.Absent, lazaret.Superseded}, "2": {lazaret.Confirmed, lazaret.Confirmed}, "3": {lazaret.Absent, lazaret.Absent},
	} {
		call := lazaret.Call{Message: event(version)}
		require.Equal(t, want, []lazaret.Verdict{caller.Ask(t.Context(), plain, call).Verdict, caller.Ask(t.Context(), versioned, call).Verdict}, version)
	}
	require.Equal(t, lazaret.Confirmed, caller.Ask(t.Context(), plain, lazaret.Call{Message: event("3"), Published: new(event("2"))}).Verdict)
}
