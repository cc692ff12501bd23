package starter

import (
	"fmt"

	"go.temporal.io/sdk/temporal"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/store"
	"github.com/lazaret-dlq/lazaret/internal/words"
)

// The names by which workflows are started.
const (
	TaskQueue    = "lazaret"
	CaseWorkflow = "Case"
	PlanWorkflow = "Plan"
)

// The search attributes, which are set once, at the start.
var (
	BySource = temporal.NewSearchAttributeKeyKeyword("LazaretSource")
	ByGroup  = temporal.NewSearchAttributeKeyKeyword("LazaretGroup")
)

// SearchAttributes lists the keyword attributes that a namespace must have.
func SearchAttributes() []string { return []string{BySource.GetName(), ByGroup.GetName()} }

// CaseInput starts one generation of a case.
type CaseInput struct {
	Audit      []lazaret.Fact `json:"audit,omitempty"`
	CaseID     string         `json:"case_id"`
	Generation int            `json:"generation"`
	// PlanID names a plan that released the case before it had a workflow. Like a signal, it only says where in the store to look.
	PlanID string `json:"plan_id,omitempty"`
	// Heard is the last decision that an earlier run recorded.
	Heard int64 `json:"heard,omitempty"`
}

// PlanInput starts a plan.
type PlanInput struct {
	Audit  []lazaret.Fact `json:"audit,omitempty"`
	PlanID string         `json:"plan_id"`
	// Rehearse is set while the plan's cases have yet to be rehearsed.
	Rehearse bool `json:"rehearse,omitempty"`
	// Continued is set, with Wave and Heard, when an earlier run hands over.
	Continued bool  `json:"continued,omitempty"`
	Wave      int   `json:"wave"`
	Heard     int64 `json:"heard,omitempty"`
}

func caseInput(c store.Case, planID string) CaseInput {
	opening := lazaret.Fact{At: c.FirstSeen, Step: lazaret.StepQuarantined, Summary: "dead letter stored from source " + c.Source}
	switch {
	case c.Generation > 1:
		opening = lazaret.Fact{At: store.Now(), Step: lazaret.StepReopened, Summary: fmt.Sprintf("generation %d started from the store", c.Generation)}
	case c.PossibleDuplicateOf != "":
		opening.Summary += "; it may be a duplicate of " + c.PossibleDuplicateOf
	case c.LinkedTo != "":
		opening.Summary += "; it is linked to " + c.LinkedTo
	}
	return CaseInput{Audit: []lazaret.Fact{opening}, CaseID: c.ID, Generation: c.Generation, PlanID: planID}
}

func planInput(p store.Plan, rehearse bool) PlanInput {
	summary := fmt.Sprintf("%s proposed to %s %s", p.Proposer, p.Route, words.Count(p.Cases, "case"))
	if len(p.Erases) > 0 {
		summary += " and to erase " + words.Count(len(p.Erases), "case")
	}
	if len(p.Destinations) > 0 {
		summary += " (to " + words.Endpoints(p.Destinations) + ")"
	}
	if p.Verifier == nil && !p.Route.GivesUp() {
		summary += ", with no verifier"
	}
	proposed := lazaret.Fact{
		At: p.ProposedAt, Step: lazaret.StepProposed, Person: p.Proposer, Plan: p.ID, Ref: p.EvidenceRef,
		Summary: fmt.Sprintf("%s; %s; digest %.12s", summary, p.Sentence, p.Digest),
	}
	return PlanInput{Audit: []lazaret.Fact{proposed}, PlanID: p.ID, Rehearse: rehearse, Wave: max(1, p.Progress.Wave)}
}
