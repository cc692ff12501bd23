package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestUnsafeSignInSettingsAreRefused(t *testing.T) {
	t.Parallel()
	for saying, settings := range map[string]string{
		"issuer must be an https": `{issuer: "http://id.invalid", client_id: c, roles: [{group: g, role: viewer}]}`,
		"client_id is required":   `{issuer: "https://id.invalid", roles: [{group: g, role: viewer}]}`,
		"at least one group":      `{issuer: "https://id.invalid", client_id: c}`,
		"needs a group":           `{issuer: "https://id.invalid", client_id: c, roles: [{role: viewer}]}`,
		"cannot be limited":       `{issuer: "https://id.invalid", client_id: c, roles: [{group: g, role: admin, owned_by: [shop]}]}`,
	} {
		_, err := Parse([]byte("oidc: " + settings))
		require.ErrorContains(t, err, saying)
	}
}
