package testsuite_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/testsuite"
	"github.com/lazaret-dlq/lazaret/testsuite/wait"
)

// guarded is a shop with a second source, "payroll", which has one of everything.
type guarded struct {
	*shop
	c     lazaret.Case
	plan  lazaret.Plan
	alert lazaret.Alert
}

const payroll = "payroll"

func openGuarded(t *testing.T) guarded {
	t.Helper()
	g := guarded{shop: newShop()}
	own, other := g.source(orders), g.source(payroll)
	own.Owner, other.Owner, other.Criticality = "shop", "Finance", lazaret.Critical
	g.start(t, own, other)
	g.open(t, "o1")
	g.c = g.AwaitState(t, g.Report(t, payroll, letter("salary"))[0], lazaret.Investigating)
	g.plan = g.Propose(t, of(lazaret.Replay, g.c.ID))
	wait.Until(t, func() (lazaret.List[lazaret.Alert], error) { return g.Admin.Alerts(t.Context(), true, lazaret.Page{}) },
		func(alerts lazaret.List[lazaret.Alert]) bool {
			at := slices.IndexFunc(alerts.Items, func(a lazaret.Alert) bool { return a.Kind == lazaret.AlertFirstMessage })
			if at >= 0 {
				g.alert = alerts.Items[at]
			}
			return at >= 0
		})
	return g
}

// scopes says whether each reaches payroll.
var scopes = []struct {
	lazaret.Scope
	reaches bool
}{
	{lazaret.Scope{}, true},
	{lazaret.Scope{Sources: []string{payroll}}, true},
	{lazaret.Scope{OwnedBy: []string{"finance"}}, true},
	{lazaret.Scope{Sources: []string{orders}}, false},
	{lazaret.Scope{OwnedBy: []string{"shop"}}, false},
}

func (g guarded) everyRoleAndScope(t *testing.T, visit func(who string, as testsuite.Person, role lazaret.Role, reaches bool)) {
	t.Helper()
	for _, role := range lazaret.Roles() {
		for _, scope := range scopes {
			token, err := g.Admin.CreateToken(t.Context(), lazaret.TokenRequest{Person: "carol", Role: role, Scope: scope.Scope})
			if role == lazaret.RoleAdmin && scope.Limited() {
				require.ErrorContains(t, err, "cannot be limited")
				continue
			}
			require.NoError(t, err)
			visit(fmt.Sprintf("%s %+v", role, scope.Scope), g.HolderOf(token.Secret), role, scope.reaches)
		}
	}
}

