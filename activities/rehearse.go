package activities

import (
	"context"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/store"
)

// Rehearsal is the result of Rehearse.
type Rehearsal struct {
	Trail
	Ending
}

// Rehearse tries a case's message against the consumer, unless its plan already has.
func (a *Activities) Rehearse(ctx context.Context, ref Ref) (out Rehearsal, _ error) {
	defer heartbeat(ctx)()
	part, err := a.rehearse(ctx, ref.CaseID, ref.PlanID)
	fact := lazaret.Fact{Step: lazaret.StepRehearsed, Plan: ref.PlanID, Ref: part.Ref}
	if part.Rehearsed {
		out.add(fact, "the message passed its rehearsal")
		return out, err
	}
	if out.Outcome = part.Outcome(); out.Outcome == lazaret.OutcomeRehearsalFailed {
		fact.At = part.EndedAt
		out.add(fact, "the message failed its rehearsal")
	}
	return out, err
}

func (a *Activities) rehearse(ctx context.Context, caseID, planID string) (store.PlanCase, error) {
	w, err := a.Store.Work(ctx, caseID, planID)
	if err != nil || w.Part.Rehearsed || w.Part.Ended() {
		return w.Part, err
	}
	e, err := a.errandOf(ctx, w)
	if err != nil || e.source == nil || !e.source.Rehearses(w.Plan.Route) {
		return w.Part, err
	}
	if e.problem != nil {
		return a.Store.Rehearsed(ctx, planID, caseID, false, e.problem.Error())
	}
	passed, answer := e.source.Rehearse(ctx, e.call)
	if ctx.Err() != nil {
		return w.Part, ctx.Err()
	}
	return a.Store.Rehearsed(ctx, planID, caseID, passed, answer)
}

// RehearsePlan rehearses a plan's cases while it waits for approval, so that approvers see how
// many pass. Once the plan runs, each case that is left rehearses for itself.
func (a *Activities) RehearsePlan(ctx context.Context, planID string) (out Trail, _ error) {
	defer heartbeat(ctx)()
	limiter := rate.NewLimiter(0, 1)
	for after := ""; ; {
		plan, err := a.Store.Plan(ctx, planID)
		if err != nil {
			return out, err
		}
		cases, err := a.Store.Unrehearsed(ctx, planID, after, min(plan.Pace.Concurrency, int(plan.CurrentRate)+1))
		if err != nil {
			return out, err
		}
		if len(cases) == 0 || plan.State != lazaret.PlanProposed {
			failed := plan.Progress.Outcomes[lazaret.OutcomeRehearsalFailed]
			out.add(lazaret.Fact{Step: lazaret.StepRehearsed, Plan: planID}, "%d of %d failed the rehearsal before approval, and left the plan", failed, plan.Cases)
			if failed == plan.Cases {
				err = a.stop(ctx, planID, "no case passed its rehearsal")
			}
			return out, err
		}
		limiter.SetLimit(rate.Limit(plan.CurrentRate))
		if err := a.rehearseAll(ctx, planID, cases, limiter); err != nil {
			return out, err
		}
		after = cases[len(cases)-1]
	}
}

func (a *Activities) rehearseAll(ctx context.Context, planID string, cases []string, limiter *rate.Limiter) error {
	var rehearsals errgroup.Group
	for _, caseID := range cases {
		rehearsals.Go(func() error {
			if err := limiter.Wait(ctx); err != nil {
				return err
			}
			_, err := a.rehearse(ctx, caseID, planID)
			return err
		})
	}
	return rehearsals.Wait()
}
