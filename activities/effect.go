package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/hooks"
	"github.com/lazaret-dlq/lazaret/internal/pause"
	"github.com/lazaret-dlq/lazaret/internal/sources"
	"github.com/lazaret-dlq/lazaret/internal/store"
	"github.com/lazaret-dlq/lazaret/internal/telemetry"
)

const (
	// verdictLife is how long a verdict allows an effect. After that, the verifier is asked again.
	verdictLife = time.Second
	// longestQueue is how long an effect waits for its rate before the workflow turns to a timer.
	longestQueue = 3 * time.Second
)

// EffectName returns the name under which history shows Act for a route: "Replay", "Reconcile"…
func EffectName(route lazaret.Route) string {
	return strings.ToUpper(string(route[:1])) + string(route[1:])
}

// Act asks for one try of a plan's effect, on the strength of a verdict.
type Act struct {
	Ref
	Try         int             `json:"try"`
	Verdict     lazaret.Verdict `json:"verdict"`
	EvidenceRef string          `json:"evidence_ref,omitempty"`
	VerdictAt   time.Time       `json:"verdict_at"`
}

// Acted is the result of an Act.
type Acted struct {
	Trail
	Ending
	// Result is empty where no try was made. The workflow then waits for Wait, and looks again.
	Result store.Result     `json:"result,omitempty"`
	Wait   lazaret.Duration `json:"wait,omitempty"`
}

// Act makes one try of an effect: it claims the try in the journal, acts, and records the result.
func (a *Activities) Act(ctx context.Context, in Act) (Acted, error) {
	defer heartbeat(ctx)()
	began := time.Now()
	in.Try = max(in.Try, 1)
	a.verdicts.vouch(&in)
	var e errand
	for {
		w, err := a.Store.Work(ctx, in.CaseID, in.PlanID)
		if err != nil {
			return Acted{}, err
		}
		if len(w.Effects) >= in.Try {
			return acted(w, w.Effects[in.Try-1]), nil
		}
		if e.source == nil {
			if e, err = a.errandOf(ctx, w); err != nil {
				return Acted{}, err
			}
		}
		if ending, err := a.permit(ctx, w, in.Ref, e); err != nil || ending.Over() {
			return Acted{Ending: ending}, err
		}
		out, wait, err := a.try(ctx, &in, w, e)
		if err != nil {
			return Acted{}, err
		}
		if out != nil {
			return *out, nil
		}
		// Those that wait for one place do not all wake at once.
		wait += rand.N(10 * time.Millisecond)
		if time.Since(began)+wait > longestQueue {
			return Acted{Wait: lazaret.Duration(wait)}, nil
		}
		if !pause.For(ctx, min(wait, 250*time.Millisecond)) {
			return Acted{}, ctx.Err()
		}
	}
}

// try returns a result, or how long to wait before the work is read again.
func (a *Activities) try(ctx context.Context, in *Act, w store.Work, e errand) (*Acted, time.Duration, error) {
	lookAgain := &Acted{Wait: lazaret.Duration(100 * time.Millisecond)}
	to, err := e.source.Resolve(w.Plan.Route, w.Plan.To, e.origin)
	if err != nil || e.problem != nil {
		return lookAgain, 0, nil // The next look reports it, without its text in history.
	}
	if e.source.Rehearses(w.Plan.Route) && !w.Part.Rehearsed && len(w.Effects) == 0 {
		return &Acted{Ending: Ending{Outcome: lazaret.OutcomeNotRun}}, 0, nil
	}
	if out := tooSoon(*in, w, e.source.Patience(w.Plan.Route).Std(), to.LongestCall()); out != nil {
		return out, 0, nil
	}
	message := sources.Published(e.call)
	var window time.Duration
	if message != nil && message.ID != "" {
		window = e.source.Traits(ctx, to).DuplicateWindow
	}
	if out, err := a.duplicateWindow(ctx, w, e, window); err != nil || out != nil {
		return out, 0, err
	}
	if unasked := in.Verdict == lazaret.NoVerifier; unasked != (w.Plan.Verifier == nil) {
		return lookAgain, 0, nil
	} else if !unasked && time.Since(in.VerdictAt) > verdictLife {
		if wait, err := a.Store.RateWait(ctx, w.Plan, e.source.MaxRate); err != nil || wait > 0 {
			return nil, wait, err
		}
		if answer, err := e.ask(ctx); err != nil || answer.Verdict != in.Verdict {
			return lookAgain, 0, err
		}
		in.VerdictAt = store.Now()
	}
	if !a.gate.enter() {
		return &Acted{Wait: lazaret.Duration(time.Second)}, 0, nil
	}
	defer a.gate.leave()
	grant, err := a.Store.Claim(ctx, store.Claim{
		CaseID: in.CaseID, PlanID: in.PlanID, Generation: in.Generation, Try: in.Try,
		Before: store.Observation{Verdict: in.Verdict, Ref: in.EvidenceRef}, BeforeAt: in.VerdictAt,
		SourceRate: e.source.MaxRate, Destination: to.Name, Address: to.Place.Address, Message: message, DuplicateWindow: window,
	})
	if err != nil || grant.Effect == nil {
		return nil, grant.Wait, err
	}

	// A claim is seen through even if the worker is stopping: one with no result costs a long wait.
	out, err := a.send(context.WithoutCancel(ctx), w, e, to, *grant.Effect)
	return &out, 0, err
}

