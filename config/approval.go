package config

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/lazaret-dlq/lazaret"
)

// Approval is a source's approval policy, with exceptions by route.
type Approval struct {
	Policy `yaml:",inline"`
	// Routes override the fields that they set.
	Routes map[lazaret.Route]Policy `yaml:"routes"`
}

// Policy says whose approval a plan needs.
type Policy struct {
	// Approvers is how many different people must approve. The default is 1.
	Approvers int `yaml:"approvers"`
	// Team, if set, is the one that every approver must be in.
	Team string `yaml:"team"`
	// ExpiresAfter is how long an approval stands. The default is 24 hours.
	ExpiresAfter lazaret.Duration `yaml:"expires_after"`
	// SelfApprove lets the proposer count as an approver, for a team of one. The default is false.
	SelfApprove *bool `yaml:"self_approve"`
	// Independent refuses an approver or a reviewer if one person made, or holds, both their token and
	// that of anyone else in the plan. By default the audit trail only says so.
	Independent *bool `yaml:"independent"`
	// Emergency lets an admin approve alone, pending review. The default is true.
	Emergency *bool `yaml:"emergency"`
	// EmergencyMaxCases is the largest plan that can be approved that way. The default is 1,000.
	EmergencyMaxCases int `yaml:"emergency_max_cases"`
}

// For returns the route's policy with every field set.
func (a Approval) For(route lazaret.Route) Policy {
	own := a.Routes[route]
	return Policy{
		Approvers:         cmp.Or(own.Approvers, a.Approvers, 1),
		Team:              cmp.Or(own.Team, a.Team),
		ExpiresAfter:      cmp.Or(own.ExpiresAfter, a.ExpiresAfter, lazaret.Duration(24*time.Hour)),
		SelfApprove:       cmp.Or(own.SelfApprove, a.SelfApprove, new(false)),
		Independent:       cmp.Or(own.Independent, a.Independent, new(false)),
		Emergency:         cmp.Or(own.Emergency, a.Emergency, new(true)),
		EmergencyMaxCases: cmp.Or(own.EmergencyMaxCases, a.EmergencyMaxCases, 1000),
	}
}

func (a Approval) validate() error {
	for route := range a.Routes {
		if !route.Valid() {
			return fmt.Errorf("routes: %q is not one of %v", route, lazaret.Routes())
		}
	}
	for _, route := range lazaret.Routes() {
		if policy := a.For(route); policy.Approvers < 1 || policy.EmergencyMaxCases < 1 {
			return errors.New("approvers and emergency_max_cases must be at least 1")
		}
	}
	return nil
}

// StandingPlan recovers a known kind of case without waking anyone. Its place in the settings is
// its approval, and the audit trail names it and its owner.
type StandingPlan struct {
	Name string `yaml:"name"`
	// Owner is the person who answers for the rule.
	Owner   string        `yaml:"owner"`
	When    Match         `yaml:"when"`
	Route   lazaret.Route `yaml:"route"`
	Because string        `yaml:"because"`
	Changed string        `yaml:"changed"`
	Expect  string        `yaml:"expect"`
	// AtMost is how often standing plans take one case. The default is 2.
	AtMost int `yaml:"at_most"`
	// After is how long the rule waits after a failure, and after one of its plans has stopped.
	// The default is 1 minute.
	After lazaret.Duration `yaml:"after"`
	// Rate defaults to that of any plan.
	Rate float64 `yaml:"rate"`
}

// Match is the kind of case that a standing plan takes. Every field that is set must match.
type Match struct {
	Class  lazaret.Class `yaml:"class"`
	Reason string        `yaml:"reason"`
	Type   string        `yaml:"type"`
	Group  string        `yaml:"group"`
}

// Filter returns the filter that selects what matches.
func (m Match) Filter() lazaret.Filter {
	return lazaret.Filter{Class: m.Class, Reason: m.Reason, Type: m.Type, Group: m.Group}
}

// Limit returns AtMost or its default.
func (p StandingPlan) Limit() int { return cmp.Or(p.AtMost, 2) }

// Delay returns After or its default.
func (p StandingPlan) Delay() time.Duration { return cmp.Or(p.After.Std(), time.Minute) }

func (p StandingPlan) validate(source Source) error {
	switch {
	case p.Owner == "":
		return errors.New("owner is required: the audit trail names who answers for the rule")
	case p.When == Match{}:
		return errors.New("when must set at least one of class, reason, type and group")
	case p.When.Class != "" && !p.When.Class.Valid():
		return fmt.Errorf("when.class %q is not one of %v", p.When.Class, lazaret.Classes())
	case !p.Route.Valid() || p.Route.GivesUp() || p.Route.Rewrites() || p.Route == lazaret.Manual:
		return fmt.Errorf("route %q must be replay, reconcile, compensate, repair or rebuild", p.Route)
	case source.VerifierFor(p.Route) == nil:
		return fmt.Errorf("nobody watches a standing plan, so it needs a verifier that answers for %s", p.Route)
	case source.Hooks.For(p.Route) == nil && (p.Route != lazaret.Replay || source.BrokerKind() == ""):
		return fmt.Errorf("the source has no hooks.%s", p.Route)
	case p.Because == "" || p.Changed == "" || p.Expect == "":
		return errors.New("because, changed and expect are required")
	case p.AtMost < 0 || p.Rate < 0:
		return errors.New("at_most and rate cannot be negative")
	}
	return validateName(p.Name)
}
