package store

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/lazaret-dlq/lazaret/internal/vault"
)

const signInLabel = "sign-in"

// KeepSignIn keeps a credential for that long, and returns the key to it. It is sealed by that key
// alone, so a copy of the store gives away no token.
func (s *Store) KeepSignIn(ctx context.Context, credential string, oneTime bool, lasts time.Duration) (key string, _ error) {
	key = rand.Text()
	sealed, err := vault.KeyOf(key, signInLabel).Seal([]byte(credential), signInLabel)
	if err != nil {
		return "", err
	}
	return key, s.write(ctx, func(t *tx) error {
		t.exec(`DELETE FROM sign_ins WHERE expires_at < ?`, micros(t.now))
		t.exec(`INSERT INTO sign_ins (hash, one_time, expires_at, sealed) VALUES (?, ?, ?, ?)`, hashOf(key), oneTime, micros(t.now.Add(lasts)), sealed)
		return nil
	})
}

// SignIn returns the credential of a sign-in of that sort, or nothing. It uses a one-time one up.
func (s *Store) SignIn(ctx context.Context, key string, oneTime bool) (credential string, _ error) {
	sealed, err := read(ctx, s, func(r *session) (sealed []byte, _ error) {
		r.query(`SELECT sealed FROM sign_ins WHERE hash = ? AND one_time = ? AND expires_at > ?`, hashOf(key), oneTime, micros(Now())).one(&sealed)
		return sealed, nil
	})
	if sealed == nil {
		return "", err
	}
	if oneTime {
		if first, err := s.EndSignIn(ctx, key); !first {
			return "", err
		}
	}
	plain, err := vault.KeyOf(key, signInLabel).Open(sealed, signInLabel)
	return string(plain), err
}

// EndSignIn reports whether there was one to end. A stranger's key causes no write.
func (s *Store) EndSignIn(ctx context.Context, key string) (ended bool, _ error) {
	found, err := read(ctx, s, func(r *session) (bool, error) {
		return r.query(`SELECT 1 FROM sign_ins WHERE hash = ?`, hashOf(key)).one(new(int)), nil
	})
	if !found {
		return false, err
	}
	return change(ctx, s, func(t *tx) (bool, error) {
		return t.changed(`DELETE FROM sign_ins WHERE hash = ?`, hashOf(key)) > 0, nil
	})
}

// RevokedAt returns when all of a person's credentials were last revoked, if ever.
func (s *Store) RevokedAt(ctx context.Context, person string) (time.Time, error) {
	return read(ctx, s, func(r *session) (at time.Time, _ error) {
		r.query(`SELECT at FROM revocations WHERE person = ?`, person).one(timeIn{&at})
		return at, nil
	})
}
