package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret/internal/datadir"
	"github.com/lazaret-dlq/lazaret/testsuite/binary"
	"github.com/lazaret-dlq/lazaret/testsuite/wait"
)

func TestTheServerSpeaksTLS(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil) // Its certificate is for 127.0.0.1.
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	s := binary.New(t, program, "")
	s.Write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	s.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	require.Contains(t, s.Admin().Fail("serve", "--tls-cert", "cert.pem"), "go together")
	require.Contains(t, s.Admin().Fail("serve", "--tls-cert", "cert.pem", "--tls-key", "cert.pem"), "private key")

	address := binary.FreeAddress(t)
	binary.Listening(t, s.Dir, address, program, "serve", "--listen", address, "--temporal-listen", "127.0.0.1:0", "--tls-cert", "cert.pem", "--tls-key", "key.pem")
	wait.Equal(t, true, func() bool { return s.Data().Has(datadir.ServerURL) })
	require.Contains(t, s.Admin().Fail("status"), "certificate")
	s.Env = append(s.Env, "SSL_CERT_FILE="+filepath.Join(s.Dir, "cert.pem"))
	require.Contains(t, s.Admin().Run("token", "whoami"), "admin")
	s.Env = append(s.Env, "LAZARET_URL=http://"+address, "LAZARET_TOKEN=lzt_none")
	require.Contains(t, s.Admin().Fail("status"), "400")
}

func TestEveryCommandAgainstEveryRoleAndScope(t *testing.T) {
	t.Parallel()
	s := newSite(t, "sources:\n  - {name: orders, owner: shop}\n  - {name: other, owner: others}\n")
	c := s.importOne("m1")
	plan := s.propose(c.ID, "--route", "discard", "--evidence", "e").ID
	readers, operators, admins := []string{"viewer", "operator", "admin"}, []string{"operator", "admin"}, []string{"admin"}
	commands := map[string][]string{
		"status": readers, "sources": readers, "alerts": readers, "groups": readers, "cases": readers, "plans": readers,
		"show CASE": readers, "audit CASE": readers, "report CASE": readers, "plan PLAN": readers,
		"show CASE --body": operators, "export": operators, "ack a-none": operators, "recover CASE --route replay --dry-run": operators,
		"approve PLAN --digest 00000000": operators, "pause PLAN": operators, "resume PLAN": operators, "slow PLAN --rate 1": operators,
		"review PLAN": operators, "attest CASE --evidence e": operators, "reject PLAN": operators, "cancel PLAN": operators,
		"note CASE seen": operators, "assign CASE dave": operators, "classify CASE obsolete": operators,
		"hold CASE --because b": operators, "erase CASE --because b --evidence e": operators, "audit CASE --csv": readers, "release": admins,
		"import record.json --source orders": {"intake", "operator", "admin"},
		"ready":                              {"intake", "viewer", "operator", "admin"},
		"token list":                         admins, "token revoke nobody": admins, "token create eve --role viewer": admins, "hook-secret": admins, "doctor": admins,
	}
	s.checkLocalCommands(slices.Collect(maps.Keys(commands)))
	for _, holder := range []string{
		"intake", "viewer", "operator", "admin", "operator --owned-by shop", "intake --source other", "viewer --owned-by others", "operator --source other",
	} {
		flags := strings.Fields(holder)
		user := s.NewUser("carol", flags[0], flags[1:]...)
		for command, roles := range commands {
			line := strings.NewReplacer("CASE", c.ID, "PLAN", plan).Replace(command)
			said, allowed := user.Try(strings.Fields(line)...), slices.Contains(roles, flags[0])
			require.Equal(t, !allowed, strings.Contains(said, "which may not"), "%s as %s: %s", line, holder, said)
			switch outside := strings.Contains(holder, "other"); {
			case !allowed:
			case line != command || strings.HasPrefix(line, "import"):
				require.Equal(t, outside, strings.Contains(said, "there is no") || strings.Contains(said, "reaches no"), "%s as %s: %s", line, holder, said)
			case outside:
				require.NotRegexp(t, "orders|"+c.ID+"|"+plan, said, "%s as %s", line, holder)
			}
		}
	}
}

// checkLocalCommands covers all but the remote ones. They go by the files that their user can
// read, and on another machine not even an admin's token takes them to the server.
func (s *site) checkLocalCommands(remote []string) {
	local := []string{
		"peek", "check", "serve --config missing.yaml", "backup copy", "restore copy", "rotate-key", "move",
		"help", "completion bash", "version", "openapi",
		"init", // Last, or peek and check would try the addresses in its example.
	}
	var covered []string
	for _, line := range slices.Concat(remote, local) {
		covered = append(covered, strings.Fields(line)[0])
	}
	listed := regexp.MustCompile(`(?m)^  ([a-z][a-z-]+)  +[A-Z]`).FindAllStringSubmatch(s.admin.Run("--help"), -1)
	require.NotEmpty(s.t, listed)
	for _, command := range listed {
		require.Contains(s.t, covered, command[1], "a new command belongs in one of the two tables")
	}

	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { s.t.Errorf("a local command asked for %s", r.URL) }))
	defer server.Close()
	elsewhere := binary.New(s.t, program, "")
	elsewhere.Env = append(elsewhere.Env, "LAZARET_URL="+server.URL, "LAZARET_TOKEN="+s.NewUser("dave", "admin").Token)
	for _, line := range local {
		require.NotEmpty(s.t, elsewhere.Admin().Try(strings.Fields(line)...), line)
	}
	require.NoDirExists(s.t, filepath.Join(elsewhere.Dir, "copy"))
}
