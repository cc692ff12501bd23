package ops

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/internal/pause"
	"github.com/lazaret-dlq/lazaret/internal/sources"
	"github.com/lazaret-dlq/lazaret/internal/store"
)

// maxStandingCases bounds a plan that nobody looks at. The rest go in the next.
const maxStandingCases = 10_000

// RunStandingPlan proposes and approves plans for the cases that a rule matches, until ctx ends.
// A rule has one live plan at a time, and each is an ordinary one, with a canary.
func (o *Ops) RunStandingPlan(ctx context.Context, source *sources.Source, rule config.StandingPlan) {
	interval := min(max(rule.Delay()/4, 200*time.Millisecond), 15*time.Second)
	for pause.For(ctx, interval) {
		if err := o.applyRule(ctx, source, rule); err != nil && !errors.Is(err, errNoMatch) && ctx.Err() == nil {
			o.Log.Warn("a standing plan could not run", "source", source.Name, "rule", rule.Name, "cause", err)
			pause.For(ctx, time.Minute)
		}
	}
}

func (o *Ops) applyRule(ctx context.Context, source *sources.Source, rule config.StandingPlan) error {
	// No person's name has a colon, so nobody can pass for a rule.
	name := "rule:" + rule.Name
	const longestBackoff = 6
	plan, stops, err := o.Store.LatestPlanOfRule(ctx, source.Name, rule.Name, longestBackoff)
	limits := store.LimitsOf(rule, source.MaxReplays)
	limits.MaxCases = maxStandingCases
	switch {
	case err != nil:
		return err
	case plan.State == lazaret.PlanProposed:
		// The process stopped between the proposal and the approval, and the rule may have changed since.
		_, err = o.Store.DecideOnPlan(ctx, plan.ID, store.Decider{Kind: lazaret.Reject, Person: name}, steer(name, lazaret.DecisionRequest{Kind: lazaret.Reject}))
		return err
	case plan.State.Live(), stops > 0 && time.Since(plan.EndedAt) < rule.Delay()<<(stops-1):
		return nil
	case stops > 0:
		// The fault is likely still there, so only a canary tries it, and ever less often.
		limits.MaxCases = defaultPace.Canary
	}
	selection := rule.When.Filter()
	selection.Source, selection.State = source.Name, lazaret.Investigating
	proposal := lazaret.Proposal{
		Select: selection,
		Route:  rule.Route, Sentence: lazaret.Sentence{Because: rule.Because, Changed: rule.Changed, Expect: rule.Expect},
	}
	if rule.Rate > 0 {
		proposal.Rate = &rule.Rate
	}
	d, err := o.draft(ctx, lazaret.Token{}, proposal, &limits)
	if err != nil || len(d.members) == 0 {
		return err
	}
	if plan, err = o.freeze(ctx, d, name, rule.Name); err != nil {
		return err
	}
	_, err = o.Store.DecideOnPlan(ctx, plan.ID, store.Decider{Kind: lazaret.Approve, Person: name},
		func(plan *lazaret.Plan, _ []store.Decision, now time.Time) (string, error) {
			if plan.State != lazaret.PlanProposed {
				return "", conflict("plan %s is already %s", plan.ID, plan.State)
			}
			approver := fmt.Sprintf("%s (owner %s)", name, rule.Owner)
			plan.State, plan.StartedAt, plan.Approvers = lazaret.PlanRunning, now, []string{approver}
			plan.ApprovalExpires = now.Add(source.Approval.For(rule.Route).ExpiresAfter.Std())
			return fmt.Sprintf("the standing plan %s, owned by %s, approved plan %s, digest %.12s", rule.Name, rule.Owner, plan.ID, plan.Digest), nil
		})
	return err
}
