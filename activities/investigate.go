package activities

import (
	"context"
	"errors"
	"strconv"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/sources"
	"github.com/lazaret-dlq/lazaret/internal/store"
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
	// State is Investigating, or Reprocessing while an effect awaits its verdict or attestation.
	State lazaret.State `json:"state"`
	// Returns counts the replays that have come back.
	Returns int `json:"returns,omitempty"`
	// AskHook is set where the failure is a new one, and the source has an investigate hook.
	AskHook bool `json:"ask_hook,omitempty"`
}

// Investigate classifies a case by its latest failure and its latest verdict.
func (a *Activities) Investigate(ctx context.Context, in Inquiry) (Finding, error) {
	c, err := a.Store.Case(ctx, in.CaseID)
	if err != nil {
		return Finding{}, err
	}
	// A workflow task that was lost can run again after its case has closed and been erased.
	letter, err := a.Store.LatestFailureWithoutBody(ctx, in.CaseID)
	if err != nil && !errors.Is(err, store.ErrErased) {
		return Finding{}, err
	}
	// A source that has left the settings has no rules; one yet to be discovered is waited for.
	source, err := a.Sources.Get(c.Source)
	if errors.Is(err, lazaret.ErrUnavailable) {
		return Finding{}, err
	}
	found := store.Finding{CaseID: c.ID, Generation: in.Generation, Returns: c.Returns}
	switch c.Verdict {
	case lazaret.Superseded:
		found.Class, found.Why, found.By = lazaret.ClassObsolete, "the verifier says that a newer fact has replaced the message", lazaret.ByVerdict
	case lazaret.Inconsistent:
		found.Class, found.Why, found.By = lazaret.ClassBusinessState, "the verifier says that the work is done twice or half done", lazaret.ByVerdict
	default:
		found.Class, found.Why, found.By = source.Classify(letter)
	}
	if c, err = a.Store.Investigated(ctx, found); err != nil {
		return Finding{}, err
	}
	finding := Finding{Class: c.Class, State: lazaret.Investigating, Returns: found.Returns}
	if c.Phase == lazaret.Reprocessing {
		finding.State = c.Phase
	}
	fact, returned := lazaret.Fact{Step: lazaret.StepInvestigated}, finding.Returns > in.Known.Returns
	switch {
	case returned:
		finding.add(fact, "the replay was dead-lettered again; classed %s: %s", c.Class, c.ClassWhy)
	case c.Class != in.Known.Class:
		finding.add(fact, "classed %s: %s", c.Class, c.ClassWhy)
	}
	if returned || in.Known.Class == "" {
		finding.AskHook = source != nil && source.Hooks.Investigate != nil
		a.logCase(ctx, "investigating", c, "class", c.Class, "group", c.Group)
	}
	return finding, nil
}

// AskInvestigator calls the source's investigate hook. Its failure is a finding too, and holds nothing up.
func (a *Activities) AskInvestigator(ctx context.Context, ref Ref) (out Finding, _ error) {
	defer heartbeat(ctx)()
	c, err := a.Store.Case(ctx, ref.CaseID)
	if err != nil {
		return out, err
	}
	if out.Class = c.Class; c.FindingsRef != "" {
		out.add(lazaret.Fact{Step: lazaret.StepInvestigated, Ref: c.FindingsRef}, "the investigate hook had already been asked")
	}
	if c.FindingsRef != "" || c.State.Closed() {
		return out, nil
	}
	letter, err := a.Store.LatestFailure(ctx, ref.CaseID)
	if errors.Is(err, store.ErrErased) {
		return Finding{Class: c.Class}, nil
	}
	source, gone := a.Sources.Get(c.Source)
	if err != nil || gone != nil || source.Hooks.Investigate == nil {
		return out, err
	}
	call, _ := source.Call(ctx, sources.Subject{Case: c.Case, Letter: letter}) // Only a rewrite can fail.
	call.IdempotencyKey = c.ID + ".investigation." + strconv.Itoa(c.Returns)
	class, findings, failure := source.Investigate(ctx, call)
	summary := "the investigate hook added its findings"
	if ctx.Err() != nil {
		return out, ctx.Err()
	} else if failure != nil {
		class, findings, summary = "", failure.Error(), "the investigate hook failed"
	}
	c, err = a.Store.Investigated(ctx, store.Finding{
		CaseID: c.ID, Generation: ref.Generation, Returns: c.Returns, Class: class, Why: "the investigate hook says so", By: lazaret.ByHook, Text: findings,
	})
	if c.Class != out.Class {
		summary += ", and classed the case " + string(c.Class)
	}
	out.Class = c.Class
	out.add(lazaret.Fact{Step: lazaret.StepInvestigated, Ref: c.FindingsRef}, "%s", summary)
	return out, err
}
