package activities

import (
	"context"
	"errors"
	"strconv"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/sources"
	"github.com/lazaret-dlq/lazaret/internal/store"
)

// errHookAway stands in for the hook's own error, whose text must stay out of workflow history.
var errHookAway = errors.New("the closed hook failed")

// mayHaveClosedHook gives a source that is yet to be discovered the benefit of the doubt.
func (a *Activities) mayHaveClosedHook(name string) bool {
	source, err := a.Sources.Get(name)
	return errors.Is(err, lazaret.ErrUnavailable) || err == nil && source.Hooks.Closed != nil
}

// TellClosed tells the source's closed hook how a case ended. It fails, and so runs again, until
// the hook accepts or refuses for good. The case stays closed either way.
func (a *Activities) TellClosed(ctx context.Context, ref Ref) (out Trail, _ error) {
	defer heartbeat(ctx)()
	closing, err := a.Store.Closing(ctx, ref.CaseID, ref.Generation)
	if err != nil || closing == nil {
		return out, err
	}
	w, err := a.Store.Work(ctx, ref.CaseID, closing.PlanID)
	if err != nil {
		return out, err
	}
	e, err := a.errandOf(ctx, w)
	if errors.Is(e.problem, store.ErrErased) {
		// Whoever waits for the case still hears of its end, without the message.
		if e.source, _ = a.Sources.Get(w.Case.Source); e.source != nil {
			e.call, _ = e.source.Call(ctx, sources.Subject{Case: w.Case.Case, Terms: lazaret.Terms{Route: w.Plan.Route}, PlanID: w.Plan.ID, Attempt: w.Attempt()})
			e.call.BusinessKey = w.Case.BusinessKey
		}
	}
	if err != nil || e.source == nil || e.source.Hooks.Closed == nil {
		return out, err
	}
	e.call.IdempotencyKey = ref.CaseID + ".closed." + strconv.Itoa(ref.Generation)
	e.call.Closed = &lazaret.Closure{State: closing.State, Basis: closing.Basis}
	fact := lazaret.Fact{Step: lazaret.StepTold, Plan: closing.PlanID}
	switch failure := e.source.TellClosed(ctx, e.call); {
	case failure == nil:
		out.add(fact, "the closed hook was told")
	case errors.Is(failure, lazaret.ErrPermanent):
		fact.Ref, err = a.Store.KeepText(ctx, ref.CaseID, failure.Error())
		out.add(fact, "the closed hook refused for good")
	default:
		a.Log.WarnContext(ctx, "the closed hook failed, and will be called again", "case", ref.CaseID, "source", w.Case.Source)
		err = errHookAway
	}
	return out, err
}
