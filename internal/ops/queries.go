package ops

import "github.com/lazaret-dlq/lazaret"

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
