package store

import (
	"context"
	"errors"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/vault"
)

// RotateMasterKey has the next key wrap the keyset in the place of the current one. Close the store
// afterwards: it seals with the keyset that it opened.
func (s *Store) RotateMasterKey(ctx context.Context, current, next vault.Key) error {
	return s.write(ctx, func(t *tx) error {
		if !t.alone() {
			return errors.New("a node is running on the database; stop them all to rotate the master key")
		}
		var wrapped []byte
		t.query(`SELECT sealed FROM secrets WHERE name = 'keyset'`).one(&wrapped)
		wrapped, err := vault.RotateKeyset(current, next, wrapped)
		if err != nil {
			return err
		}
		t.exec(`UPDATE secrets SET sealed = ? WHERE name = 'keyset'`, wrapped)
		t.record(Event{Step: lazaret.StepChanged, Summary: "the master key was rotated"})
		return nil
	})
}
