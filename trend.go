package lazaret

import "time"

// TrendQuery asks for a Trend.
type TrendQuery struct {
	// Group, if set, keeps to one cause.
	Group string `query:"group"`
	// Span is how far back to look. The default is a day, in 60 steps.
	Span  Duration `query:"span"`
	Steps int      `query:"steps"`
}

// Trend counts the dead letters that arrived and the cases that closed, in equal steps of time.
type Trend struct {
	From    time.Time `json:"from"`
	Step    Duration  `json:"step"`
	Arrived []int     `json:"arrived"`
	Closed  []int     `json:"closed"`
}
