// Package inbox records which messages a consumer has handled, in the handler's own transaction,
// on PostgreSQL or SQLite. That makes a redelivery or a replay harmless, and lets Lazaret see it.
package inbox

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/lazaret-dlq/lazaret/consumer"
)

// Schema creates the two tables. Run it with your own migrations.
const Schema = `
CREATE TABLE IF NOT EXISTS lazaret_inbox (
	consumer TEXT NOT NULL, message_id TEXT NOT NULL, handled_at BIGINT NOT NULL, PRIMARY KEY (consumer, message_id));
CREATE TABLE IF NOT EXISTS lazaret_inbox_versions (
	consumer TEXT NOT NULL, entity TEXT NOT NULL, version BIGINT NOT NULL, PRIMARY KEY (consumer, entity));`

// Inbox is one consumer's part of the tables.
type Inbox struct{ Consumer string }

// Record notes the message. On an error, such as a consumer.Duplicate, roll back and return it.
func (i Inbox) Record(ctx context.Context, tx *sql.Tx, messageID string) error {
	if messageID == "" {
		return consumer.Permanent(consumer.ReasonMalformed, errors.New("the message has no id"))
	}
	return writeOr(ctx, tx, consumer.Duplicate(fmt.Errorf("message %s is already handled", messageID)),
		`INSERT INTO lazaret_inbox VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, i.Consumer, messageID, time.Now().Unix())
}

// RecordVersion is Record, and returns a consumer.Stale unless the version is the entity's highest so far.
func (i Inbox) RecordVersion(ctx context.Context, tx *sql.Tx, messageID, entity string, version int64) error {
	if entity == "" {
		return consumer.Permanent(consumer.ReasonMalformed, errors.New("the message names no entity"))
	}
	if err := i.Record(ctx, tx, messageID); err != nil {
		return err
	}
	return writeOr(ctx, tx, consumer.Stale(fmt.Errorf("%s is already at version %d or later", entity, version)), `
		INSERT INTO lazaret_inbox_versions VALUES ($1, $2, $3)
		ON CONFLICT (consumer, entity) DO UPDATE SET version = excluded.version WHERE lazaret_inbox_versions.version < excluded.version`,
		i.Consumer, entity, version)
}

// writeOr returns unchanged if the statement writes no row.
func writeOr(ctx context.Context, tx *sql.Tx, unchanged error, statement string, args ...any) error {
	var rows int64
	result, err := tx.ExecContext(ctx, statement, args...)
	if err == nil {
		rows, err = result.RowsAffected()
	}
	switch {
	case err != nil:
		return consumer.Transient(fmt.Errorf("write to the inbox: %w", err))
	case rows == 0:
		return unchanged
	}
	return nil
}
