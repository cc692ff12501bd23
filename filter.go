package lazaret

import "time"

// Filter selects cases. Every field that is set must match.
type Filter struct {
	// Cases lists ids.
	Cases  []string `json:"cases,omitempty" query:"cases,explode"`
	Source string   `json:"source,omitempty" query:"source"`
	State  State    `json:"state,omitempty" query:"state"`
	// Open keeps to the cases that are not closed.
	Open  bool   `json:"open,omitempty" query:"open"`
	Group string `json:"group,omitempty" query:"group"`

	MessageID       string `json:"message_id,omitempty" query:"message_id"`
	Type            string `json:"type,omitempty" query:"type"`
	Contract        string `json:"contract,omitempty" query:"contract"`
	Exception       string `json:"exception,omitempty" query:"exception"`
	Consumer        string `json:"consumer,omitempty" query:"consumer"`
	Class           Class  `json:"class,omitempty" query:"class"`
	Reason          string `json:"reason,omitempty" query:"reason"`
	ConsumerVersion string `json:"consumer_version,omitempty" query:"consumer_version"`
	BusinessKey     string `json:"business_key,omitempty" query:"business_key"`
	// OrderedWith is a case's id, and keeps to the open cases that have its ordering key.
	OrderedWith string `json:"ordered_with,omitempty" query:"ordered_with"`

	// Since and Until bound when a case was opened. Until is not included.
	Since time.Time `json:"since,omitzero" query:"since"`
	Until time.Time `json:"until,omitzero" query:"until"`
	// Search is text to find in the error, reason, type, ids or business key, in any ASCII case.
	Search string `json:"search,omitempty" query:"search"`
	// Where is a jq test on the body. Only operators can use it, since it reveals bodies.
	Where string `json:"where,omitempty" query:"where"`

	// Within is set by the server, to the reach of the caller's token.
	Within SourceSet `json:"-"`
}

// Page asks for one part of a long list.
type Page struct {
	// After is the Next of the page before.
	After string `json:"after,omitempty" query:"after"`
	// Limit is at most MaxPage. The default is 100.
	Limit int `json:"limit,omitempty" query:"limit"`
}

// MaxPage is the most items that one page holds.
const MaxPage = 5000

// List is one page of a list.
type List[T any] struct {
	Items []T `json:"items"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
}
