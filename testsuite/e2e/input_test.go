package e2e

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/datadir"
	"github.com/lazaret-dlq/lazaret/testsuite/binary"
)

func (s *site) post(source, key string, body io.Reader) (status int, answer string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.URL+"/v1/sources/"+source+"/dead-letters", body)
	require.NoError(s.t, err)
	request.Header.Set("Authorization", "Bearer "+s.alice.Token)
	request.Header.Set("Idempotency-Key", key)
	request.Header.Set("Expect", "100-continue")
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return response.StatusCode, string(text)
}

func TestWithNoSettingsItStartsAndWhatItSuggestsWorks(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	suggested := regexp.MustCompile(`echo '(.*)' \| lazaret import - --source default`).FindStringSubmatch(s.Log())
	require.NotNil(t, suggested, s.Log())
	require.Contains(t, s.admin.Run("import", s.Write("r.json", suggested[1]), "--source", "default"), "1 new case")
	require.Contains(t, s.admin.Run("cases"), "m-1")
	require.Contains(t, s.admin.Run("audit", "m-1"), "dead letter stored")

	s.admin.Run("init")
	require.Contains(t, s.admin.Fail("init"), "exists already")
	require.Contains(t, s.admin.Run("check"), "no verifier")
	s.restart()
	s.awaitCases(1)
}

func TestBadInputNamesItsCauseAndStoresNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	good := record("good")
	huge := `{"failed_message": {"payload": "` + strings.Repeat("x", 144<<20) + `"}}`
	for saying, input := range map[string]string{
		"line 3: invalid JSON":                     good + "\n" + good + "\n{\"failed_message\": }\n",
		"ends in the middle":                       "[" + good + ",",
		"record 2, on line 2: it has no failed_me": good + "\n{}\n",
		"failure.last_failed_at":                   `[` + good + `, {"failed_message": {"payload": 1}, "failure": {"last_failed_at": "10/30/2022"}}]`,
		"payload_base64":                           `{"failed_message": {"payload_base64": "%%"}}`,
		"no failure record":                        "\n",
		"over the limit of 144 MiB":                good + huge,
	} {
		require.Contains(t, s.alice.Fail("import", s.Write("bad.json", input), "--source", "default"), saying)
		status, answer := s.post("default", "", strings.NewReader(input))
		require.Contains(t, answer, saying)
		require.Contains(t, []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge}, status)
	}
	status, answer := s.post("default", "", bytes.NewReader(make([]byte, 161<<20)))
	require.Equal(t, http.StatusRequestEntityTooLarge, status, answer)
	status, answer = s.post("ordres", "", strings.NewReader(good))
	require.Equal(t, http.StatusNotFound, status)
	require.Contains(t, answer, "the configured sources are: default")
	require.Contains(t, s.alice.Fail("import", s.Write("good.json", good), "--source", "ordres"), `unknown source "ordres"`)
	require.Contains(t, s.alice.Fail("cases", "--source", ""), "it is empty")
	require.Contains(t, s.alice.Fail("cases", "--since", "01/02/2027"), "write a time with its zone")
	s.awaitCases(0)
}

func TestAnyBodyIsOrdinaryInputAndStaysTextAtATerminal(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	status, _ := s.post("default", "", strings.NewReader(`[
		{"failed_message": {"message_id": "text", "payload": "<a>{broken"}},
		{"failed_message": {"message_id": "binary", "payload_base64": "CJYB//4A"}},
		{"failed_message": {"message_id": "json", "payload": {"b": 1.10, "a": 9007199254740993}}},
		{"failed_message": {"message_id": "none\u001b[2J", "payload": null}, "failure": {"reason": "a\nb\u001b[31m", "ticket": 7}}]`))
	require.Equal(t, http.StatusCreated, status)
	for id, body := range map[string]string{"text": "<a>{broken", "binary": "\x08\x96\x01\xff\xfe\x00", "json": `{"b": 1.10, "a": 9007199254740993}`} {
		require.Equal(t, body, s.alice.Run("show", id, "--body"))
	}
	odd := s.awaitCases(4)[3]
	require.NotContains(t, s.alice.Run("cases")+s.alice.Run("groups")+s.alice.Run("show", odd.ID), "\x1b")
	require.Contains(t, binary.JSON[lazaret.CaseDetail](s.alice, "show", odd.ID, "--body")[0].Evidence.Record, `"ticket": 7`)
}

func TestARepeatedRequestWithAnIdempotencyKeyIsNothingNew(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	const twins = `[{"failed_message": {"payload": 1}}, {"failed_message": {"payload": 1}}]`
	for _, key := range []string{"k1", "k1", "k2"} {
		s.post("default", key, strings.NewReader(twins))
	}
	require.Equal(t, 4, s.stored())
}

func TestTheServerRefusesToStartWithTheCause(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	serve := func(flags ...string) string {
		return s.admin.Fail(append([]string{"serve", "--listen", "127.0.0.1:0", "--temporal-listen", "127.0.0.1:0"}, flags...)...)
	}
	require.Contains(t, serve(), "is in use by another Lazaret process")
	s.awaitCases(0)
	s.Stop()
	require.Contains(t, s.admin.Fail("cases"), "no server is running")

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	require.Contains(t, serve("--temporal-listen", taken.Addr().String()), "choose another address with --temporal-listen")
	require.Contains(t, serve("--temporal-listen", "0.0.0.0:0"), "loopback only")
	require.Contains(t, serve("--listen", "0.0.0.0:0"), "in the clear")
	require.Contains(t, serve("--config", s.Write("typo.yaml", "sources:\n  - name: a\n    onwer: me\n")), `typo.yaml: line 3: unknown field "onwer"`)
	require.Contains(t, serve("--config", "missing.yaml"), "missing.yaml")

	key, err := s.Data().ReadLine(datadir.MasterKey)
	require.NoError(t, err)
	require.NoError(t, os.Remove(s.Data().Path(datadir.MasterKey)))
	require.Contains(t, serve(), "its master key is missing")
	s.Env = append(s.Env, "LAZARET_MASTER_KEY="+strings.Repeat("A", 43)+"=")
	require.Contains(t, serve(), "is not the one that this store was encrypted with")
	s.Env = append(s.Env, "LAZARET_MASTER_KEY="+key)
	s.Start()
	s.awaitCases(0)
	require.False(t, s.Data().Has(datadir.MasterKey), "a key from the environment is not written down")
}

func TestCommandsFindTheLocalServerAndKeepItsTokenFromOthers(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	home := s.Dir
	s.Dir = t.TempDir()
	require.Contains(t, s.admin.Run("token", "whoami"), "admin")
	s.Env = append(s.Env, "LAZARET_URL="+newBusiness(t).url)
	require.Contains(t, s.admin.Fail("cases"), "set LAZARET_TOKEN too")
	s.Dir = home
}
