package activities

import (
	"context"
	"fmt"
	"math"
	"time"

	"golang.org/x/time/rate"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/pause"
	"github.com/lazaret-dlq/lazaret/internal/store"
	"github.com/lazaret-dlq/lazaret/internal/words"
)

const (
	// headroom keeps releases just under the rate, so that few cases have to wait at their claim.
	headroom = 0.97
	// canaryGrace is how long a failed canary's other cases have to end, so that all are free together.
	canaryGrace = 3 * time.Second
	// idle is the longest that a wave goes without looking at its plan.
	idle = 250 * time.Millisecond
)

// WaveOrder names one wave of a plan.
type WaveOrder struct {
	PlanID string `json:"plan_id"`
	Number int    `json:"number"`
}

// WaveResult is how a wave ended.
type WaveResult struct {
	Trail
	// Passed means that the plan may widen. Otherwise it was paused, or has ended.
	Passed bool `json:"passed"`
}

// RunWave releases a plan's cases at its pace, and counts their outcomes from their rows. It ends
// the plan when no case is left, or when its stop condition is met. It keeps nothing per case.
func (a *Activities) RunWave(ctx context.Context, in WaveOrder) (out WaveResult, _ error) {
	defer heartbeat(ctx)()
	w := &wave{Activities: a}
	for {
		change := a.Store.Watch(store.Plans)
		plan, err := a.Store.Plan(ctx, in.PlanID)
		if err != nil || plan.State != lazaret.PlanRunning {
			return out, err
		}
		if w.number == 0 {
			// Whatever the order says, no wave is entered before the one ahead of it has passed.
			w.number = max(1, min(in.Number, plan.Progress.Wave))
		}
		failing, reason, err := w.stopCondition(ctx, plan)
		switch {
		case err != nil:
			return out, err
		case reason != "":
			return out, a.stop(ctx, plan.ID, reason)
		case !failing && plan.Progress.Waiting+plan.Progress.InFlight == 0:
			return out, a.Store.EndPlan(ctx, plan.ID, lazaret.PlanDone, "")
		case !failing && w.passed(plan) && w.number < in.Number:
			w.number++
			continue
		case !failing && w.passed(plan):
			out.Passed = true
			out.add(lazaret.Fact{Step: lazaret.StepWave, Plan: plan.ID}, "%s passed, with %d sent in all: %s", w.name(), plan.Progress.Sent, plan.Progress.Outcomes)
			return out, nil
		}
		delay := 5 * time.Millisecond // Many commits share one look.
		if !failing {
			wait, err := w.release(ctx, plan)
			if err != nil {
				return out, err
			}
			if wait > 0 {
				change, delay = nil, min(max(wait, delay), idle)
			}
		}
		if !pause.For(ctx, delay) {
			return out, ctx.Err()
		}
		if change != nil {
			_ = change.Wait(ctx, idle)
		}
	}
}

type wave struct {
	*Activities
	number      int
	limiter     *rate.Limiter
	failingFrom time.Time
}

func (w *wave) name() string {
	if w.number == 1 {
		return "the canary"
	}
	return fmt.Sprintf("step %d", w.number)
}

func (w *wave) isCanary(plan store.Plan) bool { return w.number == 1 && plan.Pace.Canary > 0 }

// stopCondition gives the reason to stop now. failing is set, with no reason yet, while a failed
// canary's other cases end.
func (w *wave) stopCondition(ctx context.Context, plan store.Plan) (failing bool, reason string, _ error) {
	if !plan.Stands(store.Now()) && plan.Progress.Waiting+plan.Unclaimed > 0 {
		return true, "its approval expired at " + plan.ApprovalExpires.Format(time.RFC3339), nil
	}
	if !w.isCanary(plan) {
		failures, err := w.Store.RecentFailures(ctx, plan, lazaret.FailureWindow)
		if err != nil || failures.Total() <= plan.Pace.MaxFailures {
			return false, "", err
		}
		return true, fmt.Sprintf("more than %d of the last %d cases failed: %s", plan.Pace.MaxFailures, lazaret.FailureWindow, failures), nil
	}
	failures, err := w.Store.RecentFailures(ctx, plan, math.MaxInt32)
	if err != nil {
		return false, "", err
	}
	if len(failures) == 0 {
		if w.passed(plan) && plan.Progress.Waiting > 0 && plan.Verifier != nil && plan.Progress.Outcomes[lazaret.OutcomeResolved] == 0 {
			return true, "no effect of the canary was confirmed: " + plan.Progress.Outcomes.String(), nil
		}
		return false, "", nil
	}
	if w.failingFrom.IsZero() {
		w.failingFrom = time.Now()
	}
	if plan.Progress.InFlight > 0 && time.Since(w.failingFrom) < canaryGrace {
		return true, "", nil
	}
	return true, "the canary failed: " + failures.String(), nil
}

