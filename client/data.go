package client

import (
	"context"
	"net/http"

	"github.com/lazaret-dlq/lazaret"
)

// Hold puts cases under legal hold, open or closed, or lifts it.
func (c *Client) Hold(ctx context.Context, request lazaret.HoldRequest) ([]lazaret.Case, error) {
	return items(post[lazaret.List[lazaret.Case]](ctx, c, "/v1/holds", request))
}

// ExportAudit returns a trail, or a period's statement, as CSV.
func (c *Client) ExportAudit(ctx context.Context, request lazaret.AuditExportRequest) (lazaret.AuditExport, error) {
	return post[lazaret.AuditExport](ctx, c, "/v1/audit-exports", request)
}

// CheckAuditExport says who exported the file with that SHA-256 and when, or refuses.
func (c *Client) CheckAuditExport(ctx context.Context, digest string) (lazaret.AuditEntry, error) {
	return get[lazaret.AuditEntry](ctx, c, "/v1/audit-exports/"+segment(digest), nil)
}

// Release ends the hold on a restored node, and pauses the plans that were running.
func (c *Client) Release(ctx context.Context) (lazaret.Release, error) {
	return do[lazaret.Release](ctx, c, request{method: http.MethodPost, path: "/v1/release"})
}
