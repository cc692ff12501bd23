package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/lazaret-dlq/lazaret"
)

// Status returns what broke, what it costs the business, and what is being done.
func (c *Client) Status(ctx context.Context) (lazaret.Status, error) {
	return get[lazaret.Status](ctx, c, "/v1/status", nil)
}

// Groups returns a page of the causes of the cases that match, or of the values of another field.
func (c *Client) Groups(ctx context.Context, filter lazaret.Filter, by lazaret.Field, page lazaret.Page) (lazaret.List[lazaret.Group], error) {
	query := paged(filterQuery(filter), page)
	query.Set("by", string(by))
	return get[lazaret.List[lazaret.Group]](ctx, c, "/v1/groups", query)
}

// Group returns a cause with its history.
func (c *Client) Group(ctx context.Context, id string) (lazaret.GroupDetail, error) {
	return get[lazaret.GroupDetail](ctx, c, "/v1/groups/"+segment(id), nil)
}

// Account tells the incident of a group, a plan or a case.
func (c *Client) Account(ctx context.Context, name string) (lazaret.Account, error) {
	return get[lazaret.Account](ctx, c, "/v1/accounts/"+segment(name), nil)
}

// SearchAudit returns a page of what people proposed and decided, newest first.
func (c *Client) SearchAudit(ctx context.Context, q lazaret.AuditQuery, page lazaret.Page) (lazaret.List[lazaret.AuditEntry], error) {
	return get[lazaret.List[lazaret.AuditEntry]](ctx, c, "/v1/audit", paged(queryOf(map[string]string{
		"person": q.Person, "route": string(q.Route), "source": q.Source, "since": timeQuery(q.Since), "until": timeQuery(q.Until),
	}), page))
}

// Alerts returns the open alerts, oldest first; or with all, a page of every alert, newest first.
func (c *Client) Alerts(ctx context.Context, all bool, page lazaret.Page) (lazaret.List[lazaret.Alert], error) {
	return get[lazaret.List[lazaret.Alert]](ctx, c, "/v1/alerts", paged(url.Values{"all": {strconv.FormatBool(all)}}, page))
}

// Acknowledge answers an alert, which then does not escalate.
func (c *Client) Acknowledge(ctx context.Context, alertID string) (lazaret.Alert, error) {
	return do[lazaret.Alert](ctx, c, request{method: http.MethodPost, path: "/v1/alerts/" + segment(alertID) + "/acknowledgement"})
}
