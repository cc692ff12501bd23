package testsuite_test

import (
	"encoding/csv"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/worker"
)

// reader is a browser with no script.
type reader struct {
	t      *testing.T
	client *http.Client
	site   string
}

type answer struct {
	status     int
	path, text string
}

func (s *shop) reader(t *testing.T, token string) reader {
	t.Helper()
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	r := reader{t, &http.Client{Jar: jar}, s.URL}
	if token != "" {
		require.Equal(t, "/", r.post("/sign-in", url.Values{"token": {token}}).path)
	}
	return r
}

func (r reader) send(method, path string, form url.Values, fetchSite string) answer {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.t.Context(), method, r.site+path, strings.NewReader(form.Encode()))
	require.NoError(r.t, err)
	request.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Sec-Fetch-Site": {fetchSite}}
	response, err := r.client.Do(request)
	require.NoError(r.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(r.t, err)
	return answer{response.StatusCode, response.Request.URL.RequestURI(), string(text)}
}

func (r reader) get(path string) answer { return r.send(http.MethodGet, path, nil, "none") }

func (r reader) post(path string, form url.Values) answer {
	return r.send(http.MethodPost, path, form, "same-origin")
}

func TestUsersTextStaysTextOnEveryPageAndInTheCSV(t *testing.T) {
	t.Parallel()
	const markup = `=1+1"'></textarea></title><xss onx=1>`
	s := newShop()
	s.Engine = startEngine(t, worker.Options{Config: config.Config{Sources: []config.Source{s.source(orders)}, TemporalUI: "http://localhost:8233/namespaces/lazaret"}})
	l := lazaret.DeadLetter{
		Message: lazaret.Message{
			ID: markup, Type: markup, Contract: markup, CorrelationID: markup, OrderingKey: markup, Headers: []lazaret.Header{lazaret.StringHeader(markup, markup)},
			Body: []byte(`{"order": "</textarea><xss>", "cents": 12345678901234567890.10}`),
		},
		Failure: lazaret.Failure{Reason: markup, Description: markup, StackTrace: markup, ExceptionType: markup, Consumer: markup, ConsumerVersion: markup},
	}
	next := l
	next.Message.ID = "the next of its key"
	ids := s.Report(t, orders, l, next)
	id, group, bob := ids[0], s.caseOf(t, ids[0]).Group, s.reader(t, s.Bob.Token)
	for _, target := range []string{id, group} {
		require.Contains(t, bob.post("/decisions", url.Values{"kind": {"note"}, "target": {target}, "text": {markup}}).text, "&lt;xss")
	}
	proposal := of(lazaret.Transform, id)
	proposal.JQ, proposal.Sentence = `.order = "<xss>!"`, lazaret.Sentence{Because: markup, Changed: markup, Expect: markup}
	plan, asked := s.Propose(t, proposal), url.QueryEscape(markup)

	for _, path := range []string{
		"/", "/groups", "/groups?by=type", "/groups/" + group, "/cases", "/cases?search=" + asked, "/cases/" + id, "/cases/" + id + "?body=formatted",
		"/cases/" + id + "?body=text", "/propose?edit=true&route=transform&cases=" + id, "/propose?reason=" + asked, "/plans", "/plans/" + plan.ID,
		"/audit", "/audit?person=" + asked, "/sign-in?next=" + asked,
	} {
		page := bob.get(path)
		require.Equal(t, http.StatusOK, page.status, path)
		require.Contains(t, page.text, "&lt;xss", path)
		require.NotContains(t, page.text, "<xss", path)
	}
	require.NotContains(t, bob.get("/cases/"+url.PathEscape("<xss>")).text, "<xss")

	page := bob.get("/cases/" + id + "?body=formatted").text
	require.Contains(t, page, `<span class="number">12345678901234567890.10</span>`)
	require.Contains(t, page, `href="http://localhost:8233/namespaces/lazaret/workflows/case%2F`+id+`%2F1"`)
	require.Regexp(t, `(?s)Same business key.*`+ids[1]+`.*Same ordering key.*`+ids[1], page)
	require.Equal(t, string(l.Message.Body), bob.get("/cases/"+id+"/body").text)

	rows, err := csv.NewReader(strings.NewReader(bob.get("/cases.csv?message_id=" + asked).text)).ReadAll()
	require.NoError(t, err)
	require.Len(t, rows, 2)
	require.Equal(t, "'"+markup, rows[1][3])
	require.NotContains(t, rows[1], markup)
}

