// Package signin turns an OpenID Connect provider's word into a person with a role.
package signin

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
)

// Provider is the configured issuer. It is first contacted when someone signs in, so that the
// engine starts, and Lazaret's own tokens work, while it is away.
type Provider struct {
	settings   config.OIDC
	client     *http.Client
	discovered atomic.Pointer[oidc.Provider]
}

// New returns the provider of the settings, or nil for none.
func New(settings *config.OIDC) *Provider {
	if settings == nil {
		return nil
	}
	return &Provider{settings: *settings, client: &http.Client{Timeout: 10 * time.Second}}
}

// Rules returns the settings without their secret, for the audit trail.
func (p *Provider) Rules() string {
	public := p.settings
	public.ClientSecret = ""
	text, _ := json.Marshal(public) // Strings always marshal.
	return string(text)
}

// Issued reports whether a credential is for the provider to judge. Lazaret's own have no dots.
func (p *Provider) Issued(credential string) bool {
	return p != nil && strings.Count(credential, ".") == 2
}

func (p *Provider) discover(ctx context.Context) (*oidc.Provider, error) {
	if known := p.discovered.Load(); known != nil {
		return known, nil
	}
	found, err := oidc.NewProvider(oidc.ClientContext(ctx, p.client), p.settings.Issuer)
	if err != nil {
		return nil, lazaret.Refuse(lazaret.ErrUnavailable, "the identity provider %s cannot be used: %.200v", p.settings.Issuer, err)
	}
	p.discovered.Store(found)
	return found, nil
}

func refused(format string, args ...any) error {
	return lazaret.Refuse(lazaret.ErrUnauthenticated, "the sign-in was refused: "+format, args...)
}

func (p *Provider) verify(ctx context.Context, credential string) (*oidc.IDToken, error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return nil, err
	}
	verified, err := provider.Verifier(&oidc.Config{ClientID: p.settings.ClientID}).Verify(ctx, credential)
	if err != nil {
		return nil, refused("%.200v", err)
	}
	return verified, nil
}

// Identify checks an ID token's signature, issuer, audience and expiry, and returns who holds it.
func (p *Provider) Identify(ctx context.Context, credential string) (token lazaret.Token, _ error) {
	verified, err := p.verify(ctx, credential)
	if err != nil {
		return token, err
	}
	var claims map[string]json.RawMessage
	if err := verified.Claims(&claims); err != nil {
		return token, refused("%.200v", err)
	}
	name, err := p.personOf(claims)
	if err != nil {
		return token, err
	}
	groups := texts(claims[cmp.Or(p.settings.GroupsClaim, "groups")])
	for _, grant := range p.settings.Roles {
		if slices.Contains(groups, grant.Group) {
			request := lazaret.TokenRequest{Person: name, Role: grant.Role, Teams: grant.Teams, Scope: grant.Scope}
			return lazaret.Token{ID: "oidc:" + verified.Subject, TokenRequest: request, CreatedBy: p.settings.Issuer, CreatedAt: verified.IssuedAt}, nil
		}
	}
	return token, refused("%s is in no group that oidc.roles gives a role", name)
}

func (p *Provider) personOf(claims map[string]json.RawMessage) (string, error) {
	claim := cmp.Or(p.settings.PersonClaim, "email")
	names := texts(claims[claim])
	switch {
	case len(names) != 1:
		return "", refused("the token has no claim %q to name the person", claim)
	case claim == "email" && strings.Trim(string(claims["email_verified"]), `"`) != "true":
		// Some providers let people type any address, and so pass for a colleague.
		return "", refused("the provider has not verified the address %.128q", names[0])
	}
	return p.NameOf(names[0]), nil
}

// NameOf returns the name that the settings give someone of the provider's, or else the provider's own.
func (p *Provider) NameOf(name string) string {
	if p != nil {
		for theirs, ours := range p.settings.People {
			if strings.EqualFold(theirs, name) {
				return ours
			}
		}
	}
	return name
}

// Issuer is empty where there is no provider.
func (p *Provider) Issuer() string {
	if p == nil {
		return ""
	}
	return p.settings.Issuer
}

// texts reads a claim that is a list of strings, or a single one.
func texts(claim json.RawMessage) (list []string) {
	var one string
	if json.Unmarshal(claim, &one) == nil && one != "" {
		return []string{one}
	}
	if json.Unmarshal(claim, &list) != nil {
		return nil
	}
	return list
}
