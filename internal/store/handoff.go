package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"

	"github.com/lazaret-dlq/lazaret"
)

// handoffID names the row among the texts. The secret itself is not stored.
func handoffID(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return "h-" + hex.EncodeToString(sum[:])
}

// KeepHandoff seals what a team's worker may fetch during one call, and returns the secret that
// opens it. A case that is wholly erased has no key, and gets no secret.
func (s *Store) KeepHandoff(ctx context.Context, caseID string, content []byte) (secret string, _ error) {
	return change(ctx, s, func(t *tx) (string, error) {
		if secret := rand.Text(); t.keepSealed(caseID, handoffID(secret), secret, content) {
			return secret, nil
		}
		return "", nil
	})
}

// ErrNoHandoff is the one answer for a link that is wrong, over or erased.
var ErrNoHandoff = lazaret.Refuse(lazaret.ErrNotFound, "this link is of no call that is under way")

// Handoff returns what the secret opens.
func (s *Store) Handoff(ctx context.Context, secret string) ([]byte, error) {
	return read(ctx, s, func(r *session) ([]byte, error) {
		if content, found := r.openSealed(handoffID(secret), secret); found {
			return content, nil
		}
		return nil, ErrNoHandoff
	})
}

// DropHandoff ends a handoff. One that a crash leaves behind is erased with its message.
func (s *Store) DropHandoff(ctx context.Context, secret string) error {
	return s.write(ctx, func(t *tx) error {
		t.exec(`DELETE FROM texts WHERE id = ?`, handoffID(secret))
		return nil
	})
}