func TestTheConsoleLetsInOnlyTokensAndOnlyFromItsOwnPages(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	id := s.open(t, "o1")
	plan, stranger := s.Propose(t, of(lazaret.Replay, id)), s.reader(t, "")
	approval := url.Values{"kind": {"approve"}, "target": {plan.ID}}
	require.Equal(t, "/sign-in?next=%2Fcases", stranger.get("/cases").path)
	require.Equal(t, "/sign-in", stranger.post("/decisions", approval).path)
	require.Equal(t, http.StatusUnauthorized, stranger.post("/sign-in", url.Values{"token": {"wrong"}}).status)
	require.Equal(t, http.StatusForbidden, stranger.post("/sign-in", url.Values{"token": {s.NewPerson(t, "service", lazaret.RoleIntake).Token}}).status)

	link := s.SignInPath(s.Bob.Token)
	bob := s.reader(t, "")
	require.Equal(t, "/", bob.get(link).path)
	require.Contains(t, stranger.get(link).text, "has been used")
	for _, site := range []string{"cross-site", "same-site"} {
		require.Equal(t, http.StatusForbidden, bob.send(http.MethodPost, "/decisions", approval, site).status)
	}
	require.Equal(t, http.StatusUnauthorized, bob.get("/v1/cases").status, "the cookie opens only the console")
	require.Equal(t, http.StatusForbidden, s.reader(t, s.Alice.Token).post("/decisions", approval).status, "she proposed it")

	viewer := s.reader(t, s.NewPerson(t, "vera", lazaret.RoleViewer).Token)
	require.NotContains(t, viewer.get("/plans/"+plan.ID).text, `action="/decisions"`)
	require.Contains(t, viewer.get("/cases/"+id).text, "are for operators")
	for _, denied := range []answer{viewer.post("/decisions", approval), viewer.get("/cases/" + id + "?body=text"), viewer.get("/cases/" + id + "/body")} {
		require.Equal(t, http.StatusForbidden, denied.status)
	}
	require.Equal(t, lazaret.PlanProposed, s.planOf(t, plan.ID).State)

	for _, elsewhere := range []string{"//localhost:1", `/\localhost:1`, "http://localhost:1"} {
		require.Equal(t, "/", bob.post("/sign-in", url.Values{"token": {s.Bob.Token}, "next": {elsewhere}}).path)
	}
	accepted(t)(s.Admin.RevokeTokens(t.Context(), "bob"))
	require.Equal(t, "/sign-in", bob.get("/").path)
	viewer.post("/sign-out", nil)
	require.Equal(t, "/sign-in", viewer.get("/").path)
}

func TestTheConsoleProposesOnlyWhatWasPreviewed(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	s.Report(t, orders, letters(3)...)
	alice := s.reader(t, s.Alice.Token)
	form := url.Values{"route": {"replay"}, "rate": {""}, "sentence.because": {"a"}, "sentence.changed": {"b"}, "sentence.expect": {"c"}}
	press := func(page answer) answer {
		form.Set("previewed", regexp.MustCompile(`name="previewed" value="(\w+)"`).FindStringSubmatch(page.text)[1])
		form.Set("previewed_at", regexp.MustCompile(`name="previewed_at" value="(.+?)"`).FindStringSubmatch(page.text)[1])
		return alice.post("/propose?source=orders", form)
	}
	preview := alice.post("/propose?source=orders", form)
	require.Contains(t, preview.text, "0 of 3 are already done")
	form.Set("rate", "7")
	form.Set("waivers.ignore_order", "true")
	preview = press(preview)
	require.Contains(t, preview.text, "up to 7 a second")
	require.Equal(t, "/propose?source=orders", preview.path)
	require.Contains(t, preview.text, "the order of cases with one key")
	later := letter("later")
	later.Message.Body = []byte("MSH|1\rPID|2\r")
	require.Contains(t, alice.get("/propose?edit=true&cases="+s.Report(t, orders, later)[0]).text, "lone carriage return")
	plan := s.planOf(t, strings.TrimPrefix(press(preview).path, "/plans/"))
	require.Equal(t, []any{7.0, 3}, []any{plan.Pace.Rate, plan.Cases}, "the later case was not previewed")

	require.Contains(t, alice.post("/propose?source=orders&gruop=g-1", form).text, "has no field &#34;gruop&#34;")
	form.Set("rate", "fast")
	require.Contains(t, alice.post("/propose?source=orders", form).text, "&#34;fast&#34; is no value for rate")
}

func TestTheConsolesRefusalsNameNoFlagAndNoCommand(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	s.Report(t, orders, letters(1)...)
	alice := s.reader(t, s.Alice.Token)
	for route, saying := range map[string]string{"manual": "needs an assignee, and", "transform": "a body that is not empty<"} {
		require.Contains(t, alice.post("/propose?source=orders", url.Values{"route": {route}}).text, saying)
	}
	require.Contains(t, alice.post("/propose?type=none", url.Values{"route": {"replay"}}).text, "no open case matches<")
}
