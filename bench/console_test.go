//go:build services

package bench

import (
	"flag"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
)

var stored = flag.Int("stored", 1_000_000, "how many cases the console is measured on")

// BenchmarkConsole times each page while all the cases are open, and their workflows are still being started.
func BenchmarkConsole(b *testing.B) {
	const batch = 20_000
	w, ctx := newWorld(b), b.Context()
	n := w.lazaret(b)
	for range *stored / batch {
		w.deadLetter(b, batch)
		n.awaitDrained(w)
	}
	c := must[lazaret.List[lazaret.Case]](b)(n.api.Cases(ctx, lazaret.Filter{}, lazaret.Page{Limit: 1})).Items[0]
	proposal := everything()
	proposal.Select.Cases = []string{c.ID}
	plan := must[lazaret.PlanDetail](b)(n.api.Propose(ctx, proposal))

	browser := &http.Client{Jar: must[*cookiejar.Jar](b)(cookiejar.New(nil))}
	finish := func(response *http.Response, err error) {
		require.NoError(b, err)
		defer response.Body.Close()
		must[int64](b)(io.Copy(io.Discard, response.Body))
		require.Equal(b, http.StatusOK, response.StatusCode)
		require.NotEqual(b, "/sign-in", response.Request.URL.Path)
	}
	finish(browser.PostForm(n.URL+"/sign-in", url.Values{"token": {n.NewUser("carol", "operator").Token}, "next": {"/plans"}})) //nolint:bodyclose // finish does.
	for name, path := range map[string]string{
		"overview": "/", "groups": "/groups", "group": "/groups/" + c.Group, "cases": "/cases?open=true", "case": "/cases/" + c.ID,
		"by-business-key": "/cases?business_key=" + c.BusinessKey, "search-with-no-match": "/cases?search=no+such+text", "groups-by-type": "/groups?by=type",
		"propose": "/propose?group=" + c.Group, "plans": "/plans", "plan": "/plans/" + plan.ID, "audit": "/audit",
	} {
		var times []time.Duration
		for range 5 {
			times = append(times, timed(func() { finish(browser.Get(n.URL + path)) })) //nolint:bodyclose // finish does.
		}
		b.ReportMetric(milliseconds(median(times)), name+"-ms")
		if name == "overview" || name == "group" {
			b.ReportMetric(milliseconds(times[0]), name+"-first-ms")
		}
	}
}
