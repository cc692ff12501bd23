// Package store keeps encrypted evidence, decisions, the journal of effects and the index, in SQLite
// or PostgreSQL.
// Workflows decide a case's transitions; the store arbitrates claims: one live plan per case, and
// one sender per try.
package store

import (
	"context"
	"encoding/hex"
	"errors"

	"github.com/lazaret-dlq/lazaret/internal/vault"
)

// readers is how many reads a node has under way at most.
const readers = 8

// Store is safe for concurrent use. Every write is on disk when its method returns.
type Store struct {
	db     database
	writer *writer
	// cluster is nil where one process has the database to itself.
	cluster    *cluster
	keyset     vault.Key
	digester   vault.Digester
	hookSecret []byte
	topics     [topicCount]broadcast
}

// start brings the schema up to date and reads the keys. If it fails, it closes the database.
func (s *Store) start(ctx context.Context, db database, master vault.Key) error {
	s.db, s.writer = db, startWriter(s)
	err := db.migrate(ctx)
	if err == nil {
		err = s.write(ctx, func(t *tx) error { return t.loadSecrets(master) })
	}
	if err != nil {
		return errors.Join(err, s.Close())
	}
	return nil
}

// Close waits for the writes under way, then closes the database.
func (s *Store) Close() error {
	s.writer.stop()
	return s.db.close()
}

// Ping fails if the store cannot be read.
func (s *Store) Ping(ctx context.Context) error {
	_, err := read(ctx, s, func(r *session) (bool, error) { return r.query(`SELECT 1 FROM secrets LIMIT 1`).one(new(int)), nil })
	return err
}

// HookSecret returns the key that signs hooks unless the settings give one.
func (s *Store) HookSecret() []byte { return s.hookSecret }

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

// ID tells this store from any other, and is no secret.
func (s *Store) ID() string { return hex.EncodeToString(s.digester.Digest([]byte("store id"))[:6]) }
