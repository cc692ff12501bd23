//go:build services

package install_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const module = "github.com/lazaret-dlq/lazaret"

// publish tags the working tree in a repository of its own. In the environment that it returns,
// git takes the module's address to mean that one, and can reach no other.
func publish(t *testing.T) (version string, env []string) {
	t.Helper()
	repository, version := t.TempDir(), fmt.Sprint("v0.0.1-test.", time.Now().UnixNano())
	env = []string{
		"GOPRIVATE=github.com/lazaret-dlq", "GOSUMDB=off", "GOWORK=off", "GOFLAGS=-modcacherw",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}
	git := func(args ...string) {
		run(t, checkout, env, "git", append([]string{"--git-dir", repository, "--work-tree", ".", "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	}
	run(t, repository, env, "git", "init", "--bare")
	git("add", "--all")
	git("commit", "--message", "Publish")
	git("tag", version)

	// A module cache of the test's own would have every dependency compiled again. So it uses the
	// usual one, and takes this version out of it afterwards.
	cache := run(t, repository, env, "go", "env", "GOMODCACHE")
	t.Cleanup(func() {
		downloads, _ := filepath.Glob(filepath.Join(cache, "cache/download", module, "@v", version+".*"))
		for _, path := range append(downloads, filepath.Join(cache, module+"@"+version), filepath.Join(cache, "cache/download", module, "@v/list")) {
			require.NoError(t, os.RemoveAll(path))
		}
		clones, _ := filepath.Glob(filepath.Join(cache, "cache/vcs/*.info"))
		for _, clone := range clones {
			if strings.HasSuffix(strings.TrimSpace(read(t, clone)), "https://"+module) {
				require.NoError(t, os.RemoveAll(strings.TrimSuffix(clone, ".info")))
				require.NoError(t, os.Remove(clone))
			}
		}
	})
	return version, slices.Clip(env)
}
