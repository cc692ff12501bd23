// Package verify has the verifiers that read an inbox. It is apart so that a service need not link Lazaret's settings.
package verify

import (
	"encoding/json"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/consumer/inbox"
)

const (
	handled = `EXISTS (SELECT 1 FROM lazaret_inbox WHERE consumer = $1 AND message_id = $2)`
	newer   = `EXISTS (SELECT 1 FROM lazaret_inbox_versions WHERE consumer = $1 AND entity = $3 AND version >= $4)`
)

// Handled confirms a message that Inbox.Record has committed. The driver is "postgres" or "sqlite".
func Handled(of inbox.Inbox, driver, dsn string) *config.Verifier {
	return verifier(of, driver, dsn, `SELECT `+handled)
}

// Versioned is Handled for Inbox.RecordVersion, and also answers "superseded". entity and version
// are jq expressions, such as ".payload.order_id" and ".payload.version".
func Versioned(of inbox.Inbox, driver, dsn, entity, version string) *config.Verifier {
	return verifier(of, driver, dsn,
		`SELECT CASE WHEN `+handled+` THEN 'confirmed' WHEN `+newer+` THEN 'superseded' ELSE 'absent' END`, entity, version)
}

func verifier(of inbox.Inbox, driver, dsn, query string, more ...string) *config.Verifier {
	name, _ := json.Marshal(of.Consumer) // A JSON string is a jq constant.
	return &config.Verifier{
		// A transform or a correction is handled under its new id.
		SQL: &config.SQL{Driver: driver, DSN: dsn, Query: query, Args: append([]string{string(name), ".published.message_id // .message_id"}, more...)},
		// What a hook does leaves no row in the inbox.
		Routes: []lazaret.Route{lazaret.Replay, lazaret.Transform, lazaret.Correct, lazaret.Discard, lazaret.Retain},
	}
}
