// Package store keeps encrypted evidence, decisions, the journal of effects and the index.
// Workflows decide a case's transitions; the store arbitrates claims: one live plan per case, and
// one sender per try.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // Registers the driver.

	"github.com/lazaret-dlq/lazaret/internal/datadir"
	"github.com/lazaret-dlq/lazaret/internal/vault"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Store is safe for concurrent use. Every write is on disk when its method returns.
type Store struct {
	writeDB, readDB *sql.DB
	writer          *writer
	reads           *statements
	keyset          vault.Key
	digester        vault.Digester
	hookSecret      []byte
	topics          [topicCount]broadcast
}

// Open opens or creates the database at path, and brings its schema up to date.
func Open(ctx context.Context, path string, master vault.Key) (_ *Store, err error) {
	address := "file:" + datadir.EscapeSQLitePath(path) + "?_pragma=busy_timeout(10000)"
	s := &Store{}
	s.writeDB, err = sql.Open("sqlite", address+"&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"+
		"&_pragma=cache_size(-32768)&_pragma=wal_autocheckpoint(8000)&_pragma=temp_store(MEMORY)&_pragma=secure_delete(ON)")
	if err != nil {
		return nil, err
	}
	if s.readDB, err = sql.Open("sqlite", address+"&_pragma=query_only(1)"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("open the store %s: %w", path, err), s.Close())
		}
	}()
	const readers = 8
	s.readDB.SetMaxOpenConns(readers)
	s.readDB.SetMaxIdleConns(readers)
	s.reads = &statements{on: s.readDB}

	if err := migrate(ctx, s.writeDB); err != nil {
		return nil, err
	}
	if s.writer, err = startWriter(ctx, s); err != nil {
		return nil, err
	}
	return s, s.write(ctx, func(t *tx) error { return t.loadSecrets(master) })
}

// Close waits for the writes under way, then closes the database.
func (s *Store) Close() error {
	var err error
	if s.writer != nil {
		err = s.writer.stop()
	}
	return errors.Join(err, s.readDB.Close(), s.writeDB.Close())
}

// HookSecret returns the key that signs hooks unless the settings give one.
func (s *Store) HookSecret() []byte { return s.hookSecret }

func migrate(ctx context.Context, db *sql.DB) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, files, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	found, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if found > known {
		return fmt.Errorf("it has format %d, and this Lazaret knows up to %d; run the newer release that wrote it", found, known)
	}
	_, err = provider.Up(ctx)
	return err
}

func (t *tx) loadSecrets(master vault.Key) error {
	wrapped := t.secret("keyset", func() ([]byte, error) { return vault.NewKeyset(master) })
	keyset, err := vault.OpenKeyset(master, wrapped)
	if err != nil {
		return err
	}
	random := func(name string) []byte {
		secret, err := keyset.Open(t.secret(name, func() ([]byte, error) { return keyset.Seal(vault.NewSecret(), name) }), name)
		t.fail(err)
		return secret
	}
	t.store.keyset, t.store.digester, t.store.hookSecret = keyset, random("digest"), random("hook")
	return nil
}

func (t *tx) secret(name string, create func() ([]byte, error)) (sealed []byte) {
	if t.query(`SELECT sealed FROM secrets WHERE name = ?`, name).one(&sealed) {
		return sealed
	}
	sealed, err := create()
	t.fail(err)
	t.exec(`INSERT INTO secrets (name, sealed) VALUES (?, ?)`, name, sealed)
	return sealed
}
