package inbox

import (
	"encoding/json"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
)

const (
	handled = `EXISTS (SELECT 1 FROM lazaret_inbox WHERE consumer = $1 AND message_id = $2)`
	newer   = `EXISTS (SELECT 1 FROM lazaret_inbox_versions WHERE consumer = $1 AND entity = $3 AND version >= $4)`
)

// Verifier confirms a message that Record has committed. The driver is "postgres" or "sqlite".
func (i Inbox) Verifier(driver, dsn string) *config.Verifier {
	return i.verifier(driver, dsn, `SELECT `+handled)
}

// VersionVerifier is Verifier for RecordVersion, and also answers "superseded". entity and version
// are jq expressions, such as ".payload.order_id" and ".payload.version".
func (i Inbox) VersionVerifier(driver, dsn, entity, version string) *config.Verifier {
	return i.verifier(driver, dsn,
		`SELECT CASE WHEN `+handled+` THEN 'confirmed' WHEN `+newer+` THEN 'superseded' ELSE 'absent' END`, entity, version)
}

func (i Inbox) verifier(driver, dsn, query string, more ...string) *config.Verifier {
	name, _ := json.Marshal(i.Consumer) // A JSON string is a jq constant.
	return &config.Verifier{
		// A transform or a correction is handled under its new id.
		SQL: &config.SQL{Driver: driver, DSN: dsn, Query: query, Args: append([]string{string(name), ".published.message_id // .message_id"}, more...)},
		// What a hook does leaves no row in the inbox.
		Routes: []lazaret.Route{lazaret.Replay, lazaret.Transform, lazaret.Correct, lazaret.Discard, lazaret.Retain},
	}
}
