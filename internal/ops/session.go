package ops

import (
	"context"
	"slices"
	"time"

	"github.com/lazaret-dlq/lazaret"
)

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
