package store

import (
	"context"
	"crypto/sha256"
	"strings"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/vault"
)

const (
	tokenFieldNames = `id, person, role, teams, sources, owned_by, makers, created_by, created_at, revoked_at`
	tokenColumns    = `SELECT ` + tokenFieldNames + ` FROM tokens `
)

func tokenFields(t *lazaret.Token) []any {
	return []any{
		&t.ID, &t.Person, &t.Role, listIn{&t.Teams}, listIn{&t.Sources}, listIn{&t.OwnedBy}, listIn{&t.Makers},
		&t.CreatedBy, timeIn{&t.CreatedAt}, timeIn{&t.RevokedAt},
	}
}

// NewTokenSecret returns a token's secret. It has 256 random bits, so a plain hash protects it.
func NewTokenSecret() string { return "lzt_" + idEncoding.EncodeToString(vault.NewSecret()) }

func hashOf(secret string) []byte {
	hash := sha256.Sum256([]byte(secret))
	return hash[:]
}

// CreateToken stores the hash of a secret.
func (s *Store) CreateToken(ctx context.Context, request lazaret.TokenRequest, secret, createdBy string, makers ...string) (lazaret.Token, error) {
	return change(ctx, s, func(t *tx) (lazaret.Token, error) {
		token := lazaret.Token{ID: newID("k-"), TokenRequest: request, CreatedBy: createdBy, Makers: makers, CreatedAt: t.now, Secret: secret}
		t.exec(`INSERT INTO tokens (id, hash, person, role, teams, sources, owned_by, makers, created_by, created_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
			token.ID, hashOf(secret), token.Person, token.Role, list(token.Teams), list(token.Sources), list(token.OwnedBy), list(makers), createdBy, micros(t.now))
		t.record(Event{Step: lazaret.StepChanged, Person: createdBy, Summary: createdBy + " made " + describeToken(token)})
		return token, nil
	})
}

// TokenBySecret returns the token with that secret, revoked or not.
func (s *Store) TokenBySecret(ctx context.Context, secret string) (token lazaret.Token, found bool, err error) {
	found, err = read(ctx, s, func(r *session) (bool, error) {
		return r.query(tokenColumns+`WHERE hash = ?`, hashOf(secret)).one(tokenFields(&token)...), nil
	})
	return token, found, err
}

// Tokens lists every token, oldest first.
func (s *Store) Tokens(ctx context.Context) ([]lazaret.Token, error) {
	return read(ctx, s, func(r *session) ([]lazaret.Token, error) {
		return all(r.query(tokenColumns+`ORDER BY id`), tokenFields), nil
	})
}

// RevokeTokens revokes the token with that id, or all of that person's, with their sign-ins at the
// issuer if one is named. One admin token always stays.
func (s *Store) RevokeTokens(ctx context.Context, idOrPerson, issuer, revokedBy string) ([]lazaret.Token, error) {
	return change(ctx, s, func(t *tx) ([]lazaret.Token, error) {
		revoked := all(t.query(`UPDATE tokens SET revoked_at = ?1, revoked_by = ?2 WHERE (id = ?3 OR person = ?3) AND revoked_at = 0
			RETURNING `+tokenFieldNames, micros(t.now), revokedBy, idOrPerson), tokenFields)
		// A mistyped id must not pass for someone who has only sign-ins.
		ofPerson := !strings.HasPrefix(idOrPerson, "k-") || len(revoked) > 0 && revoked[0].Person == idOrPerson
		if len(revoked) == 0 && (!ofPerson || issuer == "") {
			return nil, lazaret.Refuse(lazaret.ErrNotFound, "no live token has the id or the person %q; `lazaret token list` shows them", idOrPerson)
		}
		if !t.query(`SELECT 1 FROM tokens WHERE role = 'admin' AND revoked_at = 0 LIMIT 1`).one(new(int)) {
			return nil, lazaret.Refuse(lazaret.ErrConflict, "that would revoke the last admin token; create another first")
		}
		for _, token := range revoked {
			t.record(Event{Step: lazaret.StepChanged, Person: revokedBy, Summary: revokedBy + " revoked " + describeToken(token)})
		}
		if ofPerson && issuer != "" {
			t.exec(`INSERT INTO revocations (person, at) VALUES (?1, ?2) ON CONFLICT (person) DO UPDATE SET at = ?2`, idOrPerson, micros(t.now))
			t.record(Event{Step: lazaret.StepChanged, Person: revokedBy, Summary: revokedBy + " ended the sign-ins of " + idOrPerson + " at " + issuer})
			revoked = append(revoked, lazaret.Token{ID: lazaret.AllSignIns, TokenRequest: lazaret.TokenRequest{Person: idOrPerson}, CreatedBy: issuer, RevokedAt: t.now})
		}
		return revoked, nil
	})
}

func describeToken(token lazaret.Token) string {
	text := "the " + string(token.Role) + " token " + token.ID + " of " + token.Person + ", with the teams " + list(token.Teams)
	if token.Limited() {
		text += ", limited to the sources " + list(token.Sources) + " and those owned by " + list(token.OwnedBy)
	}
	return text
}
