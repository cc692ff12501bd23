package api

import (
	"context"
	"encoding/json"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/ops"
)

type (
	nothing struct{}
	named   struct {
		ID string `path:"id"`
	}
	body[T any] struct{ Body T }
	alertsQuery struct {
		All bool `query:"all"`
		lazaret.Page
	}
	caseQuery struct {
		ID       string `path:"id"`
		WithBody bool   `query:"body"`
	}
	planCasesQuery struct {
		ID string `path:"id"`
		ops.PlanCasesQuery
	}
)

func list[T any](items []T, err error) (lazaret.List[T], error) {
	return lazaret.List[T]{Items: append([]T{}, items...)}, err
}

func (s *server) addRoutes() {
	s.addCaseRoutes()
	s.addInsightRoutes()
	s.addPlanRoutes()
	s.addAccessRoutes()
	s.addDataRoutes()
	s.describeReport()
}

func (s *server) addCaseRoutes() {
	route(s, "GET /v1/sources", "List sources", func(ctx context.Context, as ops.Session, _ *nothing) (lazaret.List[lazaret.SourceStatus], error) {
		return list(as.Sources(ctx))
	})
	route(s, "GET /v1/cases", "List cases", func(ctx context.Context, as ops.Session, in *ops.CasesQuery) (lazaret.List[lazaret.Case], error) {
		return as.Cases(ctx, in.Filter, in.Page)
	})
	route(s, "GET /v1/export", "Export cases", func(ctx context.Context, as ops.Session, in *ops.CasesQuery) (lazaret.List[json.RawMessage], error) {
		return as.Export(ctx, in.Filter, in.Page)
	})
	route(s, "GET /v1/cases/{id}", "Show case", func(ctx context.Context, as ops.Session, in *caseQuery) (lazaret.CaseDetail, error) {
		return as.Case(ctx, in.ID, in.WithBody)
	})
	route(s, "GET /v1/audit/{id}", "Read audit trail", func(ctx context.Context, as ops.Session, in *named) (lazaret.List[lazaret.AuditEntry], error) {
		return list(as.Audit(ctx, in.ID))
	})
}

func (s *server) addInsightRoutes() {
	route(s, "GET /v1/status", "Show status", func(ctx context.Context, as ops.Session, _ *nothing) (lazaret.Status, error) {
		return as.Status(ctx)
	})
	route(s, "GET /v1/groups", "List groups", func(ctx context.Context, as ops.Session, in *ops.GroupsQuery) (lazaret.List[lazaret.Group], error) {
		return as.Groups(ctx, in.Filter, in.By, in.Page)
	})
	route(s, "GET /v1/groups/{id}", "Show group", func(ctx context.Context, as ops.Session, in *named) (lazaret.GroupDetail, error) {
		return as.Group(ctx, in.ID)
	})
	route(s, "GET /v1/accounts/{id}", "Tell incident", func(ctx context.Context, as ops.Session, in *named) (lazaret.Account, error) {
		return as.Account(ctx, in.ID)
	})
	route(s, "GET /v1/audit", "Search audit trails", func(ctx context.Context, as ops.Session, in *ops.AuditQuery) (lazaret.List[lazaret.AuditEntry], error) {
		return as.SearchAudit(ctx, in.AuditQuery, in.Page)
	})
	route(s, "GET /v1/alerts", "List alerts", func(ctx context.Context, as ops.Session, in *alertsQuery) (lazaret.List[lazaret.Alert], error) {
		return as.Alerts(ctx, in.All, in.Page)
	})
	route(s, "POST /v1/alerts/{id}/acknowledgement", "Acknowledge alert", func(ctx context.Context, as ops.Session, in *named) (lazaret.Alert, error) {
		return as.Acknowledge(ctx, in.ID)
	})
}

func (s *server) addPlanRoutes() {
	route(s, "POST /v1/plans", "Propose plan", func(ctx context.Context, as ops.Session, in *body[lazaret.Proposal]) (lazaret.PlanDetail, error) {
		return as.Propose(ctx, in.Body)
	})
	route(s, "POST /v1/dry-runs", "Dry run", func(ctx context.Context, as ops.Session, in *body[lazaret.Proposal]) (lazaret.DryRun, error) {
		return as.DryRun(ctx, in.Body)
	})
	route(s, "GET /v1/plans", "List plans", func(ctx context.Context, as ops.Session, in *ops.PlansQuery) (lazaret.List[lazaret.Plan], error) {
		return as.Plans(ctx, in.State, in.Page)
	})
	route(s, "GET /v1/plans/{id}", "Show plan", func(ctx context.Context, as ops.Session, in *named) (lazaret.PlanDetail, error) {
		return as.Plan(ctx, in.ID)
	})
	route(s, "GET /v1/plans/{id}/cases", "List plan cases", func(ctx context.Context, as ops.Session, in *planCasesQuery) (lazaret.List[lazaret.PlanCase], error) {
		return as.PlanCases(ctx, in.ID, in.Outcome, in.Page)
	})
	route(s, "POST /v1/decisions", "Decide", func(ctx context.Context, as ops.Session, in *body[lazaret.DecisionRequest]) (lazaret.Decision, error) {
		return as.Decide(ctx, in.Body)
	})
}

func (s *server) addAccessRoutes() {
	route(s, "GET /v1/whoami", "Show own token", func(ctx context.Context, as ops.Session, _ *nothing) (lazaret.Token, error) {
		return as.Whoami(ctx)
	})
	route(s, "POST /v1/tokens", "Create token", func(ctx context.Context, as ops.Session, in *body[lazaret.TokenRequest]) (lazaret.Token, error) {
		return as.CreateToken(ctx, in.Body)
	})
	route(s, "GET /v1/tokens", "List tokens", func(ctx context.Context, as ops.Session, _ *nothing) (lazaret.List[lazaret.Token], error) {
		return list(as.Tokens(ctx))
	})
	route(s, "DELETE /v1/tokens/{id}", "Revoke tokens", func(ctx context.Context, as ops.Session, in *named) (lazaret.List[lazaret.Token], error) {
		return list(as.RevokeTokens(ctx, in.ID))
	})
	route(s, "POST /v1/checkups", "Compare with Temporal", func(ctx context.Context, as ops.Session, in *body[lazaret.CheckupRequest]) (lazaret.Checkup, error) {
		return as.Doctor(ctx, in.Body)
	})
	route(s, "GET /v1/hook-secret", "Show hook secret", func(ctx context.Context, as ops.Session, _ *nothing) (string, error) {
		return as.HookSecret(ctx)
	})
}
