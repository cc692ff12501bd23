package alerts

import (
	"cmp"
	"context"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/sources"
	"github.com/lazaret-dlq/lazaret/internal/store"
	"github.com/lazaret-dlq/lazaret/internal/words"
)

func (s *survey) checkPlans(ctx context.Context) error {
	plans, err := s.store.UnsettledPlans(ctx)
	if err != nil {
		return err
	}
	for _, plan := range plans {
		source, unknown := s.sources.Get(plan.Source)
		if unknown != nil {
			continue
		}
		patience := source.Alerts.ApprovalWait
		s.raise(plan.State == lazaret.PlanProposed && s.lasted(plan.ProposedAt, patience), lazaret.AlertApprovalWaiting, source, plan.ID,
			"%s's plan %s to %s %s has waited %s for approval", plan.Proposer, plan.ID, plan.Route, words.Count(plan.Cases, "case"), s.ago(plan.ProposedAt))
		s.raise(plan.NeedsReview && s.lasted(plan.StartedAt, patience), lazaret.AlertApprovalWaiting, source, plan.ID,
			"the emergency approval of plan %s has waited %s for review", plan.ID, s.ago(plan.StartedAt))
		if err := cmp.Or(s.checkInFlight(ctx, source, plan), s.checkEnded(ctx, source, plan)); err != nil {
			return err
		}
	}
	return nil
}

// checkEnded alerts on a plan until the cases that it failed, or stopped short of, are closed or tried again.
func (s *survey) checkEnded(ctx context.Context, source *sources.Source, plan store.Plan) error {
	if plan.State.Live() {
		return nil
	}
	var owed []string
	for outcome := range plan.Progress.Outcomes {
		// A standing plan comes back by itself for the cases that it did not reach.
		if outcome.Failed() || outcome == lazaret.OutcomeNotRun && plan.State == lazaret.PlanStopped && plan.Rule == "" {
			owed = append(owed, string(outcome))
		}
	}
	left, err := s.store.LeftOpen(ctx, plan.ID, owed)
	if err != nil {
		return err
	}
	s.raise(left, lazaret.AlertRecoveryFailed, source, plan.ID, "plan %s (%s) is %s: %s", plan.ID, plan.Route, plan.State, cmp.Or(plan.StopReason, plan.Progress.Outcomes.String()))
	if !left && !plan.NeedsReview && plan.Progress.InFlight+plan.Progress.Waiting == 0 {
		_ = s.store.Settled(ctx, plan) // It is only looked at once more.
	}
	return nil
}

func (s *survey) checkInFlight(ctx context.Context, source *sources.Source, plan store.Plan) error {
	if plan.Progress.InFlight == 0 || plan.State == lazaret.PlanPaused {
		return nil
	}
	part, err := s.store.LongestInFlight(ctx, plan.ID)
	// A case may rightly wait out the verifier before its effect and after it.
	allowed := source.Alerts.StuckFor + 2*source.Patience(plan.Route)
	s.raise(s.lasted(part.ReleasedAt, allowed), lazaret.AlertStuckWorkflow, source, plan.ID,
		"case %s has been in flight under plan %s for %s", part.CaseID, plan.ID, s.ago(part.ReleasedAt))
	return err
}

func (s *survey) checkWorkflows(ctx context.Context) error {
	delays, err := s.store.Delays(ctx)
	if err != nil {
		return err
	}
	// A long backlog is no fault while its head keeps moving.
	if delays.Quarantined != s.quarantined {
		s.quarantined, s.quarantinedSince = delays.Quarantined, s.now
	}
	if source, err := s.sources.Get(delays.QuarantinedSource); err == nil {
		s.raise(s.lasted(s.quarantinedSince, source.Alerts.StuckFor), lazaret.AlertStuckWorkflow, source, "",
			"the workflow of case %s has not started or investigated for %s; is Temporal away?", delays.Quarantined, s.ago(s.quarantinedSince))
		s.keep(!s.lasted(s.began, source.Alerts.StuckFor), lazaret.AlertStuckWorkflow, source, "")
	}
	if source, err := s.sources.Get(delays.UndeliveredSource); err == nil {
		s.raise(s.lasted(delays.PostedAt, source.Alerts.StuckFor), lazaret.AlertStuckWorkflow, source, "",
			"Temporal has not taken a signal for %s for %s", delays.Undelivered, s.ago(delays.PostedAt))
	}
	return nil
}
