package console

import (
	"cmp"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/ops"
)

func audit(v *visit) error {
	l, err := listing(v, func(q ops.AuditQuery) (lazaret.List[lazaret.AuditEntry], error) {
		q.Limit = cmp.Or(q.Limit, 50)
		return v.as.SearchAudit(v.ctx(), q.AuditQuery, q.Page)
	})
	if err != nil {
		return err
	}
	return render(v, "audit.html", Frame{Title: "Audit", Section: "audit"}, l)
}
