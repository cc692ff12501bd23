package worker

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func setUpTemporalTools(t *testing.T, variables string) {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "TEMPORAL_") {
			t.Setenv(name, "") // It is put back afterwards.
			require.NoError(t, os.Unsetenv(name))
		}
	}
	profiles := filepath.Join(t.TempDir(), "temporal.toml")
	require.NoError(t, os.WriteFile(profiles, []byte(`
[profile.default]
address = "usual.test:7233"
namespace = "usual"
api_key = "usual-key"
[profile.prod]
address = "prod.test:7233"
`), 0o600))
	t.Setenv("TEMPORAL_CONFIG_FILE", profiles)
	for variable := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv("TEMPORAL_"+name, value)
	}
}

func TestWhatIsSetUpForOneServerGoesToNoOther(t *testing.T) {
	for name, c := range map[string]struct {
		outside            Outside
		variables          string
		address, namespace string
		key                bool
	}{
		"the default profile":       {Outside{}, "", "usual.test:7233", "usual", true},
		"variables over it":         {Outside{}, "ADDRESS=b.test:1 NAMESPACE=b", "b.test:1", "b", true},
		"its address":               {Outside{Address: "usual.test:7233", Namespace: "n"}, "", "usual.test:7233", "n", true},
		"another address":           {Outside{Address: "a.test:1"}, "", "a.test:1", "lazaret", false},
		"a key with no address":     {Outside{Address: "a.test:1"}, "API_KEY=k NAMESPACE=n", "a.test:1", "n", true},
		"a key of another server":   {Outside{Address: "a.test:1"}, "ADDRESS=127.0.0.1:7233 API_KEY=k NAMESPACE=n", "a.test:1", "lazaret", false},
		"loopback by another name":  {Outside{Address: "localhost:1"}, "ADDRESS=127.0.0.1:1 API_KEY=k", "localhost:1", "lazaret", true},
		"a profile, and variables":  {Outside{Profile: "prod"}, "API_KEY=k", "prod.test:7233", "lazaret", true},
		"a profile, and those of a": {Outside{Profile: "prod"}, "ADDRESS=a.test:1 API_KEY=k TLS=false", "prod.test:7233", "lazaret", false},
		"a profile by variable":     {Outside{}, "PROFILE=prod", "prod.test:7233", "lazaret", false},
	} {
		t.Run(name, func(t *testing.T) {
			setUpTemporalTools(t, c.variables)
			options, err := c.outside.Options()
			require.NoError(t, err)
			require.Equal(t, c.address, options.HostPort)
			require.Equal(t, c.namespace, options.Namespace)
			require.Equal(t, c.key, options.Credentials != nil)
		})
	}
}

func TestAKeyLeavesLoopbackOnlyForAVerifiedServer(t *testing.T) {
	for variables, refusal := range map[string]string{
		"API_KEY=k TLS=false":                          "in the clear",
		"GRPC_META_AUTHORIZATION=k":                    "in the clear",
		"API_KEY=k TLS_DISABLE_HOST_VERIFICATION=true": "host verification is off",
		"API_KEY=k":                          "",
		"GRPC_META_AUTHORIZATION=k TLS=true": "",
		"TLS=false":                          "",
	} {
		t.Run(variables, func(t *testing.T) {
			setUpTemporalTools(t, variables)
			options, err := Outside{Address: "a.test:1"}.Options()
			require.NoError(t, err)
			if err := checkKeyIsSafe(t.Context(), options); refusal == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, refusal)
			}
			options.HostPort = "127.0.0.1:1"
			require.NoError(t, checkKeyIsSafe(t.Context(), options))
		})
	}
}
