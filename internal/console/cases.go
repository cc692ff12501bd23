package console

import (
	"cmp"
	"encoding/csv"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/ops"
	"github.com/lazaret-dlq/lazaret/internal/present"
)

type casesPage struct {
	Listing[lazaret.Case]
	Sources []lazaret.SourceStatus
}

func cases(v *visit) (err error) {
	if tidy := v.query(); len(tidy.Values) < len(v.r.URL.Query()) {
		http.Redirect(v.w, v.r, tidy.At("/cases"), http.StatusSeeOther) // An address to share has no empty fields.
		return nil
	}
	var p casesPage
	p.Listing, err = listing(v, func(q ops.CasesQuery) (lazaret.List[lazaret.Case], error) {
		q.Limit = cmp.Or(q.Limit, 50)
		return v.as.Cases(v.ctx(), q.Filter, q.Page)
	})
	if err != nil {
		return err
	}
	if p.Sources, err = v.as.Sources(v.ctx()); err != nil {
		return err
	}
	return render(v, "cases.html", Frame{Title: "Cases", Section: "cases"}, p)
}

var csvHeading = []string{
	"case", "state", "source", "message_id", "type", "business_key", "consumer", "consumer_version", "class", "group",
	"reason", "error", "occurrences", "replays", "assignee", "first_seen", "closed_at", "closed_by",
}

func csvRow(c lazaret.Case) []string {
	closed := ""
	if c.State.Closed() {
		closed = c.ClosedAt.Format(time.RFC3339)
	}
	return present.Cells(
		c.ID, string(c.State), c.Source, c.MessageID, c.Type, c.BusinessKey, c.Consumer, c.ConsumerVersion, string(c.Class), c.Group,
		c.Reason, c.Error, strconv.Itoa(c.Occurrences), strconv.Itoa(c.Replays), c.Assignee, c.FirstSeen.Format(time.RFC3339), closed, string(c.ClosedBy),
	)
}

func casesAsCSV(v *visit) error {
	query, err := queryOf[ops.CasesQuery](v)
	if err != nil {
		return err
	}
	found, err := v.as.Cases(v.ctx(), query.Filter, lazaret.Page{Limit: lazaret.MaxPage})
	if err != nil {
		return err
	}
	v.attach("cases.csv", "text/csv; charset=utf-8")
	_, _ = v.w.Write([]byte("\uFEFF")) // Without it, Excel reads the machine's own encoding.
	out := csv.NewWriter(v.w)
	_ = out.Write(csvHeading)
	for {
		for _, c := range found.Items {
			_ = out.Write(csvRow(c))
		}
		if out.Flush(); found.Next == "" {
			return nil
		}
		if found, err = v.as.Cases(v.ctx(), query.Filter, lazaret.Page{After: found.Next, Limit: lazaret.MaxPage}); err != nil {
			panic(http.ErrAbortHandler) // Half a file must not pass for the whole.
		}
	}
}

func (v *visit) attach(name, contentType string) {
	v.w.Header().Set("Content-Type", contentType)
	v.w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
}

type casePage struct {
	lazaret.CaseDetail
	// Body is set once the reader has asked for it.
	Body                  *body
	SameObject, SameOrder []lazaret.Case
	Trail                 trail
}

func (c *Console) oneCase(v *visit) (err error) {
	var p casePage
	view := v.r.FormValue("body")
	if p.CaseDetail, err = v.as.Case(v.ctx(), v.r.PathValue("id"), view != ""); err != nil {
		return err
	}
	if view != "" && p.Evidence != nil {
		p.Body = new(showBody(p.Evidence.Message.Body, view))
	}
	related := func(filter lazaret.Filter) ([]lazaret.Case, error) {
		found, err := v.as.Cases(v.ctx(), filter, lazaret.Page{Limit: 10})
		return slices.DeleteFunc(found.Items, func(other lazaret.Case) bool { return other.ID == p.ID }), err
	}
	if p.BusinessKey != "" {
		if p.SameObject, err = related(lazaret.Filter{BusinessKey: p.BusinessKey}); err != nil {
			return err
		}
	}
	if p.SameOrder, err = related(lazaret.Filter{OrderedWith: p.ID}); err != nil {
		return err
	}
	if p.Trail, err = c.trailOf(v, p.ID, p.WorkflowID); err != nil {
		return err
	}
	return render(v, "case.html", Frame{Title: "Case " + p.ID, Section: "cases"}, p)
}

func download(v *visit) error {
	detail, err := v.as.Case(v.ctx(), v.r.PathValue("id"), true)
	if err != nil {
		return err
	}
	if detail.Evidence == nil {
		return lazaret.Refuse(lazaret.ErrNotFound, "case %s has no body", detail.ID)
	}
	v.attach(detail.ID+".bin", "application/octet-stream")
	_, _ = v.w.Write(detail.Evidence.Message.Body)
	return nil
}

// trail is an audit timeline, or why it cannot be read: the rest of a page does not need Temporal.
type trail struct {
	Entries             []lazaret.AuditEntry
	Problem, InTemporal string
}

func (c *Console) trailOf(v *visit, id, workflowID string) (t trail, err error) {
	if c.temporalUI != "" {
		t.InTemporal = strings.TrimSuffix(c.temporalUI, "/") + "/workflows/" + url.PathEscape(workflowID)
	}
	t.Entries, err = v.as.Audit(v.ctx(), id)
	t.Problem, err = v.refusal(err)
	v.status = http.StatusOK
	return t, err
}
