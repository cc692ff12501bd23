package lazaret

import (
	"strconv"
	"strings"
)

// Namespace is the Temporal namespace of the embedded server, and the default on any other.
const Namespace = "lazaret"

// The first characters of case, plan and group ids.
const (
	CasePrefix  = "c-"
	PlanPrefix  = "p-"
	GroupPrefix = "g-"
)

// CaseWorkflowID returns the id of one generation of a case's workflow.
func CaseWorkflowID(caseID string, generation int) string {
	return "case/" + caseID + "/" + strconv.Itoa(generation)
}

// PlanWorkflowID returns the id of a plan's workflow.
func PlanWorkflowID(planID string) string { return "plan/" + planID }

// BareID returns the case's or plan's id within a workflow id, and any other text unchanged.
func BareID(id string) string {
	if strings.HasPrefix(id, "case/"+CasePrefix) || strings.HasPrefix(id, "plan/"+PlanPrefix) {
		return strings.Split(id, "/")[1]
	}
	return id
}

// IsPlanID reports whether the text has the form of a plan's id, or of its workflow's.
func IsPlanID(id string) bool { return strings.HasPrefix(BareID(id), PlanPrefix) }

// IsGroupID reports whether the text has the form of a group's id.
func IsGroupID(id string) bool { return strings.HasPrefix(id, GroupPrefix) }

// ReplayID names one attempt on a case. It is also the attempt's idempotency key.
func ReplayID(caseID string, attempt int) string { return caseID + "." + strconv.Itoa(attempt) }

// ParseReplayID is the inverse of ReplayID.
func ParseReplayID(id string) (caseID string, attempt int, ok bool) {
	caseID, number, _ := strings.Cut(id, ".")
	attempt, err := strconv.Atoi(number)
	return caseID, attempt, err == nil
}
