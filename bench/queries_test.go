//go:build services

package bench

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
)

// BenchmarkQueries times the API's reads and the console's pages on a tenth of the cases, and again on
// all of them. Every case is open, and their workflows are still being started.
func BenchmarkQueries(b *testing.B) {
	n := newWorld(b, scenario{}).lazaret(b)
	n.load(*stored / 10)
	c := must[lazaret.List[lazaret.Case]](b)(n.api.Cases(b.Context(), lazaret.Filter{}, lazaret.Page{Limit: 1})).Items[0]
	proposal := n.everything()
	proposal.Select.Cases = []string{c.ID}
	queries := []struct{ name, path string }{
		{"api/status", "/v1/status"}, {"api/groups", "/v1/groups"}, {"api/groups-by-type", "/v1/groups?by=type"},
		{"api/cases-of-a-group", "/v1/cases?group=" + c.Group}, {"api/cases-of-a-class", "/v1/cases?class=" + string(c.Class)},
		{"api/cases-in-an-empty-state", "/v1/cases?state=discarded"}, {"api/cases-by-business-key", "/v1/cases?business_key=" + c.BusinessKey},
		{"api/search-with-many-matches", "/v1/cases?search=deadlock"}, {"api/search-with-no-match", "/v1/cases?search=no+such+text"},
		{"console/overview", "/"}, {"console/groups", "/groups"}, {"console/group", "/groups/" + c.Group}, {"console/cases", "/cases?open=true"},
		{"console/case", "/cases/" + c.ID}, {"console/propose", "/propose?group=" + c.Group}, {"console/plans", "/plans"},
		{"console/plan", "/plans/" + n.propose(proposal).ID}, {"console/audit", "/audit"},
	}
	fetch := n.signIn()
	repeatedly := func(path string) (times []time.Duration) {
		for range 11 {
			times = append(times, timed(func() { fetch(path) }))
		}
		return times
	}
	// Searches and counts come from summaries, which are made in the background after a flood.
	awaitSummaries := func() {
		const leastSummed = 8192
		gauge := regexp.MustCompile(`(?m)^lazaret_unsearchable_cases\S* (\S+)`)
		until(time.Second, func() bool {
			return n.world.made < leastSummed || must[float64](b)(strconv.ParseFloat(gauge.FindStringSubmatch(fetch("/metrics"))[1], 64)) < 256
		})
	}
	awaitSummaries()
	small := map[string]time.Duration{}
	for _, query := range queries {
		small[query.name] = median(repeatedly(query.path))
	}
	loading := timed(func() { n.load(*stored - *stored/10) })
	summing := timed(awaitSummaries)
	b.Run("loading", func(b *testing.B) {
		b.ReportMetric(float64(*stored-*stored/10)/loading.Seconds(), "drained/s")
		b.ReportMetric(summing.Seconds(), "s-until-searchable")
		b.ReportMetric(n.residentMB(), "MB")
	})
	for _, query := range queries {
		times := repeatedly(query.path)
		b.Run(query.name, func(b *testing.B) {
			b.ReportMetric(milliseconds(median(times)), "ms")
			b.ReportMetric(milliseconds(times[0]), "first-ms")
			b.ReportMetric(float64(median(times))/float64(small[query.name]), "x-a-tenth")
		})
	}
}

// signIn returns a function that fetches a path of the API with a token, or a page with a session.
func (n *node) signIn() func(path string) (body string) {
	token := n.NewUser("carol", "operator").Token
	browser := &http.Client{Jar: must[*cookiejar.Jar](n.b)(cookiejar.New(nil))}
	finish := func(response *http.Response, err error) string {
		require.NoError(n.b, err)
		defer response.Body.Close()
		require.Equal(n.b, http.StatusOK, response.StatusCode, response.Request.URL)
		require.NotEqual(n.b, "/sign-in", response.Request.URL.Path)
		return string(must[[]byte](n.b)(io.ReadAll(response.Body)))
	}
	finish(browser.PostForm(n.URL+"/sign-in", url.Values{"token": {token}, "next": {"/plans"}})) //nolint:bodyclose // finish does.
	return func(path string) string {
		request := must[*http.Request](n.b)(http.NewRequestWithContext(n.b.Context(), http.MethodGet, n.URL+path, nil))
		request.Header.Set("Authorization", "Bearer "+token)
		return finish(browser.Do(request)) //nolint:bodyclose // finish does.
	}
}
