package alerts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/sources"
	"github.com/lazaret-dlq/lazaret/internal/store"
	"github.com/lazaret-dlq/lazaret/internal/words"
)

// survey is one look at every condition.
type survey struct {
	*Watcher
	now    time.Time
	stocks map[string]store.Stock
	// open is the alerts from before, and holding the conditions that hold now.
	open, holding map[key]lazaret.Alert
}

func (s *survey) run(ctx context.Context) (err error) {
	if s.stocks, err = s.store.Stocks(ctx); err != nil {
		return err
	}
	for _, source := range s.sources.All() {
		s.checkHealth(source)
		s.checkStock(source)
		if err := cmp.Or(s.checkGroups(ctx, source), s.checkFlow(ctx, source)); err != nil {
			return err
		}
	}
	for k, alert := range s.open {
		// A source that has yet to be discovered again keeps its alerts.
		if _, err := s.sources.Get(k.source); errors.Is(err, lazaret.ErrUnavailable) {
			s.holding[k] = alert
		}
	}
	return cmp.Or(s.checkPlans(ctx), s.checkWorkflows(ctx))
}

// raise notes that a condition holds, if it does.
func (s *survey) raise(holds bool, kind lazaret.AlertKind, source *sources.Source, subject, format string, args ...any) {
	if !holds {
		return
	}
	alert := lazaret.Alert{
		Kind: kind, Source: source.Name, Subject: subject, Team: teamFor(kind, source), Summary: fmt.Sprintf(format, args...),
		Criticality: source.Criticality, Capability: source.Capability, Runbook: source.Runbook,
	}
	s.holding[keyOf(alert)] = alert
}

// keep leaves an open alert as it is, while nothing shows that its condition has ended.
func (s *survey) keep(unsure bool, kind lazaret.AlertKind, source *sources.Source, subject string) {
	k := key{kind, source.Name, subject}
	if alert, open := s.open[k]; open && unsure && s.holding[k].Kind == "" {
		s.holding[k] = alert
	}
}

func teamFor(kind lazaret.AlertKind, source *sources.Source) string {
	owners := source.Owners
	return cmp.Or(map[lazaret.AlertKind]string{
		lazaret.AlertIntakeFailed: owners.Platform, lazaret.AlertSourceSilent: owners.Platform,
		lazaret.AlertSourceUnreadable: owners.Platform, lazaret.AlertStuckWorkflow: owners.Platform,
		lazaret.AlertNewGroup: owners.Consumer, lazaret.AlertRepeats: owners.Consumer,
		lazaret.AlertRecoveryFailed: owners.Workflow, lazaret.AlertApprovalWaiting: owners.Workflow, lazaret.AlertInconsistent: owners.Workflow,
	}[kind], source.Owner)
}

func (s *survey) ago(at time.Time) lazaret.Duration {
	return lazaret.Duration(s.now.Sub(at).Round(time.Second))
}

func (s *survey) lasted(since time.Time, limit lazaret.Duration) bool {
	return !since.IsZero() && limit > 0 && s.now.Sub(since) >= limit.Std()
}

// finalState is the evidence with which an alert closes.
func (s *survey) finalState(ctx context.Context, alert lazaret.Alert) (string, error) {
	stock := s.stocks[alert.Source]
	counts := func(of string, open, resolved, discarded int) string {
		return fmt.Sprintf("%s has %s; %d resolved and %d discarded in all", of, words.Count(open, "open case"), resolved, discarded)
	}
	state := counts("source "+alert.Source, stock.Open, stock.Resolved, stock.Discarded)
	source, gone := s.sources.Get(alert.Source)
	switch {
	case gone != nil:
		return "the source has left the settings; " + state, nil //nolint:nilerr // That is the final state.
	case lazaret.IsGroupID(alert.Subject):
		group, err := s.store.Episode(ctx, alert.Subject)
		return counts("group "+group.ID, group.Open, group.Resolved, group.Discarded), err
	case lazaret.IsPlanID(alert.Subject):
		plan, err := s.store.Plan(ctx, alert.Subject)
		return fmt.Sprintf("plan %s is %s (%s); %s", plan.ID, plan.State, plan.Progress.Outcomes, state), err
	case alert.Kind == lazaret.AlertSourceSilent || alert.Kind == lazaret.AlertSourceUnreadable || alert.Kind == lazaret.AlertIntakeFailed:
		return "it last worked at " + s.lastHeard(source).UTC().Format(time.RFC3339) + "; " + state, nil
	}
	flow, err := s.store.Flow(ctx, alert.Source, s.now.Add(-source.Alerts.Window.Std()), s.now)
	return fmt.Sprintf("%s; %d arrived and %d closed in the last %s", state, flow.Arrived, flow.Closed, source.Alerts.Window), err
}
