package testsuite_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/client"
)

func errorOf[T any](_ T, err error) error { return err }

func TestEveryOperationAgainstEveryRole(t *testing.T) {
	t.Parallel()
	s, ctx := openShop(t), t.Context()
	id := s.open(t, "o1")
	var (
		admins    = []lazaret.Role{lazaret.RoleAdmin}
		operators = append([]lazaret.Role{lazaret.RoleOperator}, admins...)
		readers   = append([]lazaret.Role{lazaret.RoleViewer}, operators...)
		all, page = lazaret.Filter{}, lazaret.Page{}
		captured  = letter("captured")
	)
	captured.Origin.Broker = "rabbitmq"
	type operation struct {
		roles []lazaret.Role
		call  func(*client.Client) error
	}
	operations := map[string]operation{
		"report":       {append([]lazaret.Role{lazaret.RoleIntake}, operators...), func(c *client.Client) error { return errorOf(c.Report(ctx, orders, letter("o2"))) }},
		"restore":      {admins, func(c *client.Client) error { return errorOf(c.Report(ctx, orders, captured)) }},
		"sources":      {readers, func(c *client.Client) error { return errorOf(c.Sources(ctx)) }},
		"cases":        {readers, func(c *client.Client) error { return errorOf(c.Cases(ctx, all, page)) }},
		"groups":       {readers, func(c *client.Client) error { return errorOf(c.Groups(ctx, all, "", page)) }},
		"group":        {readers, func(c *client.Client) error { return errorOf(c.Group(ctx, "g-none")) }},
		"status":       {readers, func(c *client.Client) error { return errorOf(c.Status(ctx)) }},
		"alerts":       {readers, func(c *client.Client) error { return errorOf(c.Alerts(ctx, true, page)) }},
		"account":      {readers, func(c *client.Client) error { return errorOf(c.Account(ctx, id)) }},
		"search audit": {readers, func(c *client.Client) error { return errorOf(c.SearchAudit(ctx, lazaret.AuditQuery{}, page)) }},
		"acknowledge":  {operators, func(c *client.Client) error { return errorOf(c.Acknowledge(ctx, "a-none")) }},
		"show":         {readers, func(c *client.Client) error { return errorOf(c.Case(ctx, id, false)) }},
		"audit":        {readers, func(c *client.Client) error { return errorOf(c.Audit(ctx, id)) }},
		"plans":        {readers, func(c *client.Client) error { return errorOf(c.Plans(ctx, "", page)) }},
		"plan":         {readers, func(c *client.Client) error { return errorOf(c.Plan(ctx, "p-none")) }},
		"plan cases":   {readers, func(c *client.Client) error { return errorOf(c.PlanCases(ctx, "p-none", "", page)) }},
		"body":         {operators, func(c *client.Client) error { return errorOf(c.Case(ctx, id, true)) }},
		"jq test":      {operators, func(c *client.Client) error { return errorOf(c.Cases(ctx, lazaret.Filter{Where: ".order"}, page)) }},
		"export":       {operators, func(c *client.Client) error { return errorOf(c.Export(ctx, all, page)) }},
		"dry run":      {operators, func(c *client.Client) error { return errorOf(c.DryRun(ctx, of(lazaret.Replay, id))) }},
		"propose":      {operators, func(c *client.Client) error { return errorOf(c.Propose(ctx, of(lazaret.Replay, id))) }},
		"make token":   {admins, func(c *client.Client) error { return errorOf(c.CreateToken(ctx, lazaret.TokenRequest{})) }},
		"list tokens":  {admins, func(c *client.Client) error { return errorOf(c.Tokens(ctx)) }},
		"revoke":       {admins, func(c *client.Client) error { return errorOf(c.RevokeTokens(ctx, "nobody")) }},
		"hook secret":  {admins, func(c *client.Client) error { return errorOf(c.HookSecret(ctx)) }},
	}
	for _, kind := range lazaret.DecisionKinds() {
		operations[string(kind)] = operation{operators, func(c *client.Client) error {
			return errorOf(c.Decide(ctx, lazaret.DecisionRequest{Kind: kind, Target: "p-none"}))
		}}
	}

	revoked := s.NewPerson(t, "gone", lazaret.RoleAdmin)
	accepted(t)(s.Admin.RevokeTokens(ctx, "gone"))
	for _, role := range lazaret.Roles() {
		person := s.NewPerson(t, string(role)+"-person", role)
		for name, op := range operations {
			err := op.call(person.Client)
			require.Equal(t, !slices.Contains(op.roles, role), errors.Is(err, lazaret.ErrForbidden), "%s as %s: %v", name, role, err)
			require.NotErrorIs(t, err, lazaret.ErrUnavailable, name)
		}
	}
	for name, op := range operations {
		for _, token := range []string{"", "lzt_guess", revoked.Token} {
			require.ErrorIs(t, op.call(client.New(s.URL, token)), lazaret.ErrUnauthenticated, name)
		}
	}

	seen, err := s.NewPerson(t, "auditor", lazaret.RoleViewer).Case(ctx, id, false)
	require.NoError(t, err)
	require.Nil(t, seen.Evidence)
}

func TestTokensRecordTheirMakerAndOneAdminAlwaysStays(t *testing.T) {
	t.Parallel()
	s, ctx := openShop(t), t.Context()
	token, err := s.Alice.Whoami(ctx)
	require.NoError(t, err)
	require.Equal(t, []string{"alice", "admin", ""}, []string{token.Person, token.CreatedBy, token.Secret})

	refused(t, lazaret.ErrConflict, "last admin")(s.Admin.RevokeTokens(ctx, "admin"))
	refused(t, lazaret.ErrInvalid, "is not a name")(s.Admin.CreateToken(ctx, lazaret.TokenRequest{Person: "rule:retry", Role: lazaret.RoleOperator}))
	refused(t, lazaret.ErrInvalid, "is not one of")(s.Admin.CreateToken(ctx, lazaret.TokenRequest{Person: "eve", Role: "root"}))
	accepted(t)(s.Admin.RevokeTokens(ctx, token.ID))
	refused(t, lazaret.ErrUnauthenticated, "revoked")(s.Alice.Whoami(ctx))
}
