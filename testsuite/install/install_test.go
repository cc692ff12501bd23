//go:build services

// Package install_test gets Lazaret in each way that its users do, and runs a case outside the checkout.
package install_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/testsuite/binary"
	"github.com/lazaret-dlq/lazaret/testsuite/wait"
)

const checkout = "../.."

func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	var problems strings.Builder
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Env, command.Stderr = dir, append(os.Environ(), env...), &problems
	out, err := command.Output()
	require.NoError(t, err, "%s %v: %s%s", program, args, out, &problems)
	return strings.TrimSpace(string(out))
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

// recoverOneCase imports a dead letter, has two people replay it, and sees the verifier close it.
func recoverOneCase(t *testing.T, program, version string) *binary.Server {
	t.Helper()
	var replays atomic.Int32
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/replay" {
			replays.Add(1)
		}
		fmt.Fprintf(w, `{"verdict": %q}`, []lazaret.Verdict{lazaret.Absent, lazaret.Confirmed}[min(replays.Load(), 1)])
	}))
	t.Cleanup(service.Close)
	s := binary.New(t, program, fmt.Sprintf(`sources: [{name: orders, verify: {url: "%s/verify"}, hooks: {replay: {url: "%[1]s/replay"}}}]`, service.URL))
	require.Contains(t, s.Admin().Run("version"), "lazaret "+version+" go")
	require.Contains(t, s.Admin().Fail("ready"), "no single server")

	s.Start().Admin().Run("ready")
	alice, bob := s.NewUser("alice", "operator"), s.NewUser("bob", "operator")
	alice.Run("import", s.Write("record.json", `{"failed_message": {"message_id": "event-44", "payload": {}}}`), "--source", "orders")
	alice.Run("recover", "event-44", "--route", "replay", "--because", "a bug", "--changed", "it is fixed", "--expect", "one job")
	bob.Run("approve", "event-44", "--wait")
	wait.Equal(t, lazaret.Resolved, func() lazaret.State { return binary.JSON[lazaret.Case](bob, "cases")[0].State })
	require.Contains(t, bob.Run("audit", "event-44"), "resolved on the verifier's word")
	require.EqualValues(t, 1, replays.Load())
	return s
}

func TestFromAnArchive(t *testing.T) {
	t.Parallel()
	dist, name := t.TempDir(), "lazaret_v1.2.3_"+runtime.GOOS+"_"+runtime.GOARCH
	run(t, checkout, nil, "make", "dist", "DIST="+dist, "VERSION=v1.2.3", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	require.Equal(t, name+".tar.gz: OK", run(t, dist, nil, "shasum", "--check", "lazaret_v1.2.3_checksums.txt"))
	run(t, dist, nil, "tar", "-xzf", name+".tar.gz")
	require.Contains(t, read(t, dist, name, "LICENSE"), "Apache License")
	run(t, dist, nil, "bash", "-n", filepath.Join(name, "completions", "lazaret.bash"))

	s := recoverOneCase(t, filepath.Join(dist, name, "lazaret"), "v1.2.3")

	response, err := http.Get(s.URL + "/openapi.json")
	require.NoError(t, err)
	defer response.Body.Close()
	served, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.JSONEq(t, string(served), read(t, dist, name, "openapi.json"))
	require.Contains(t, string(served), "/v1/sources/{source}/dead-letters")

	for typed, offered := range map[string]string{
		"cases --state": "repair_ready", "plans --state": "paused", "recover --route": "reconcile", "token create --role": "operator", "import --source": "orders",
	} {
		require.Contains(t, strings.Fields(s.Admin().Run(append(strings.Fields("__complete "+typed), "")...)), offered)
	}
}

func TestFromGit(t *testing.T) {
	t.Parallel()
	version, env := publish(t)

	t.Run("go install", func(t *testing.T) {
		bin := t.TempDir()
		run(t, bin, append(env, "GOBIN="+bin), "go", "install", module+"/cmd/lazaret@"+version)
		recoverOneCase(t, filepath.Join(bin, "lazaret"), version)
	})

	t.Run("as a library", func(t *testing.T) {
		dir := t.TempDir()
		program := strings.NewReplacer("package embedded_test", "package main", "func Example()", "func main()").
			Replace(read(t, checkout, "embedded", "example_test.go"))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(program), 0o600))
		run(t, dir, env, "go", "mod", "init", "example.com/shop")
		run(t, dir, env, "go", "get", module+"/embedded@"+version)
		require.Equal(t, "resolved by verifier", run(t, dir, env, "go", "run", "."))
	})
}

func TestTheImagesBuilderIsGivenEveryFolderOfTheProgram(t *testing.T) {
	allowed := strings.Fields(read(t, checkout, ".dockerignore"))
	for path := range strings.FieldsSeq(run(t, checkout, nil, "go", "list", "-deps", "./cmd/lazaret")) {
		if inside, ours := strings.CutPrefix(path, module+"/"); ours {
			folder, _, _ := strings.Cut(inside, "/")
			require.Contains(t, allowed, "!"+folder)
		}
	}
}
