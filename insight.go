package lazaret

import "time"

// Criticality is how much a source's dead letters matter.
type Criticality string

// The criticalities. A critical source alerts on its first message.
const (
	Low      Criticality = "low"
	Normal   Criticality = "normal"
	Critical Criticality = "critical"
)

// Owners are the teams that answer for parts of a source, where those differ from its owner.
type Owners struct {
	// Platform hears of the broker and of intake.
	Platform string `json:"platform,omitempty" yaml:"platform"`
	// Consumer hears of new and repeated failures.
	Consumer string `json:"consumer,omitempty" yaml:"consumer"`
	// Producer hears of a new group whose messages cannot be read as they are.
	Producer string `json:"producer,omitempty" yaml:"producer"`
	// Workflow hears of approvals and recoveries.
	Workflow string `json:"workflow,omitempty" yaml:"workflow"`
}

// Field is something that cases can be counted by.
type Field string

// Fields lists those, the default first.
func Fields() []Field {
	return []Field{"group", "source", "state", "class", "type", "contract", "reason", "exception", "consumer", "version"}
}

// Group is the cases that share a cause, or a value of another Field. Its class, type, reason and
// error are those of its sample, the latest of them.
type Group struct {
	ID     string `json:"id"`
	Source string `json:"source"`
	Cases  int    `json:"cases"`
	Open   int    `json:"open"`
	Sample string `json:"sample"`
	Class  Class  `json:"class"`
	Type   string `json:"type,omitempty"`
	Reason string `json:"reason,omitempty"`
	Error  string `json:"error,omitempty"`
	// BeganWith is the consumer version of the first case.
	BeganWith string `json:"began_with,omitempty"`
	// Regression marks a cause that has come back after its cases were resolved.
	Regression bool      `json:"regression,omitempty"`
	FirstSeen  time.Time `json:"first_seen"`
	LastSeen   time.Time `json:"last_seen"`
}

// GroupDetail is a cause with its history.
type GroupDetail struct {
	Group
	ClassWhy       string `json:"class_why"`
	SuggestedRoute Route  `json:"suggested_route,omitempty"`
	Resolved       int    `json:"resolved"`
	Discarded      int    `json:"discarded"`
	// Objects counts the different business keys, and the cases that have none.
	Objects int `json:"business_objects"`
	// Arrivals counts them in steps of Step, from FirstSeen until now.
	Arrivals []int          `json:"arrivals"`
	Step     Duration       `json:"step"`
	Versions []VersionCount `json:"versions,omitempty"`
	Notes    []Note         `json:"notes,omitempty"`
	Ownership
}

// Ownership is who answers for a source, and what it means to the business.
type Ownership struct {
	Owner       string      `json:"owner,omitempty"`
	Owners      Owners      `json:"owners,omitzero"`
	Capability  string      `json:"capability,omitempty"`
	Criticality Criticality `json:"criticality,omitempty"`
	Runbook     string      `json:"runbook,omitempty"`
}

// VersionCount is a group's arrivals from one consumer version.
type VersionCount struct {
	Version   string    `json:"version"`
	Arrivals  int       `json:"arrivals"`
	FirstSeen time.Time `json:"first_seen"`
}

// Impact is what is stuck for one capability. A source that names none is its own.
type Impact struct {
	Capability string   `json:"capability"`
	Sources    []string `json:"sources"`
	Owners     []string `json:"owners,omitempty"`
	Cases      int      `json:"cases"`
	// Objects counts the different business keys, and the cases that have none.
	Objects int `json:"business_objects"`
	// The oldest open case, and its business key.
	OldestCase   string    `json:"oldest_case"`
	OldestObject string    `json:"oldest_object,omitempty"`
	OldestSince  time.Time `json:"oldest_since"`
	// Objective is the oldest case's source's respond_within, if it has one.
	Objective Duration `json:"objective,omitempty"`
	// Overdue is set when any case is older than its source's objective.
	Overdue bool `json:"overdue"`
}

// Status is what broke, what it costs, and what is being done.
type Status struct {
	// Held says why a restored node does no work yet, and what it cannot know.
	Held   string   `json:"held,omitempty"`
	Impact []Impact `json:"impact"`
	Alerts []Alert  `json:"alerts"`
	// Groups holds the largest that have open cases, and OpenGroups counts them all.
	Groups     []Group `json:"groups"`
	OpenGroups int     `json:"open_groups"`
	// Plans are those that are live or need review.
	Plans   []Plan         `json:"plans"`
	Sources []SourceStatus `json:"sources"`
	// StartBacklog counts the cases whose workflow has yet to start.
	StartBacklog int `json:"start_backlog"`
	// DeliveryProblems says which receivers of alerts cannot be reached.
	DeliveryProblems []string `json:"delivery_problems,omitempty"`
}

// Account is an incident from its cause to its outcome.
type Account struct {
	// Subject is the group, plan or case that was asked about.
	Subject string        `json:"subject"`
	Groups  []GroupDetail `json:"groups"`
	// Plans holds the latest, oldest first, and EarlierPlans counts those left out.
	Plans        []Plan       `json:"plans"`
	EarlierPlans int          `json:"earlier_plans,omitempty"`
	Timeline     []AuditEntry `json:"timeline"`
}

// AuditQuery searches what people proposed and decided. Every field that is set must match.
type AuditQuery struct {
	Person string    `query:"person"`
	Route  Route     `query:"route"`
	Source string    `query:"source"`
	Since  time.Time `query:"since"`
	Until  time.Time `query:"until"`
}

// SourceStatus is a source's health.
type SourceStatus struct {
	Name string `json:"name"`
	// Broker is empty where services push.
	Broker      string    `json:"broker,omitempty"`
	Owner       string    `json:"owner,omitempty"`
	LastContact time.Time `json:"last_contact,omitzero"`
	// Problem is why the source cannot be drained just now.
	Problem string `json:"problem,omitempty"`
	// Pattern is set where the source only discovers others, and Watched where it only counts.
	Pattern bool `json:"pattern,omitempty"`
	Watched bool `json:"watched,omitempty"`
	// Waiting is how many dead letters were on the broker at the last count.
	Waiting *int64 `json:"waiting,omitempty"`
}
