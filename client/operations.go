package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/lazaret-dlq/lazaret"
)

// Sources returns each source's health.
func (c *Client) Sources(ctx context.Context) ([]lazaret.SourceStatus, error) {
	return items(get[lazaret.List[lazaret.SourceStatus]](ctx, c, "/v1/sources", nil))
}

// Cases returns a page of the cases that match, oldest first.
func (c *Client) Cases(ctx context.Context, filter lazaret.Filter, page lazaret.Page) (lazaret.List[lazaret.Case], error) {
	return get[lazaret.List[lazaret.Case]](ctx, c, "/v1/cases", paged(filterQuery(filter), page))
}

// Export returns a page of cases with their whole messages, as records for ReportRecords.
func (c *Client) Export(ctx context.Context, filter lazaret.Filter, page lazaret.Page) (lazaret.List[json.RawMessage], error) {
	return get[lazaret.List[json.RawMessage]](ctx, c, "/v1/export", paged(filterQuery(filter), page))
}

// Case returns a case, named by its id or by a message id that only it has.
func (c *Client) Case(ctx context.Context, name string, withBody bool) (lazaret.CaseDetail, error) {
	return get[lazaret.CaseDetail](ctx, c, "/v1/cases/"+segment(name), url.Values{"body": {strconv.FormatBool(withBody)}})
}

// Audit returns the timeline of a case or a plan.
func (c *Client) Audit(ctx context.Context, name string) ([]lazaret.AuditEntry, error) {
	return items(get[lazaret.List[lazaret.AuditEntry]](ctx, c, "/v1/audit/"+segment(name), nil))
}

// Propose makes a plan that waits for approval.
func (c *Client) Propose(ctx context.Context, proposal lazaret.Proposal) (lazaret.PlanDetail, error) {
	return post[lazaret.PlanDetail](ctx, c, "/v1/plans", proposal)
}

// DryRun says what Propose would do, and changes nothing.
func (c *Client) DryRun(ctx context.Context, proposal lazaret.Proposal) (lazaret.DryRun, error) {
	return post[lazaret.DryRun](ctx, c, "/v1/dry-runs", proposal)
}

// Plans returns a page of plans, newest first: those in one state if it is given.
func (c *Client) Plans(ctx context.Context, state lazaret.PlanState, page lazaret.Page) (lazaret.List[lazaret.Plan], error) {
	return get[lazaret.List[lazaret.Plan]](ctx, c, "/v1/plans", paged(url.Values{"state": {string(state)}}, page))
}

// Plan returns a plan, named by its id or by a case that it holds.
func (c *Client) Plan(ctx context.Context, name string) (lazaret.PlanDetail, error) {
	return get[lazaret.PlanDetail](ctx, c, "/v1/plans/"+segment(name), nil)
}

// PlanCases returns a page of a plan's cases: those with one outcome if it is given.
func (c *Client) PlanCases(ctx context.Context, name string, outcome lazaret.Outcome, page lazaret.Page) (lazaret.List[lazaret.PlanCase], error) {
	return get[lazaret.List[lazaret.PlanCase]](ctx, c, "/v1/plans/"+segment(name)+"/cases", paged(url.Values{"outcome": {string(outcome)}}, page))
}

// Decide makes a decision. Package signals has a method for each kind.
func (c *Client) Decide(ctx context.Context, request lazaret.DecisionRequest) (lazaret.Decision, error) {
	return post[lazaret.Decision](ctx, c, "/v1/decisions", request)
}

// Whoami returns the client's own token.
func (c *Client) Whoami(ctx context.Context) (lazaret.Token, error) {
	return get[lazaret.Token](ctx, c, "/v1/whoami", nil)
}

// CreateToken makes a token. Its secret is in this answer and nowhere else.
func (c *Client) CreateToken(ctx context.Context, request lazaret.TokenRequest) (lazaret.Token, error) {
	return post[lazaret.Token](ctx, c, "/v1/tokens", request)
}

// Tokens lists the tokens, without their secrets.
func (c *Client) Tokens(ctx context.Context) ([]lazaret.Token, error) {
	return items(get[lazaret.List[lazaret.Token]](ctx, c, "/v1/tokens", nil))
}

// RevokeTokens revokes one token by its id, or all of a person's.
func (c *Client) RevokeTokens(ctx context.Context, idOrPerson string) ([]lazaret.Token, error) {
	return items(do[lazaret.List[lazaret.Token]](ctx, c, request{method: http.MethodDelete, path: "/v1/tokens/" + segment(idOrPerson)}))
}

// HookSecret returns the secret with which hooks check Lazaret's signature.
func (c *Client) HookSecret(ctx context.Context) (string, error) {
	return get[string](ctx, c, "/v1/hook-secret", nil)
}

func filterQuery(f lazaret.Filter) url.Values {
	query := queryOf(map[string]string{
		"source": f.Source, "state": string(f.State), "group": f.Group, "message_id": f.MessageID, "type": f.Type,
		"class": string(f.Class), "reason": f.Reason, "consumer_version": f.ConsumerVersion, "business_key": f.BusinessKey, "ordered_with": f.OrderedWith,
		"since": timeQuery(f.Since), "until": timeQuery(f.Until), "search": f.Search, "where": f.Where,
		"contract": f.Contract, "exception": f.Exception, "consumer": f.Consumer, "open": strconv.FormatBool(f.Open),
	})
	query["cases"] = f.Cases
	return query
}

// queryOf leaves out the parameters that are empty.
func queryOf(parameters map[string]string) url.Values {
	query := url.Values{}
	for name, value := range parameters {
		if value != "" {
			query.Set(name, value)
		}
	}
	return query
}

func timeQuery(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.Format(time.RFC3339Nano)
}

func paged(query url.Values, page lazaret.Page) url.Values {
	query.Set("limit", strconv.Itoa(page.Limit))
	if page.After != "" {
		query.Set("after", page.After)
	}
	return query
}
