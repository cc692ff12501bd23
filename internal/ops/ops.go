// Package ops is every operation and its permission, once. The API, the command line, package
// signals and the embedded Temporal's frontend all call it.
package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/activities"
	"github.com/lazaret-dlq/lazaret/internal/alerts"
	"github.com/lazaret-dlq/lazaret/internal/backup"
	"github.com/lazaret-dlq/lazaret/internal/pause"
	"github.com/lazaret-dlq/lazaret/internal/signin"
	"github.com/lazaret-dlq/lazaret/internal/store"
	"github.com/lazaret-dlq/lazaret/starter"
)

// Ops holds what the operations work on.
type Ops struct {
	*activities.Activities
	Starter  *starter.Starter
	Relay    *starter.Relay
	Temporal client.Client
	// Payloads is Temporal's data converter, or nil for the default.
	Payloads   converter.DataConverter
	Alerts     *alerts.Watcher
	HookSecret string
	Restored   *backup.Hold
	Limits     *Limits
	// SignIn is nil where no identity provider is set up.
	SignIn *signin.Provider

	counts slowCounts
}

// Session runs operations as the holder of one token, which it checks each time.
type Session struct {
	ops    *Ops
	secret string
}

// As returns the session of a token.
func (o *Ops) As(secret string) Session { return Session{o, secret} }

type permission struct {
	action string
	roles  []lazaret.Role
}

var (
	operators = []lazaret.Role{lazaret.RoleOperator, lazaret.RoleAdmin}
	admins    = []lazaret.Role{lazaret.RoleAdmin}

	mayReport       = permission{"report dead letters", append([]lazaret.Role{lazaret.RoleIntake}, operators...)}
	mayRead         = permission{"read cases", append([]lazaret.Role{lazaret.RoleViewer}, operators...)}
	mayReadEvidence = permission{"read bodies and headers", operators}
	mayDecide       = permission{"propose or decide", operators}
	mayRestore      = permission{"import an export, whose records say where a replay goes", admins}
	mayBreakGlass   = permission{"approve in an emergency", admins}
	mayAdminister   = permission{"manage tokens and secrets", admins}
)

func (p permission) check(token lazaret.Token) error {
	if slices.Contains(p.roles, token.Role) {
		return nil
	}
	return lazaret.Refuse(lazaret.ErrForbidden, "%s has the role %s, which may not %s; that takes one of %v", token.Person, token.Role, p.action, p.roles)
}

// Whoami returns the session's token.
func (s Session) Whoami(ctx context.Context) (lazaret.Token, error) {
	identify := s.storedToken
	if s.ops.SignIn.Issued(s.secret) {
		identify = s.signedIn
	}
	token, err := identify(ctx)
	token.Reach = s.ops.reachOf(token.Scope)
	return token, err
}

func (s Session) signedIn(ctx context.Context) (token lazaret.Token, err error) {
	if token, err = s.ops.SignIn.Identify(ctx, s.secret); err != nil {
		return token, err
	}
	if token.TokenRequest, err = spelled(token.TokenRequest); err != nil {
		return token, lazaret.Refuse(lazaret.ErrUnauthenticated, "the sign-in was refused: %v", err)
	}
	revoked, err := s.ops.Store.RevokedAt(ctx, token.Person)
	if err == nil && !revoked.IsZero() && !token.CreatedAt.After(revoked) {
		err = lazaret.Refuse(lazaret.ErrUnauthenticated, "the sign-ins of %s were revoked at %s", token.Person, revoked.Format(time.RFC3339))
	}
	return token, err
}

func (s Session) storedToken(ctx context.Context) (lazaret.Token, error) {
	if s.secret == "" {
		return lazaret.Token{}, lazaret.Refuse(lazaret.ErrUnauthenticated, "no token was given; an admin makes one with `lazaret token create`")
	}
	token, found, err := s.ops.Store.TokenBySecret(ctx, s.secret)
	switch {
	case err != nil:
		return token, err
	case !found:
		return token, lazaret.Refuse(lazaret.ErrUnauthenticated, "this server does not know the token; an admin makes one with `lazaret token create`")
	case !token.RevokedAt.IsZero():
		return token, lazaret.Refuse(lazaret.ErrUnauthenticated, "the token was revoked at %s", token.RevokedAt.Format(time.RFC3339))
	}
	return token, nil
}

