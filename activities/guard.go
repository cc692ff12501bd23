package activities

import (
	"context"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/store"
)

// Whoever can write to the namespace can schedule an activity with any input. So an input only
// says what to look at: what allows an effect comes from the store and from the verifier.

// MaxTries bounds the tries of one attempt.
const MaxTries = 5

// localOnly refuses a step that was scheduled through the task queue, as no workflow of ours does that.
func localOnly[In, Out any](step func(context.Context, In) (Out, error)) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, in In) (out Out, _ error) {
		if !activity.GetInfo(ctx).IsLocalActivity {
			return out, temporal.NewNonRetryableApplicationError("only Lazaret's own workflows can take this step", "Refused", nil)
		}
		return step(ctx, in)
	}
}

// freshVerdicts are those that this node has had from a verifier within verdictLife.
type freshVerdicts struct{ acts sync.Map }

func comparableAct(in Act) Act {
	in.VerdictAt = in.VerdictAt.UTC().Round(0)
	return in
}

func (v *freshVerdicts) remember(in Check, out Checked) {
	allowed := comparableAct(Act{Ref: in.Ref, Try: in.Try, Verdict: out.Verdict, EvidenceRef: out.EvidenceRef, VerdictAt: out.At})
	v.acts.Store(allowed, nil)
	time.AfterFunc(verdictLife, func() { v.acts.Delete(allowed) })
}

// vouch dates back any other verdict, so that the verifier is asked again before the effect.
func (v *freshVerdicts) vouch(in *Act) {
	if _, fresh := v.acts.Load(comparableAct(*in)); !fresh && in.Verdict != lazaret.NoVerifier {
		in.VerdictAt = time.Time{}
	}
}

// tooSoon holds a further try to what the journal allows, and returns nil where it does.
func tooSoon(in Act, w store.Work, patience, longestCall time.Duration) *Acted {
	if len(w.Effects) == 0 {
		return nil
	}
	last := w.Effects[len(w.Effects)-1]
	again := last.EndedAt.Add(patience)
	if last.Result == store.Unfinished {
		again = last.ClaimedAt.Add(max(patience, longestCall)) // Its call may still be under way.
	}
	switch {
	case last.Result == store.Refused || in.Try > MaxTries:
		return &Acted{Ending: Ending{Outcome: lazaret.OutcomeEffectFailed}}
	case last.Result == store.Failed || last.Result == store.Errored:
	case last.Result == store.Sent || in.Verdict != lazaret.Absent:
		return &Acted{Ending: Ending{Outcome: lazaret.OutcomeNotConfirmed}}
	case time.Now().Before(again):
		return &Acted{Wait: lazaret.Duration(time.Until(again))}
	}
	return nil
}
