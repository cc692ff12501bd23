package ops

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/store"
)

var personPattern = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN ._@+'-]{0,127}$`)

// person returns a name in the one spelling by which it is compared.
func person(name string) (string, error) {
	name = strings.ToLower(strings.Join(strings.Fields(name), " "))
	if !personPattern.MatchString(name) {
		return "", invalid("%.40q is not a name; use up to 128 letters, digits, spaces and . _ @ + ' -", name)
	}
	return name, nil
}

// spelled returns the request with its person and teams as they are compared.
func spelled(request lazaret.TokenRequest) (_ lazaret.TokenRequest, err error) {
	request.Teams = slices.Clone(request.Teams)
	for i, team := range request.Teams {
		if request.Teams[i], err = person(team); err != nil {
			return request, err
		}
	}
	request.Person, err = person(request.Person)
	return request, err
}

// CreateToken makes a token. Its secret is in this answer and nowhere else.
func (s Session) CreateToken(ctx context.Context, request lazaret.TokenRequest) (lazaret.Token, error) {
	admin, err := s.require(ctx, mayAdminister)
	if err != nil {
		return lazaret.Token{}, err
	}
	if !slices.Contains(lazaret.Roles(), request.Role) {
		return lazaret.Token{}, invalid("the role %q is not one of %v", request.Role, lazaret.Roles())
	}
	if request, err = spelled(request); err != nil {
		return lazaret.Token{}, err
	}
	if err := s.ops.checkScope(request.Role, request.Scope); err != nil {
		return lazaret.Token{}, err
	}
	return s.ops.Store.CreateToken(ctx, request, store.NewTokenSecret(), admin.Person, append(admin.Makers, admin.Person)...)
}

// Tokens lists the tokens, without their secrets.
func (s Session) Tokens(ctx context.Context) ([]lazaret.Token, error) {
	if _, err := s.require(ctx, mayAdminister); err != nil {
		return nil, err
	}
	return s.ops.Store.Tokens(ctx)
}

// RevokeTokens revokes one token by its id, or all of a person's tokens and sign-ins.
func (s Session) RevokeTokens(ctx context.Context, idOrPerson string) ([]lazaret.Token, error) {
	admin, err := s.require(ctx, mayAdminister)
	if err != nil {
		return nil, err
	}
	if idOrPerson, err = person(s.ops.SignIn.NameOf(idOrPerson)); err != nil {
		return nil, err
	}
	return s.ops.Store.RevokeTokens(ctx, idOrPerson, s.ops.SignIn.Issuer(), admin.Person)
}

// HookSecret returns the secret with which hooks check Lazaret's signature.
func (s Session) HookSecret(ctx context.Context) (string, error) {
	if _, err := s.require(ctx, mayAdminister); err != nil {
		return "", err
	}
	return s.ops.HookSecret, nil
}
