package ops

import (
	"cmp"

	"github.com/lazaret-dlq/lazaret"
)

// The queries that the API and the console read from an address.
type (
	// CasesQuery selects a page of cases.
	CasesQuery struct {
		lazaret.Filter
		lazaret.Page
	}
	// GroupsQuery selects cases, and a page of their groups by one field.
	GroupsQuery struct {
		lazaret.Filter
		lazaret.Page
		By lazaret.Field `query:"by"`
	}
	// PlansQuery selects a page of plans.
	PlansQuery struct {
		State lazaret.PlanState `query:"state"`
		lazaret.Page
	}
	// PlanCasesQuery selects a page of one plan's cases.
	PlanCasesQuery struct {
		Outcome lazaret.Outcome `query:"outcome"`
		lazaret.Page
	}
	// AuditQuery selects a page of decisions.
	AuditQuery struct {
		lazaret.AuditQuery
		lazaret.Page
	}
)

// paged fetches one item more than the page holds, to learn whether there is a next.
func paged[T any](page lazaret.Page, idOf func(T) string, fetch func(limit int) ([]T, error)) (lazaret.List[T], error) {
	if page.Limit < 0 || page.Limit > lazaret.MaxPage {
		return lazaret.List[T]{}, invalid("limit must be from 1 to %d", lazaret.MaxPage)
	}
	limit := cmp.Or(page.Limit, 100)
	items, err := fetch(limit + 1)
	if len(items) > limit {
		return lazaret.List[T]{Items: items[:limit], Next: idOf(items[limit-1])}, err
	}
	return lazaret.List[T]{Items: append([]T{}, items...)}, err
}
