package testsuite_test

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/testsuite"
	"github.com/lazaret-dlq/lazaret/testsuite/issuer"
	"github.com/lazaret-dlq/lazaret/worker"
)

// visitor follows redirects and keeps cookies.
type visitor struct{ http.Client }

func newVisitor() *visitor {
	jar, _ := cookiejar.New(nil)
	return &visitor{http.Client{Jar: jar}}
}

func (v *visitor) open(t *testing.T, address string) (status int, arrivedAt *url.URL, page string) {
	t.Helper()
	response, err := v.Get(address)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, response.Request.URL, string(text)
}

func TestTheConsoleSignsInThroughTheProvider(t *testing.T) {
	t.Parallel()
	provider, front := issuer.Start(t), httptest.NewUnstartedServer(nil)
	site := "http://" + front.Listener.Addr().String()
	front.Config.Handler = startEngine(t, worker.Options{Config: config.Config{OIDC: &config.OIDC{
		Issuer: provider.URL, ClientID: issuer.ClientID, RedirectURL: site + "/oidc/callback",
		Roles: []config.GroupRole{{Group: "staff", Role: lazaret.RoleViewer}},
	}}}).Handler()
	front.Start()
	t.Cleanup(front.Close)

	vera := newVisitor()
	_, _, page := vera.open(t, site+"/plans")
	require.Contains(t, page, `href="/oidc/start?next=%2fplans"`)
	provider.AtTheBrowser = provider.Person("vera@example.com", "staff")
	_, at, page := vera.open(t, site+"/oidc/start?next=/plans")
	require.Equal(t, "/plans", at.Path)
	require.Contains(t, page, "vera@example.com")

	// A callback that another browser earned signs nobody in.
	_, callback, _ := (&visitor{}).open(t, site+"/oidc/start")
	status, _, page := newVisitor().open(t, callback.String())
	require.Equal(t, http.StatusUnauthorized, status)
	require.Contains(t, page, "not begun in this browser")

	provider.AtTheBrowser = provider.Person("guest@example.com", "guests")
	status, _, page = newVisitor().open(t, site+"/oidc/start")
	require.Equal(t, http.StatusUnauthorized, status)
	require.Contains(t, page, "in no group")
}

func TestTheConsoleKeepsToATokensScope(t *testing.T) {
	t.Parallel()
	g := openGuarded(t)
	g.everyRoleAndScope(t, func(who string, as testsuite.Person, role lazaret.Role, reaches bool) {
		if role == lazaret.RoleIntake {
			return
		}
		browser := newVisitor()
		browser.open(t, g.URL+g.SignInPath(as.Token))
		for _, path := range []string{"/", "/groups", "/cases", "/cases.csv", "/plans", "/audit"} {
			status, _, page := browser.open(t, g.URL+path)
			require.Equal(t, http.StatusOK, status, "%s as %s", path, who)
			require.Equal(t, reaches, slices.ContainsFunc([]string{payroll, g.c.ID, g.plan.ID},
				func(trace string) bool { return strings.Contains(page, trace) }), "%s as %s", path, who)
		}
		for _, path := range []string{"/groups/" + g.c.Group, "/cases/" + g.c.ID, "/plans/" + g.plan.ID, "/plans/" + g.plan.ID + "/progress"} {
			status, _, _ := browser.open(t, g.URL+path)
			require.Equal(t, !reaches, status == http.StatusNotFound, "%s as %s", path, who)
		}
		trend, err := g.As(as.Token).Trend(t.Context(), lazaret.TrendQuery{Group: g.c.Group})
		require.NoError(t, err)
		require.Equal(t, reaches, slices.Max(trend.Arrived) > 0, who)
	})
}
