package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/datadir"
	"github.com/lazaret-dlq/lazaret/internal/store"
	"github.com/lazaret-dlq/lazaret/internal/vault"
)

// EnvMasterKey is the environment variable that can hold the master key.
const EnvMasterKey = "LAZARET_MASTER_KEY"

func (e *Engine) openStore(ctx context.Context, options Options) (*store.Store, error) {
	unlock, err := e.dir.Lock()
	if err != nil {
		return nil, err
	}
	e.closers = append(e.closers, unlock)
	master, err := e.masterKey(cmp.Or(options.MasterKey, os.Getenv(EnvMasterKey)))
	if err != nil {
		return nil, err
	}
	if err := e.dir.Touch(datadir.Store); err != nil {
		return nil, err
	}
	cases, err := store.Open(ctx, e.dir.Path(datadir.Store), master)
	if errors.Is(err, vault.ErrWrongKey) && e.dir.Has(nextKeyFile) {
		return nil, fmt.Errorf("%w; a rotation was cut short, and `lazaret rotate-key` finishes it", err)
	} else if err != nil {
		return nil, err
	}
	e.closers = append(e.closers, cases.Close)
	if err := cases.DropDrafts(ctx); err != nil {
		return nil, err
	}
	return cases, e.ensureAdmin(ctx, cases, options.NewAdminToken)
}

func (e *Engine) masterKey(given string) (vault.Key, error) {
	if given != "" {
		return vault.ParseMasterKey(given)
	}
	if !e.dir.Has(datadir.MasterKey) {
		if e.dir.Has(datadir.Store) {
			return vault.Key{}, fmt.Errorf("the store in %s is encrypted, and its master key is missing; set %s, or put back %s",
				e.dir, EnvMasterKey, e.dir.Path(datadir.MasterKey))
		}
		if err := e.dir.WriteLine(datadir.MasterKey, vault.NewMasterKey()); err != nil {
			return vault.Key{}, err
		}
	}
	text, err := e.dir.ReadLine(datadir.MasterKey)
	if err != nil {
		return vault.Key{}, err
	}
	return vault.ParseMasterKey(text)
}

func (e *Engine) ensureAdmin(ctx context.Context, cases *store.Store, anew bool) error {
	tokens, err := cases.Tokens(ctx)
	if err != nil || len(tokens) > 0 && !anew {
		return err
	}
	// The file comes first: a crash in between then leaves no token that nobody has.
	secret := store.NewTokenSecret()
	if err := e.dir.WriteLine(datadir.AdminToken, secret); err != nil {
		return err
	}
	_, err = cases.CreateToken(ctx, lazaret.TokenRequest{Person: "admin", Role: lazaret.RoleAdmin}, secret, "the server, at start")
	return err
}
