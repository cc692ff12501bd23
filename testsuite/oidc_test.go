package testsuite_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/testsuite"
	"github.com/lazaret-dlq/lazaret/testsuite/issuer"
	"github.com/lazaret-dlq/lazaret/testsuite/wait"
	"github.com/lazaret-dlq/lazaret/worker"
)

func openFederated(t *testing.T, provider *issuer.Issuer, policy config.Policy) *shop {
	t.Helper()
	s := newShop()
	source := s.source(orders)
	source.Approval.Policy = policy
	s.Engine = startEngine(t, worker.Options{Config: config.Config{
		Sources: []config.Source{source, s.source(payroll)},
		OIDC: &config.OIDC{
			Issuer: provider.URL, ClientID: issuer.ClientID, People: map[string]string{"Alice@example.com": "alice"},
			Roles: []config.GroupRole{
				{Group: "on-call", Role: lazaret.RoleOperator, Teams: []string{"Payments"}},
				{Group: "staff", Role: lazaret.RoleViewer, Scope: lazaret.Scope{Sources: []string{payroll}}},
			},
		},
	}})
	return s
}

func TestTheProvidersGroupsGiveRolesAndScopes(t *testing.T) {
	t.Parallel()
	provider, ctx := issuer.Start(t), t.Context()
	s := openFederated(t, provider, config.Policy{Team: "payments"})
	as := func(email string, groups ...string) testsuite.Person {
		return s.HolderOf(provider.Sign(provider.Person(email, groups...)))
	}
	id := s.open(t, "o1")
	plan := s.Propose(t, of(lazaret.Replay, id))
	refused(t, lazaret.ErrNotFound, "there is no case")(as("vera@example.com", "staff").Case(ctx, id, false))
	refused(t, lazaret.ErrForbidden, "may not propose or decide")(as("vera@example.com", "staff").Approve(ctx, plan))
	refused(t, lazaret.ErrUnauthenticated, "in no group")(as("guest@example.com", "guests").Status(ctx))
	refused(t, lazaret.ErrUnauthenticated, "is not a name")(as("rule:retry", "on-call").Status(ctx))
	refused(t, lazaret.ErrForbidden, "cannot also approve")(as("alice@example.com", "on-call").Approve(ctx, plan))

	for saying, spoil := range map[string]func(*issuer.Claims){
		"expired":            func(c *issuer.Claims) { c.Expires = 1 },
		"audience":           func(c *issuer.Claims) { c.Audience = "another application" },
		"different provider": func(c *issuer.Claims) { c.Issuer = "https://elsewhere.invalid" },
		"has not verified":   func(c *issuer.Claims) { c.Verified = false },
		"no claim":           func(c *issuer.Claims) { c.Email = "" },
	} {
		claims := provider.Person("carol@example.com", "on-call")
		spoil(&claims)
		refused(t, lazaret.ErrUnauthenticated, saying)(s.HolderOf(provider.Sign(claims)).Approve(ctx, plan))
	}
	refused(t, lazaret.ErrUnauthenticated, "signature")(s.HolderOf(issuer.Start(t).Sign(provider.Person("carol@example.com", "on-call"))).Approve(ctx, plan))

	require.NoError(t, s.Temporal(t, as("Carol@example.com", "staff", "on-call")).SignalWorkflow(ctx, plan.WorkflowID, "", "approve", jsonInput("")))
	require.Equal(t, []string{"carol@example.com"}, s.AwaitEnd(t, plan.ID).Approvers)
}

func TestPolicyCanAskForIndependentPeople(t *testing.T) {
	t.Parallel()
	provider, ctx := issuer.Start(t), t.Context()
	s := openFederated(t, provider, config.Policy{Independent: new(true)})
	carol := s.HolderOf(provider.Sign(provider.Person("carol@example.com", "on-call")))
	plan := s.Propose(t, of(lazaret.Replay, s.open(t, "o1")))
	refused(t, lazaret.ErrForbidden, "admin made tokens of both alice and bob")(s.Bob.Approve(ctx, plan))
	refused(t, lazaret.ErrForbidden, "admin made a token of alice")(s.Admin.Approve(ctx, plan))
	decision, err := carol.Approve(ctx, plan)
	require.NoError(t, err)
	require.NotContains(t, decision.Summary, "made")

	urgent := s.Propose(t, of(lazaret.Replay, s.open(t, "o2")))
	accepted(t)(s.NewPerson(t, "dave", lazaret.RoleAdmin).ApproveInEmergency(ctx, urgent, "alone"))
	refused(t, lazaret.ErrForbidden, "only independent people")(s.Bob.Review(ctx, urgent.ID, ""))
	accepted(t)(carol.Review(ctx, urgent.ID, ""))
}

func TestRevokingAPersonEndsTheirSignInsAndTheirApprovals(t *testing.T) {
	t.Parallel()
	provider, ctx := issuer.Start(t), t.Context()
	s := openFederated(t, provider, config.Policy{Approvers: 2})
	signIn := func(email string) testsuite.Person {
		return s.HolderOf(provider.Sign(provider.Person(email, "on-call")))
	}
	alice, carol, plan := signIn("alice@example.com"), signIn("carol@example.com"), s.Propose(t, of(lazaret.Replay, s.open(t, "o1")))
	console := s.reader(t, carol.Token)
	accepted(t)(carol.Approve(ctx, plan))

	accepted(t)(s.Admin.RevokeTokens(ctx, "Carol@example.com"))
	refused(t, lazaret.ErrUnauthenticated, "were revoked")(carol.Status(ctx))
	require.Equal(t, "/sign-in", console.get("/").path)
	decision, err := s.Bob.Approve(ctx, plan)
	require.NoError(t, err)
	require.Equal(t, lazaret.PlanProposed, decision.PlanState)
	wait.Equal(t, nil, func() error { return errorOf(signIn("carol@example.com").Status(ctx)) })

	accepted(t)(alice.Status(ctx))
	accepted(t)(s.Admin.RevokeTokens(ctx, "alice@example.com"))
	refused(t, lazaret.ErrUnauthenticated, "revoked")(alice.Status(ctx))
	refused(t, lazaret.ErrUnauthenticated, "revoked")(s.Alice.Status(ctx))
	refused(t, lazaret.ErrNotFound, "no live token")(s.Admin.RevokeTokens(ctx, "k-06hd"))
}
