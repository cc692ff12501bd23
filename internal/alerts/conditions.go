package alerts

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/internal/sources"
	"github.com/lazaret-dlq/lazaret/internal/store"
	"github.com/lazaret-dlq/lazaret/internal/words"
)

// maxGroupAlerts bounds a source's group alerts. One more stands for all the rest.
const maxGroupAlerts = 20

func (s *survey) lastHeard(source *sources.Source) time.Time {
	health := source.Health()
	return slices.MaxFunc([]time.Time{health.LastContact, health.LastKept, s.stocks[source.Name].LastArrival}, time.Time.Compare)
}

// Health is kept in memory, so after a restart an open alert stays until there is good news.
func (s *survey) checkHealth(source *sources.Source) {
	health, limits := source.Health(), source.Alerts
	s.raise(health.Problem != "" && s.lasted(health.ProblemSince, limits.UnreadableFor), lazaret.AlertSourceUnreadable, source, "",
		"the broker cannot be read: %s", brief(health.Problem))
	s.keep(source.Broker != nil && (health.Problem != "" || health.LastContact.IsZero()), lazaret.AlertSourceUnreadable, source, "")

	heard := slices.MaxFunc([]time.Time{s.lastHeard(source), s.began}, time.Time.Compare)
	s.raise(s.lasted(heard, limits.SilentFor), lazaret.AlertSourceSilent, source, "", "nothing has been heard from the source for %s", s.ago(heard))
	s.keep(limits.SilentFor > 0 && heard.Equal(s.began), lazaret.AlertSourceSilent, source, "")

	// One sender's success says little of another's failure, so the alert lasts for a whole window.
	s.raise(!health.IntakeFailedAt.IsZero() && !s.lasted(health.IntakeFailedAt, limits.Window), lazaret.AlertIntakeFailed, source, "",
		"a dead letter could not be kept: %s", brief(health.IntakeFailure))
	s.keep(!health.LastKept.After(health.IntakeFailedAt), lazaret.AlertIntakeFailed, source, "")
}

func (s *survey) checkStock(source *sources.Source) {
	stock, limits := s.stocks[source.Name], source.Alerts
	open, oldest := words.Count(stock.Open, "open case"), stock.Oldest
	s.raise(source.Criticality == lazaret.Critical && stock.Open > 0, lazaret.AlertFirstMessage, source, "", "this critical source has %s, first %s", open, oldest.ID)
	s.raise(limits.Unresolved > 0 && stock.Open >= limits.Unresolved, lazaret.AlertUnresolved, source, "", "%s; the threshold is %d", open, limits.Unresolved)
	s.raise(s.lasted(oldest.FirstSeen, source.RespondWithin), lazaret.AlertOverdue, source, "",
		"case %s has been open for %s; the objective is %s", oldest.ID, s.ago(oldest.FirstSeen), source.RespondWithin)
	s.raise(s.lasted(oldest.FirstSeen, limits.EvidenceDeadline/5*4), lazaret.AlertEvidenceDeadline, source, "",
		"case %s has held its message for %s, and should be closed by %s", oldest.ID, s.ago(oldest.FirstSeen),
		oldest.FirstSeen.Add(limits.EvidenceDeadline.Std()).Format(time.RFC3339))
	s.raise(stock.Inconsistent > 0, lazaret.AlertInconsistent, source, "", "the verifier found the work done twice or half done for %s", words.Count(stock.Inconsistent, "case"))
}

func (s *survey) checkGroups(ctx context.Context, source *sources.Source) error {
	if s.stocks[source.Name].Open == 0 {
		return nil
	}
	groups, err := s.store.OpenEpisodes(ctx, source.Name, maxGroupAlerts+1)
	if err != nil {
		return err
	}
	s.raise(len(groups) > maxGroupAlerts, lazaret.AlertNewGroup, source, "", "more than %d causes have open cases; `lazaret groups` lists them", maxGroupAlerts)
	for _, g := range groups[:min(len(groups), maxGroupAlerts)] {
		tended, err := s.tended(ctx, source, g)
		if err != nil {
			return err
		}
		news := "a new cause"
		if g.Regression {
			news = "a REGRESSION"
		} else if g.Since.After(g.FirstSeen) {
			news = "an earlier cause"
		}
		k := key{lazaret.AlertNewGroup, source.Name, g.ID}
		s.raise(!tended, k.kind, source, g.ID, "%s, classed %s, with %s: %s", news, g.Class, words.Count(g.Open, "open case"),
			brief(strings.Trim(strings.Join([]string{g.Type, g.Reason, g.Error}, ": "), ": ")))
		if alert, raised := s.holding[k]; raised && g.Class == lazaret.ClassDeterministic {
			alert.Team = cmp.Or(source.Owners.Producer, alert.Team)
			s.holding[k] = alert
		}
		s.keep(tended, k.kind, source, g.ID)
	}
	return nil
}

// tended reports whether a standing plan still has time to recover the group without waking anyone.
func (s *survey) tended(ctx context.Context, source *sources.Source, g store.Episode) (bool, error) {
	i := slices.IndexFunc(source.StandingPlans, func(rule config.StandingPlan) bool {
		when := rule.When
		return cmp.Or(when.Class, g.Class) == g.Class && cmp.Or(when.Reason, g.Reason) == g.Reason &&
			cmp.Or(when.Type, g.Type) == g.Type && cmp.Or(when.Group, g.ID) == g.ID
	})
	if i < 0 {
		return false, nil
	}
	rule := source.StandingPlans[i]
	since, err := s.store.OpenSince(ctx, g.Group)
	return s.now.Sub(since) < time.Duration(rule.Limit())*(2*rule.Delay()+source.Patience(rule.Route).Std()), err
}

func (s *survey) checkFlow(ctx context.Context, source *sources.Source) error {
	limits := source.Alerts
	since := s.now.Add(-limits.Window.Std())
	if limits.Arrivals > 0 {
		flow, err := s.store.Flow(ctx, source.Name, since, s.now)
		if err != nil {
			return err
		}
		s.raise(flow.Arrived >= limits.Arrivals, lazaret.AlertArrivalRate, source, "", "%d arrived in the last %s; the threshold is %d", flow.Arrived, limits.Window, limits.Arrivals)
	}
	if limits.Repeats > 0 {
		repeats, err := s.store.Repeats(ctx, source.Name, since, limits.Repeats)
		if err != nil {
			return err
		}
		for _, r := range repeats {
			s.raise(true, lazaret.AlertRepeats, source, r.Of, "%d of %s arrived in the last %s; the threshold is %d", r.Arrivals, brief(r.Of), limits.Window, limits.Repeats)
		}
	}
	third, growth := limits.GrowingFor.Std()/3, 0
	for _, until := range []time.Time{s.now, s.now.Add(-third), s.now.Add(-2 * third)} {
		flow, err := s.store.Flow(ctx, source.Name, until.Add(-third), until)
		if err != nil {
			return err
		}
		if flow.Opened <= flow.Closed {
			// An open alert ends only once the backlog has stopped growing over the whole stretch.
			whole, err := s.store.Flow(ctx, source.Name, s.now.Add(-3*third), s.now)
			s.keep(whole.Opened > whole.Closed, lazaret.AlertGrowth, source, "")
			return err
		}
		growth += flow.Opened - flow.Closed
	}
	s.raise(true, lazaret.AlertGrowth, source, "", "more cases have kept opening than closing: %d more in the last %s", growth, limits.GrowingFor)
	return nil
}