func (a *Activities) send(ctx context.Context, w store.Work, e errand, to sources.Destination, effect store.Effect) (Acted, error) {
	traced, endSpan := telemetry.StartEffect(ctx, e.call, to.Name)
	answer, err := e.source.Send(traced, to, e.call, e.origin, sources.Stamp{Approvers: w.Plan.Approvers, Class: w.Case.Class, At: effect.ClaimedAt})
	if effect.Result = resultOf(err); err != nil {
		answer = err.Error()
	}
	endSpan(string(effect.Result), err != nil)
	a.Metrics.Acted(w.Case.Source, w.Plan.Route, string(effect.Result))
	a.logCase(ctx, "effect", w.Case, "plan", w.Plan.ID, "route", w.Plan.Route, "try", effect.Try, "result", effect.Result)
	effect.ResultRef, err = a.Store.Record(ctx, w.Case.ID, w.Plan.ID, effect.Try, effect.Result, answer)
	return acted(w, effect), err
}

// duplicateWindow waits out the time in which the broker would accept a replay and drop it.
func (a *Activities) duplicateWindow(ctx context.Context, w store.Work, e errand, window time.Duration) (*Acted, error) {
	if window == 0 {
		return nil, nil
	}
	seen, err := a.Store.LastPublished(ctx, sources.Published(e.call).ID)
	if err != nil {
		return nil, err
	}
	if original := cmp.Or(e.origin.EnqueuedAt, w.Case.FirstSeen); e.call.Published == nil && original.After(seen) {
		seen = original
	}
	const clockSkew = 2 * time.Second
	until := seen.Add(window + clockSkew)
	if !until.After(time.Now()) {
		return nil, nil
	}
	out := &Acted{Wait: lazaret.Duration(time.Until(until))}
	out.add(lazaret.Fact{Step: lazaret.StepEffect, Plan: w.Plan.ID}, "waiting until %s: until then, duplicate detection would drop the message", until.Format(time.RFC3339))
	return out, nil
}

func resultOf(err error) store.Result {
	switch {
	case err == nil:
		return store.Sent
	case errors.Is(err, lazaret.ErrUncertain):
		return store.Uncertain
	case errors.Is(err, lazaret.ErrPermanent):
		return store.Refused
	case errors.Is(err, hooks.ErrErrored):
		return store.Errored
	}
	return store.Failed
}

func acted(w store.Work, effect store.Effect) (out Acted) {
	if out.Result = effect.Result; effect.Result == store.Unfinished {
		out.Result = store.Uncertain
	}
	what := fmt.Sprintf("%s, attempt %d", w.Plan.Route, effect.Attempt)
	if effect.Try > 1 {
		what += fmt.Sprintf(", try %d", effect.Try)
	}
	if w.Plan.Assignee != "" {
		what += ", assigned to " + w.Plan.Assignee
	}
	out.add(lazaret.Fact{At: effect.ClaimedAt, Step: lazaret.StepEffect, Plan: w.Plan.ID, Ref: effect.ResultRef}, "%s: "+map[store.Result]string{
		store.Sent:       "sent to %s",
		store.Unfinished: "sent to %s, but interrupted before its result was known",
		store.Uncertain:  "sent to %s, with no answer",
		store.Errored:    "sent to %s, which answered with an error",
		store.Failed:     "%s did not take it",
		store.Refused:    "%s refused it",
	}[effect.Result], what, effect.Destination)
	return out
}
