package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"

	"github.com/lazaret-dlq/lazaret"
)

// OIDC lets people sign in through an OpenID Connect provider.
type OIDC struct {
	Issuer   string `yaml:"issuer"`
	ClientID string `yaml:"client_id"`
	// ClientSecret and RedirectURL are for the console's sign-in. The API needs neither.
	ClientSecret string `yaml:"client_secret"`
	RedirectURL  string `yaml:"redirect_url"`
	// Scopes are asked for besides openid. The default is email and profile.
	Scopes []string `yaml:"scopes"`
	// PersonClaim names the person. The default is "email", which the provider must have verified.
	PersonClaim string `yaml:"person_claim"`
	// GroupsClaim lists their groups. The default is "groups".
	GroupsClaim string `yaml:"groups_claim"`
	// People gives the name on a person's Lazaret tokens, where the provider calls them otherwise.
	People map[string]string `yaml:"people"`
	// Roles are tried in order, and a person gets the first whose group they are in.
	Roles []GroupRole `yaml:"roles"`
}

// GroupRole is what the members of one of the provider's groups may do.
type GroupRole struct {
	Group         string       `yaml:"group"`
	Role          lazaret.Role `yaml:"role"`
	Teams         []string     `yaml:"teams"`
	lazaret.Scope `yaml:",inline"`
}

func (o *OIDC) validate() error {
	switch {
	case o == nil:
		return nil
	case !private(o.Issuer):
		return errors.New("issuer must be an https URL")
	case o.RedirectURL != "" && !private(o.RedirectURL):
		return errors.New("redirect_url must be an https URL")
	case o.ClientID == "":
		return errors.New("client_id is required")
	case len(o.Roles) == 0:
		return errors.New("roles must give at least one group a role")
	}
	for _, grant := range o.Roles {
		switch {
		case grant.Group == "" || !slices.Contains(lazaret.Roles(), grant.Role):
			return fmt.Errorf("each of roles needs a group, and a role of %v", lazaret.Roles())
		case grant.Role == lazaret.RoleAdmin && grant.Limited():
			return fmt.Errorf("group %q: an admin cannot be limited to some sources", grant.Group)
		}
	}
	return nil
}

// private reports whether what is sent to the address stays off the network, or is encrypted.
func private(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" &&
		(u.Scheme == "https" || u.Scheme == "http" && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()))
}
