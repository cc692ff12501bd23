package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/activities"
	"github.com/lazaret-dlq/lazaret/internal/store"
)

const (
	// maxTries bounds the tries of one attempt. They are 1, 2, 4 and 8 seconds apart.
	maxTries = activities.MaxTries
	// briefPoll is how long the verification activity asks by itself, which saves the usual case a timer.
	briefPoll = 1500 * time.Millisecond
)

// recovery is one plan's work on one case: look, act, and look again.
type recovery struct {
	*caseRun
	ref   activities.Ref
	order activities.Order
	// last is the latest verification.
	last activities.Checked
}

func outcome(o lazaret.Outcome) activities.Ending { return activities.Ending{Outcome: o} }

func (r *recovery) run() activities.Ending {
	if r.order.Rehearse {
		if rehearsal := slow[activities.Rehearsal](r.ctx, "Rehearse", r.ref, longestStep, nil); rehearsal.Over() {
			return rehearsal.Ending
		}
	}
	r.status.State = lazaret.RepairReady

	mayHaveArrived := false
	for try := 1; ; {
		if ending := r.lookBefore(try); ending.Over() {
			return ending
		}
		if mayHaveArrived && r.last.Verdict != lazaret.Absent {
			return outcome(lazaret.OutcomeNotConfirmed)
		}
		acted := r.act(try)
		failed := acted.Result == store.Failed || acted.Result == store.Errored
		switch {
		case acted.Over():
			return acted.Ending
		case acted.Result == "":
			r.sleep(acted.Wait.Std())
			continue
		case acted.Result == store.Refused, failed && try == maxTries:
			return outcome(lazaret.OutcomeEffectFailed)
		case !failed:
			ending := r.lookAfter()
			// What may not have arrived is sent again only if it is still absent after the full timeout.
			mayHaveArrived = acted.Result == store.Uncertain && r.last.Verdict == lazaret.Absent && !r.last.Over()
			if !mayHaveArrived || try == maxTries {
				return ending
			}
		}
		r.sleep(time.Second << (try - 1))
		try++
	}
}

// lookBefore is the verdict table's first column. It returns no ending where the effect may follow.
func (r *recovery) lookBefore(try int) activities.Ending {
	r.askWhile(activities.Check{Ref: r.ref, Moment: activities.Before, Try: try}, func(v lazaret.Verdict) bool { return v == lazaret.NoAnswer })
	switch verdict := r.last.Verdict; {
	case r.last.Over():
		return r.last.Ending
	case verdict == lazaret.NoAnswer:
		return outcome(lazaret.OutcomeVerifierFailed)
	case verdict == lazaret.Superseded:
		return outcome(lazaret.OutcomeObsolete)
	case r.order.Route.GivesUp() || !verdict.Allows(r.order.Route):
		return outcome(lazaret.OutcomeBlocked)
	}
	return activities.Ending{}
}

// lookAfter is the verdict table's second column.
func (r *recovery) lookAfter() activities.Ending {
	r.askWhile(activities.Check{Ref: r.ref, Moment: activities.After, PollFor: min(briefPoll, r.order.Patience.Std())}, lazaret.Verdict.Pending)
	switch {
	case r.last.Over():
		return r.last.Ending
	case r.last.Verdict == lazaret.NoVerifier:
		return outcome(lazaret.OutcomeUnverified)
	case r.last.Verdict == lazaret.Superseded:
		return outcome(lazaret.OutcomeObsolete)
	}
	return outcome(lazaret.OutcomeNotConfirmed)
}

// askWhile asks with backoff while the verdict is undecided. The last question comes after the timeout.
func (r *recovery) askWhile(check activities.Check, undecided func(lazaret.Verdict) bool) {
	began, patience := workflow.Now(r.ctx), r.order.Patience.Std()
	for {
		final := workflow.Now(r.ctx).Sub(began) >= patience
		if r.last = r.verify(check); r.last.Over() || !undecided(r.last.Verdict) || final {
			return
		}
		check.PollFor = 0
		waited := workflow.Now(r.ctx).Sub(began)
		// The ceiling rises with the timeout, so that no wait adds more than a few hundred timers.
		r.sleep(min(max(waited/4, time.Second), max(30*time.Second, patience/300), patience-waited))
	}
}

func (r *recovery) act(try int) (acted activities.Acted) {
	name := activities.EffectName(r.order.Route)
	act := activities.Act{Ref: r.ref, Try: try, Verdict: r.last.Verdict, EvidenceRef: r.last.EvidenceRef, VerdictAt: r.last.At}
	before := r.status.State
	r.status.State = lazaret.Reprocessing
	if r.order.OnBroker {
		acted = quick[activities.Acted](r.ctx, name, act)
	} else {
		acted = slow[activities.Acted](r.ctx, name, act, longestStep, nil)
	}
	if acted.Result == "" {
		r.status.State = before
	}
	return acted
}
