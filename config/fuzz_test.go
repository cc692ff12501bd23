package config

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzSettingsAreRefusedOrComplete(f *testing.F) {
	example, err := os.ReadFile("example.yaml")
	require.NoError(f, err)
	f.Add(example)
	f.Add([]byte("sources: [{name: a, respond_within: 2d, verify: {url: 'http://127.0.0.1:1'}, approval: {routes: {discard: {approvers: 2}}}}]"))
	f.Add([]byte("oidc: {issuer: 'https://id.invalid', client_id: c, roles: [{group: g, role: viewer, owned_by: [t]}]}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		settings, err := Parse(text)
		if err != nil {
			return
		}
		require.NotEmpty(t, settings.Sources)
		_, err = settings.Complete()
		require.NoError(t, err)
	})
}