// Reader returns the session's token, if it may read cases and their histories.
func (s Session) Reader(ctx context.Context) (lazaret.Token, error) { return s.require(ctx, mayRead) }

func (s Session) require(ctx context.Context, p permission) (lazaret.Token, error) {
	token, err := s.Whoami(ctx)
	if err != nil {
		return token, err
	}
	return token, p.check(token)
}

func invalid(format string, args ...any) error {
	return lazaret.Refuse(lazaret.ErrInvalid, format, args...)
}

func conflict(format string, args ...any) error {
	return lazaret.Refuse(lazaret.ErrConflict, format, args...)
}

// The limits on what operators write, in bytes. A clause goes into every case's history.
const (
	maxClause = 1000
	maxText   = 16 << 10
)

func fits(name, text string, limit int) error {
	if len(text) > limit {
		return lazaret.Refuse(lazaret.ErrTooLarge, "%s has %d bytes, and the limit is %d", name, len(text), limit)
	}
	return nil
}

// paged fetches one item more than the page holds, to learn whether there is a next.
func paged[T any](page lazaret.Page, idOf func(T) string, fetch func(limit int) ([]T, error)) (lazaret.List[T], error) {
	if page.Limit < 0 || page.Limit > lazaret.MaxPage {
		return lazaret.List[T]{}, invalid("limit must be from 1 to %d", lazaret.MaxPage)
	}
	limit := cmp.Or(page.Limit, 100)
	items, err := fetch(limit + 1)
	if len(items) > limit {
		return lazaret.List[T]{Items: items[:limit], Next: idOf(items[limit-1])}, err
	}
	return lazaret.List[T]{Items: append([]T{}, items...)}, err
}

// patience is how long an operation waits for a workflow to take up what the store already holds.
const patience = 5 * time.Second

// await polls until done, for at most that long. Running out of time is no error: the work is durable.
func await(ctx context.Context, atMost time.Duration, done func(context.Context) (bool, error)) error {
	limited, cancel := context.WithTimeout(ctx, atMost)
	defer cancel()
	for delay := 2 * time.Millisecond; ; delay = min(2*delay, 50*time.Millisecond) {
		ok, err := done(limited)
		if limited.Err() != nil {
			return ctx.Err()
		}
		if ok || err != nil {
			return err
		}
		pause.For(limited, delay)
	}
}

func (o *Ops) awaitDelivery(ctx context.Context, postSeq int64) error {
	return await(ctx, patience, func(ctx context.Context) (bool, error) { return o.Store.Delivered(ctx, postSeq) })
}

// findCase takes a case's id, its workflow's id, or a message id that only one case has.
func (o *Ops) findCase(ctx context.Context, token lazaret.Token, name string) (store.Case, error) {
	c, err := o.caseWithin(ctx, token, lazaret.BareID(name))
	if !errors.Is(err, lazaret.ErrNotFound) || name == "" {
		return c, err
	}
	switch matches, searchErr := o.Store.Cases(ctx, lazaret.Filter{MessageID: name, Within: token.Reach}, "", 2); {
	case searchErr != nil:
		return c, searchErr
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return c, invalid("several cases have the message id %q; `lazaret cases --message-id` lists them", name)
	}
	return c, err
}

// Unexplained logs an error that is no refusal, and returns all that the sender is told of it.
func (o *Ops) Unexplained(err error) string {
	level := slog.LevelError
	if errors.Is(err, context.Canceled) {
		level = slog.LevelDebug
	}
	o.Log.Log(context.Background(), level, "a request failed", "cause", err)
	return "Lazaret could not carry out the request; its log has the cause"
}

func temporalAway(err error) error {
	return &lazaret.Refusal{Kind: lazaret.ErrUnavailable, Message: fmt.Sprintf("Temporal did not answer: %v", err)}
}