func (w *wave) passed(plan store.Plan) bool {
	if effects, _ := plan.Pace.Wave(w.number); plan.Progress.InFlight > 0 || plan.Progress.Sent < effects {
		return false
	}
	// With no verifier, the only proof is that nothing comes back.
	return !w.isCanary(plan) || plan.Verifier != nil || time.Since(plan.LastSentAt) >= plan.QuietPeriod
}

// release lets go the cases that there is room for. It returns how long the pace holds back the next.
func (w *wave) release(ctx context.Context, plan store.Plan) (time.Duration, error) {
	effects, share := plan.Pace.Wave(w.number)
	bounds := store.Wave{
		Number: w.number, Effects: effects, Concurrency: plan.Pace.Concurrency,
		Summary: fmt.Sprintf("%s, proposed by %s and approved by %s", plan.Route, plan.Proposer, words.Names(plan.Approvers)),
	}
	if bounds.Room(plan) <= 0 {
		return 0, nil
	}
	ceiling := 0.0
	if source, err := w.Sources.Get(plan.Source); err == nil && !plan.Route.GivesUp() {
		ceiling = source.MaxRate
	}
	if wait, err := w.Store.RateWait(ctx, plan, ceiling); err != nil || wait > 0 {
		return wait, err
	}
	perSecond := plan.CurrentRate * share * headroom
	if ceiling > 0 {
		perSecond = min(perSecond, ceiling*headroom)
	}
	w.pace(plan, perSecond)
	tokens := w.limiter.Tokens()
	if tokens < 1 {
		return time.Duration((1 - tokens) / perSecond * float64(time.Second)), nil
	}
	if ready, err := w.Store.HasReady(ctx, plan.ID); err != nil || !ready {
		return 0, err
	}
	released, err := w.Store.Release(ctx, plan.ID, bounds, int(tokens))
	w.limiter.ReserveN(time.Now(), released)
	return 0, err
}

func (w *wave) pace(plan store.Plan, perSecond float64) {
	burst := 2 + int(perSecond/10)
	if w.isCanary(plan) {
		burst = max(burst, plan.Pace.Canary)
	}
	if w.limiter == nil {
		w.limiter = rate.NewLimiter(rate.Limit(perSecond), burst)
	}
	w.limiter.SetLimit(rate.Limit(perSecond))
	w.limiter.SetBurst(burst)
}

// Finished is the result of FinishPlan, and of the plan's workflow.
type Finished struct {
	Trail
	State    lazaret.PlanState `json:"state"`
	Outcomes lazaret.Tally     `json:"outcomes"`
}

// FinishPlan frees the cases that an ended plan never reached, and records how it ended.
func (a *Activities) FinishPlan(ctx context.Context, planID string) (out Finished, _ error) {
	if err := a.Store.FreeEnded(ctx); err != nil {
		return out, err
	}
	plan, err := a.Store.Plan(ctx, planID)
	out.State, out.Outcomes = plan.State, plan.Progress.Outcomes
	summary := fmt.Sprintf("plan %s is %s", planID, plan.State)
	if plan.StopReason != "" {
		summary += ", as " + plan.StopReason
	}
	summary += "; in all, " + out.Outcomes.String()
	if plan.Progress.InFlight > 0 {
		summary += fmt.Sprintf(", and %d still being verified", plan.Progress.InFlight)
	}
	out.add(lazaret.Fact{At: plan.EndedAt, Step: lazaret.StepPlanEnded, Plan: planID}, "%s", summary)
	return out, err
}
