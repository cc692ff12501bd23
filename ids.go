package lazaret

import (
	"strconv"
	"strings"
)

// Namespace is the Temporal namespace of the embedded server, and the default on any other.
const Namespace = "lazaret"

// The first characters of case and plan ids.
const (
	CasePrefix = "c-"
	PlanPrefix = "p-"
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
