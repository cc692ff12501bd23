//go:build services

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/datadir"
	"github.com/lazaret-dlq/lazaret/internal/vault"
	"github.com/lazaret-dlq/lazaret/testsuite/binary"
	"github.com/lazaret-dlq/lazaret/testsuite/cluster"
	"github.com/lazaret-dlq/lazaret/testsuite/postgres"
	"github.com/lazaret-dlq/lazaret/testsuite/wait"
	"github.com/lazaret-dlq/lazaret/worker"
)

// pair is the harness on two nodes. It talks to one that is running.
type pair struct {
	*harness
	nodes [2]*site
}

func TestThePromisesHoldOnTwoNodesWithPostgreSQLAndACluster(t *testing.T) {
	t.Parallel()
	databases, pager, shop := postgres.New(t), newPager(t), newBusiness(t)
	temporal := cluster.Start(t, databases)
	p := &pair{harness: newHarness(t, troubledServiceBus)}
	p.settings += fmt.Sprintf("  - {name: paced, verify: {url: \"%s/verify\"}, hooks: {replay: {url: \"%[1]s/replay\"}}}\n", shop.url) +
		fmt.Sprintf("alerts: {receivers: [{name: pager, webhook: %q}]}\n", pager.url)
	p.start(t, "--database", databases.NewDatabase(t), "--temporal", temporal.Address)

	p.checkThatASignInHoldsOnBoth()
	shop.fix()
	p.checkThatTheyShareARate(pager)

	restart := func(name string, crash, start func()) fault {
		return fault{name + " crashes", moment, func() func() {
			crash()
			return func() {
				start()
				p.awaitReady()
			}
		}}
	}
	faults := []fault{p.death(), restart("PostgreSQL", databases.Crash, databases.Start), restart("Temporal", temporal.Crash, temporal.Start), p.rollingRestart()}
	p.run(*messages, p.schedule(0, faults), p.schedule(0, faults))

	require.Equal(t, 1, pager.firings("paced"), "each node, and each new leader, must know that the alert was sent")
}

func (p *pair) start(t *testing.T, flags ...string) {
	t.Helper()
	key := vault.NewMasterKey()
	node := func() *binary.Server {
		server := binary.New(t, program, p.settings)
		server.Env, server.Flags = append(server.Env, worker.EnvMasterKey+"="+key), flags
		return server
	}
	first, second := open(t, node()), node().Start()
	token, err := first.Data().ReadLine(datadir.AdminToken)
	require.NoError(t, err)
	require.NoError(t, second.Data().WriteLine(datadir.AdminToken, token))
	p.site, p.nodes = first, [2]*site{first, {second, t, second.Admin(), second.As(first.alice.Token), second.As(first.bob.Token)}}
}

func (p *pair) awaitReady() {
	for _, node := range p.nodes {
		node.AwaitReady()
	}
}

// death kills the nodes in turn, and leaves all that is under way to the other.
func (p *pair) death() fault {
	next := 0
	return fault{"a node dies", untilTheWorkIsDone, func() func() {
		dead := p.nodes[next]
		next = 1 - next
		p.site = p.nodes[next]
		dead.Kill()
		return func() { dead.Start() }
	}}
}

func (p *pair) rollingRestart() fault {
	return fault{"a rolling restart", 0, func() func() {
		for _, node := range p.nodes {
			node.Stop()
			node.Start()
		}
		return func() {}
	}}
}

func (p *pair) checkThatASignInHoldsOnBoth() {
	jar, err := cookiejar.New(nil)
	require.NoError(p.t, err)
	browser := &http.Client{Jar: jar}
	signedIn, err := browser.PostForm(p.nodes[0].URL+"/sign-in", url.Values{"token": {p.alice.Token}})
	require.NoError(p.t, err)
	defer signedIn.Body.Close()
	page, err := browser.Get(p.nodes[1].URL + "/cases")
	require.NoError(p.t, err)
	defer page.Body.Close()
	require.Equal(p.t, "/cases", page.Request.URL.Path)
}

func (p *pair) checkThatTheyShareARate(pager *pager) {
	const count, rate = 40, 10
	for i := range count {
		_, err := p.nodes[i%2].API().ReportRecords(p.t.Context(), "paced", []byte(record(fmt.Sprint("paced-", i))))
		require.NoError(p.t, err)
	}
	cases := p.awaitCases(count, "--source", "paced", "--state", "investigating")
	wait.Equal(p.t, true, func() bool { return pager.firings("paced") > 0 })
	plan, began := p.propose("--source", "paced", "--route", "replay", "--canary", "0", "--rate", fmt.Sprint(rate)), time.Now()
	p.nodes[1].bob.Run("approve", plan.ID)
	require.Equal(p.t, lazaret.Tally{lazaret.OutcomeResolved: count}, p.awaitEnd(plan.ID).Progress.Outcomes)
	require.GreaterOrEqual(p.t, time.Since(began), (count/rate-1)*time.Second)

	var effects []time.Time
	for _, c := range cases {
		trail, err := p.API().Audit(p.t.Context(), c.ID)
		require.NoError(p.t, err)
		effects = append(effects, trail[slices.IndexFunc(trail, func(e lazaret.AuditEntry) bool { return e.Step == lazaret.StepEffect })].At)
	}
	slices.SortFunc(effects, time.Time.Compare)
	for i, at := range effects[rate:] {
		require.GreaterOrEqual(p.t, at.Sub(effects[i]), time.Second, "more than %d effects in one second", rate)
	}
	for _, node := range p.nodes {
		made := strings.Count(node.Log(), "msg=effect ")
		p.t.Logf("a node made %d of the %d effects", made, count)
		require.Positive(p.t, made, "a rate that one node keeps alone shows nothing")
	}
}

// pager is a receiver of alerts.
type pager struct {
	url string

	mu    sync.Mutex
	heard []lazaret.Alert
}

func newPager(t *testing.T) *pager {
	t.Helper()
	p := &pager{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var news struct{ Alerts []lazaret.Alert }
		_ = json.NewDecoder(r.Body).Decode(&news) // A node may be killed in mid-request.
		p.mu.Lock()
		defer p.mu.Unlock()
		p.heard = append(p.heard, news.Alerts...)
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

// firings counts the news of a source's new groups.
func (p *pager) firings(source string) (count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, alert := range p.heard {
		if alert.Source == source && alert.Kind == lazaret.AlertNewGroup && alert.Stage == lazaret.AlertFiring {
			count++
		}
	}
	return count
}