func (s *shop) request(t *testing.T, token, method, path, body string) (status int, answer string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, s.URL+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

var (
	onlyAdmins = []lazaret.Role{lazaret.RoleAdmin}
	deciders   = append([]lazaret.Role{lazaret.RoleOperator}, onlyAdmins...)
	onlookers  = append([]lazaret.Role{lazaret.RoleViewer}, deciders...)
)

// sight is what a route shows of payroll.
type sight int

const (
	// lists includes it for those who reach it, and has no trace of it for others.
	lists sight = iota
	// finds answers 404 to those who do not reach it.
	finds
	unrelated
)

type probe struct {
	route, id, query, body string
	roles                  []lazaret.Role
	sight                  sight
}

func (g guarded) probes() (all []probe) {
	for _, route := range []string{"/v1/sources", "/v1/cases", "/v1/status", "/v1/groups", "/v1/audit", "/v1/alerts", "/v1/plans", "/metrics"} {
		all = append(all, probe{route: "GET " + route, roles: onlookers})
	}
	for route, ids := range map[string][]string{
		"/v1/cases/{id}": {g.c.ID, g.c.MessageID}, "/v1/groups/{id}": {g.c.Group}, "/v1/audit/{id}": {g.c.ID, g.plan.ID},
		"/v1/accounts/{id}": {g.c.ID, g.plan.ID, g.c.Group}, "/v1/plans/{id}": {g.c.ID, g.plan.ID}, "/v1/plans/{id}/cases": {g.plan.ID},
	} {
		for _, id := range ids {
			all = append(all, probe{route: "GET " + route, id: id, roles: onlookers, sight: finds})
		}
	}
	for _, route := range []string{"GET /v1/tokens", "POST /v1/tokens", "DELETE /v1/tokens/{id}", "GET /v1/hook-secret"} {
		all = append(all, probe{route: route, id: "nobody", body: `{"person": "", "role": ""}`, roles: onlyAdmins, sight: unrelated})
	}
	proposal, _ := json.Marshal(testsuite.Argued(lazaret.Proposal{Select: lazaret.Filter{Group: g.c.Group}, Route: lazaret.Replay}))
	return append(all, []probe{
		{route: "GET /v1/groups", query: "?by=source", roles: onlookers},
		{route: "GET /v1/groups", query: "?state=repair_ready", roles: onlookers},
		{route: "GET /v1/alerts", query: "?all=true", roles: onlookers},
		{route: "GET /v1/audit", query: "?source=payroll", roles: onlookers},
		{route: "GET /v1/cases", query: "?search=salary", roles: onlookers},
		{route: "GET /v1/cases", query: "?where=.order", roles: deciders},
		{route: "GET /v1/export", roles: deciders},
		{route: "GET /v1/cases", query: "?source=payroll", roles: onlookers, sight: finds},
		{route: "GET /v1/cases", query: "?cases=" + g.c.ID, roles: onlookers, sight: finds},
		{route: "GET /v1/cases/{id}", id: g.c.ID, query: "?body=true", roles: deciders, sight: finds},
		{route: "POST /v1/plans", body: string(proposal), roles: deciders, sight: finds},
		{route: "POST /v1/dry-runs", body: string(proposal), roles: deciders, sight: finds},
		{route: "POST /v1/alerts/{id}/acknowledgement", id: g.alert.ID, roles: deciders, sight: finds},
		{route: "POST /v1/decisions", body: `{"kind": "note", "text": "seen", "target": "` + g.c.Group + `"}`, roles: deciders, sight: finds},
		{
			route: "POST /v1/sources/{source}/dead-letters", body: `{"failed_message": {"payload": 1}, "failure": {"reason": "late"}}`,
			roles: append([]lazaret.Role{lazaret.RoleIntake}, deciders...), sight: finds,
		},
		{route: "POST /v1/holds", body: `{"because": "a lawsuit", "cases": ["` + g.c.ID + `"]}`, roles: deciders, sight: finds},
		{route: "POST /v1/audit-exports", body: `{}`, roles: onlookers},
		{route: "POST /v1/audit-exports", body: `{"subject": "` + g.c.ID + `"}`, roles: onlookers, sight: finds},
		{route: "GET /v1/audit-exports/{id}", id: "00", roles: onlookers, sight: unrelated},
		{route: "POST /v1/release", roles: onlyAdmins, sight: unrelated},
		{route: "GET /v1/whoami", roles: lazaret.Roles(), sight: unrelated},
		{route: "POST /v1/checkups", body: `{"dry_run": true}`, roles: onlyAdmins, sight: unrelated},
	}...)
}

func TestEveryRouteAgainstEveryRoleAndScope(t *testing.T) {
	t.Parallel()
	g := openGuarded(t)
	probes := g.probes()
	g.everyRoleAndScope(t, func(who string, as testsuite.Person, role lazaret.Role, reaches bool) {
		for _, p := range probes {
			method, path, _ := strings.Cut(strings.NewReplacer("{id}", p.id, "{source}", payroll).Replace(p.route), " ")
			status, answer := g.request(t, as.Token, method, path+p.query, p.body)
			about := fmt.Sprintf("%s %s%s as %s: %d %.500s", method, path, p.query, who, status, answer)
			require.Less(t, status, http.StatusInternalServerError, about)
			require.Equal(t, !slices.Contains(p.roles, role), status == http.StatusForbidden, about)
			switch {
			case status == http.StatusForbidden:
			case p.sight == finds:
				require.Equal(t, !reaches, status == http.StatusNotFound, about)
			case p.sight == lists:
				require.Equal(t, http.StatusOK, status, about)
				require.Equal(t, reaches, slices.ContainsFunc([]string{payroll, "salary", g.c.ID, g.c.Group, g.plan.ID},
					func(trace string) bool { return strings.Contains(answer, trace) }), about)
			}
		}
	})

	// No route may be left out.
	var description struct {
		Paths map[string]map[string]json.RawMessage
	}
	_, text := g.request(t, "", http.MethodGet, "/openapi.json", "")
	require.NoError(t, json.Unmarshal([]byte(text), &description))
	require.NotEmpty(t, description.Paths)
	for path, methods := range description.Paths {
		for method := range methods {
			route := strings.ToUpper(method) + " " + path
			require.True(t, slices.ContainsFunc(probes, func(p probe) bool { return p.route == route }), "add %s to the table", route)
		}
	}
}

func TestEveryDecisionAndSignalAgainstEveryRoleAndScope(t *testing.T) {
	t.Parallel()
	g, ctx := openGuarded(t), t.Context()
	statements := map[lazaret.DecisionKind]lazaret.Statement{
		lazaret.Attest: {Evidence: "seen"}, lazaret.AddNote: {Text: "seen"}, lazaret.Assign: {Assignee: "dave"},
		lazaret.Slow: {Rate: 1}, lazaret.Classify: {Class: lazaret.Classes()[0]},
	}
	g.everyRoleAndScope(t, func(who string, as testsuite.Person, role lazaret.Role, reaches bool) {
		temporal := g.Temporal(t, as)
		for _, kind := range lazaret.DecisionKinds() {
			targets := []string{g.c.WorkflowID, g.plan.WorkflowID}
			if kind == lazaret.AddNote || kind == lazaret.Assign || kind == lazaret.Classify {
				targets = targets[:1]
			}
			for _, target := range targets {
				input, _ := json.Marshal(statements[kind])
				signalled := temporal.SignalWorkflow(ctx, target, "", string(kind), jsonInput(string(input)))
				_, decided := as.Decide(ctx, lazaret.DecisionRequest{Kind: kind, Target: target, Statement: statements[kind]})
				for _, err := range []error{signalled, decided} {
					said, allowed := fmt.Sprint(err), slices.Contains(deciders, role)
					require.Equal(t, !allowed, strings.Contains(said, "which may not"), "%s to %s as %s: %v", kind, target, who, err)
					require.Equal(t, allowed && !reaches, strings.Contains(said, "there is no"), "%s to %s as %s: %v", kind, target, who, err)
				}
			}
		}
	})
}

func TestAScopeWithASlipIsRefused(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	viewer := func(scope lazaret.Scope) (lazaret.Token, error) {
		return s.Admin.CreateToken(t.Context(), lazaret.TokenRequest{Person: "vera", Role: lazaret.RoleViewer, Scope: scope})
	}
	refused(t, lazaret.ErrNotFound, "unknown source")(viewer(lazaret.Scope{Sources: []string{"ordres"}}))
	refused(t, lazaret.ErrInvalid, "no source has the owner")(viewer(lazaret.Scope{OwnedBy: []string{""}}))
}
