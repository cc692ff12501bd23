package api

import (
	"context"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/ops"
)

func (s *server) addDataRoutes() {
	route(s, "POST /v1/holds", "Set legal hold", func(ctx context.Context, as ops.Session, in *body[lazaret.HoldRequest]) (lazaret.List[lazaret.Case], error) {
		return list(as.Hold(ctx, in.Body))
	})
	route(s, "POST /v1/audit-exports", "Export audit", func(ctx context.Context, as ops.Session, in *body[lazaret.AuditExportRequest]) (lazaret.AuditExport, error) {
		return as.ExportAudit(ctx, in.Body)
	})
	route(s, "GET /v1/audit-exports/{id}", "Check audit export", func(ctx context.Context, as ops.Session, in *named) (lazaret.AuditEntry, error) {
		return as.CheckAuditExport(ctx, in.ID)
	})
	route(s, "POST /v1/release", "Release restored node", func(ctx context.Context, as ops.Session, _ *nothing) (lazaret.Release, error) {
		return as.Release(ctx)
	})
}
