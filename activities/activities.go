// Package activities is everything that a workflow does to the world.
//
// Any activity may run twice, since a local activity's result is lost if its workflow task is.
// So each reads the store's journal first, and reports what really happened. Results go into
// workflow history: they carry the audit facts, and never a body, a header or anyone's text.
package activities

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/pause"
	"github.com/lazaret-dlq/lazaret/internal/sources"
	"github.com/lazaret-dlq/lazaret/internal/store"
	"github.com/lazaret-dlq/lazaret/internal/telemetry"
)

// Activities holds what the activities work on.
type Activities struct {
	Store   *store.Store
	Sources *sources.Registry
	Log     *slog.Logger
	Metrics *telemetry.Metrics

	verdicts freshVerdicts
	gate     effectGate
}

// logCase writes a line that can be found by any of the case's ids.
func (a *Activities) logCase(ctx context.Context, message string, c store.Case, more ...any) {
	a.Log.InfoContext(ctx, message, append([]any{"case", c.ID, "source", c.Source, "message_id", c.MessageID, "correlation_id", c.CorrelationID}, more...)...)
}

// Ref names a generation of a case, and the plan that it is following, if any.
type Ref struct {
	CaseID     string `json:"case_id"`
	Generation int    `json:"generation"`
	PlanID     string `json:"plan_id,omitempty"`
}

// Trail is the part of a result that is the audit trail.
type Trail struct {
	Audit []lazaret.Fact `json:"audit,omitempty"`
}

func (t *Trail) add(fact lazaret.Fact, format string, args ...any) {
	if fact.At.IsZero() {
		fact.At = store.Now()
	}
	fact.Summary = fmt.Sprintf(format, args...)
	t.Audit = append(t.Audit, fact)
}

// Ending is why a case can go no further under a plan. The zero value is no reason.
type Ending struct {
	// Closed is the state in which the verification activity closed the case.
	Closed lazaret.State `json:"closed,omitempty"`
	// Outcome is how the plan ends for a case that stays open.
	Outcome lazaret.Outcome `json:"outcome,omitempty"`
	// Halted means that the plan cannot make effects just now.
	Halted bool `json:"halted,omitempty"`
}

// Over reports whether there is a reason.
func (e Ending) Over() bool { return e != Ending{} }

// interruption says why work that is under way cannot go on, whatever the verifier would say.
func interruption(w store.Work, ref Ref) Ending {
	switch {
	case w.Part.Ended():
		return Ending{Outcome: w.Part.Outcome()}
	case !w.Part.InFlight() || w.Case.Generation != ref.Generation:
		return Ending{Halted: true}
	case w.Changed() && len(w.Effects) > 0:
		return Ending{Outcome: lazaret.OutcomeFailedAgain}
	case w.Changed():
		return Ending{Outcome: lazaret.OutcomeChanged}
	}
	return Ending{}
}

// errand is a case's work with its evidence opened.
type errand struct {
	source *sources.Source
	origin lazaret.Origin
	call   lazaret.Call
	// problem is why there is no call: the source is gone, or a rewrite failed on this body.
	problem error
}

func (a *Activities) errandOf(ctx context.Context, w store.Work) (errand, error) {
	letter, err := a.Store.Letter(ctx, w.Case.ID)
	if errors.Is(err, store.ErrErased) {
		return errand{problem: err}, nil
	}
	if err != nil {
		return errand{}, err
	}
	edited, err := a.Store.Text(ctx, w.Plan.BodyRef)
	if err != nil {
		return errand{}, err
	}
	e := errand{origin: letter.Origin}
	if e.source, e.problem = a.Sources.Get(w.Case.Source); e.problem == nil {
		e.call, e.problem = e.source.Call(ctx, sources.Subject{
			Case: w.Case.Case, Letter: letter, Terms: w.Plan.Terms, PlanID: w.Plan.ID, Attempt: w.Attempt(), EditedBody: []byte(edited),
		})
	}
	if e.source == nil && errors.Is(e.problem, lazaret.ErrUnavailable) {
		return e, e.problem
	}
	return e, ctx.Err()
}

// ask fails only when the worker is stopping, which must not pass for the verifier's silence.
func (e errand) ask(ctx context.Context) (lazaret.Answer, error) {
	if e.problem != nil {
		return lazaret.Answer{Verdict: lazaret.NoAnswer, Evidence: e.problem.Error()}, ctx.Err()
	}
	return e.source.Ask(ctx, e.call), ctx.Err()
}

// Look asks the verifier about a case's work, and records nothing.
func (a *Activities) Look(ctx context.Context, w store.Work) (lazaret.Answer, error) {
	e, err := a.errandOf(ctx, w)
	if err != nil {
		return lazaret.Answer{}, err
	}
	return e.ask(ctx)
}

// permit says why no effect may follow, if anything does. It stops a plan whose settings have changed.
func (a *Activities) permit(ctx context.Context, w store.Work, ref Ref, e errand) (Ending, error) {
	if ending := interruption(w, ref); ending.Over() {
		return ending, nil
	}
	if w.Case.Unsafe(w.Plan.Route, w.Plan.Verifier != nil) {
		return Ending{Outcome: lazaret.OutcomeBlocked}, nil
	}
	if !w.Plan.Stands(store.Now()) {
		return Ending{Halted: true}, nil
	}
	reason := "the source is no longer in the settings"
	if e.source != nil {
		drift := e.source.Drift(w.Plan.Terms, e.origin)
		if drift == nil {
			return Ending{}, nil
		}
		reason = drift.Error()
	}
	return Ending{Halted: true}, a.stop(ctx, w.Plan.ID, reason)
}

func (a *Activities) stop(ctx context.Context, planID, reason string) error {
	a.Log.Warn("a plan has stopped itself", "plan", planID, "reason", reason)
	return a.Store.EndPlan(ctx, planID, lazaret.PlanStopped, reason)
}

// HeartbeatTimeout is how soon Temporal notices that the worker of a long activity has died.
const HeartbeatTimeout = 8 * time.Second

// heartbeat keeps an ordinary activity alive until stop is called.
func heartbeat(ctx context.Context) (stop func()) {
	beating, stop := context.WithCancel(ctx)
	if !activity.GetInfo(ctx).IsLocalActivity {
		go func() {
			for pause.For(beating, HeartbeatTimeout/4) {
				// A call that is cut off in mid-write makes the server reload its shard.
				activity.RecordHeartbeat(context.WithoutCancel(ctx))
			}
		}()
	}
	return stop
}
