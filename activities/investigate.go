package activities

import (
	"context"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/store"
	"github.com/lazaret-dlq/lazaret/internal/triage"
)

// Inquiry asks for an investigation.
type Inquiry struct {
	Ref
	// Known is the workflow's last finding. An investigation that finds the same adds no fact.
	Known Finding
}

// Finding is the result of an investigation.
type Finding struct {
	Trail
	Class lazaret.Class `json:"class"`
	// State is Investigating, or Reprocessing while an effect awaits its attestation.
	State lazaret.State `json:"state"`
	// Returns counts the replays that have come back.
	Returns int `json:"returns,omitempty"`
}

// Investigate classifies a case by its latest failure and its latest verdict.
func (a *Activities) Investigate(ctx context.Context, in Inquiry) (Finding, error) {
	c, err := a.Store.Case(ctx, in.CaseID)
	if err != nil {
		return Finding{}, err
	}
	letter, err := a.Store.LatestFailure(ctx, in.CaseID)
	if err != nil {
		return Finding{}, err
	}
	class, why := triage.Classify(letter.Failure)
	switch c.Verdict {
	case lazaret.Superseded:
		class, why = lazaret.ClassObsolete, "the verifier says that a newer fact has replaced the message"
	case lazaret.Inconsistent:
		class, why = lazaret.ClassBusinessState, "the verifier says that the work is done twice or half done"
	}
	finding := Finding{Class: class, State: lazaret.Investigating, Returns: c.Returns}
	if c, err = a.Store.Investigated(ctx, store.Finding{CaseID: c.ID, Generation: in.Generation, Returns: c.Returns, Class: class, Why: why}); err != nil {
		return Finding{}, err
	}
	if c.Phase == lazaret.Reprocessing {
		finding.State = c.Phase
	}
	fact := lazaret.Fact{Step: lazaret.StepInvestigated}
	switch {
	case finding.Returns > in.Known.Returns:
		finding.add(fact, "the replay was dead-lettered again; classed %s: %s", class, why)
	case class != in.Known.Class:
		finding.add(fact, "classed %s: %s", class, why)
	}
	return finding, nil
}
