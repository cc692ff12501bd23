package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/internal/store"
	"github.com/lazaret-dlq/lazaret/internal/words"
)

func (o *Ops) decideOnPlan(ctx context.Context, token lazaret.Token, request lazaret.DecisionRequest, by store.Decider) (d store.Decision, _ error) {
	plan, err := o.findPlan(ctx, token, request.Target)
	if err != nil {
		return d, err
	}
	rule := steer(token.Person, request)
	if request.Kind == lazaret.Approve || request.Kind == lazaret.Review {
		if _, err := o.Sources.Get(plan.Source); err != nil && request.Kind == lazaret.Approve {
			return d, err
		}
		a, err := o.approvalBy(ctx, token, request.Statement, plan.Plan)
		if err != nil {
			return d, err
		}
		if rule = a.rule; request.Kind == lazaret.Review {
			rule = a.review
		}
	}
	if d, err = o.Store.DecideOnPlan(ctx, plan.ID, by, rule); err != nil || d.PlanState.Live() {
		return d, err
	}
	return d, o.Store.FreeEnded(ctx)
}

func (o *Ops) approvalBy(ctx context.Context, token lazaret.Token, statement lazaret.Statement, plan lazaret.Plan) (approval, error) {
	// An emergency can be reviewed after its source has left the settings.
	var settings config.Approval
	if source, err := o.Sources.Get(plan.Source); err == nil {
		settings = source.Approval
	}
	makers, err := o.makers(ctx)
	return approval{token, statement, settings.For(plan.Route), makers}, err
}

// approval is one person's approval, or review, under a policy.
type approval struct {
	token     lazaret.Token
	statement lazaret.Statement
	policy    config.Policy
	makers    makers
}

func (a approval) rule(plan *lazaret.Plan, earlier []store.Decision, now time.Time) (string, error) {
	const shortestDigest = 8
	if plan.State != lazaret.PlanProposed {
		return "", conflict("plan %s is already %s, and takes no more approvals", plan.ID, plan.State)
	}
	if digest := a.statement.Digest; digest != "" && (len(digest) < shortestDigest || !strings.HasPrefix(plan.Digest, digest)) {
		return "", conflict("the digest %.64q is not that of plan %s, which is %s; read the plan again", digest, plan.ID, plan.Digest)
	}
	// The plan runs on its oldest approval that still stands.
	plan.Approvers, plan.ApprovalExpires = nil, now.Add(a.policy.ExpiresAfter.Std())
	for _, d := range slices.Backward(earlier) {
		if expires := d.At.Add(a.policy.ExpiresAfter.Std()); expires.After(now) && !slices.Contains(plan.Approvers, d.Person) {
			plan.Approvers, plan.ApprovalExpires = append([]string{d.Person}, plan.Approvers...), expires
		}
	}
	if a.statement.Emergency != "" {
		return a.inEmergency(plan, now)
	}
	if err := a.qualifies(plan); err != nil {
		return "", err
	}
	plan.Approvers = append(plan.Approvers, a.token.Person)
	summary := fmt.Sprintf("%s approved plan %s, digest %.12s", a.token.Person, plan.ID, plan.Digest)
	if a.token.Person == plan.Proposer {
		summary += " (self-approved, as the policy allows)"
	}
	summary += a.makers.remark(a.token, plan)
	if missing := a.policy.Approvers - len(plan.Approvers); missing > 0 {
		return summary + "; it needs " + words.Count(missing, "more approver"), nil
	}
	plan.State, plan.StartedAt = lazaret.PlanRunning, now
	return summary, nil
}

func (a approval) qualifies(plan *lazaret.Plan) error {
	who := a.token.Person
	switch {
	case who == plan.Proposer && !*a.policy.SelfApprove:
		advice := ""
		if a.emergencyObjection(plan) == nil {
			advice = ". If nobody else can, an admin may approve it alone (--emergency REASON), which a second person then reviews"
		}
		return lazaret.Refuse(lazaret.ErrForbidden,
			"%s proposed plan %s, and cannot also approve it. Ask another operator to approve it with their own token (`lazaret approve %[2]s`)%s", who, plan.ID, advice)
	case slices.Contains(a.token.Makers, plan.Proposer) && !*a.policy.SelfApprove:
		return lazaret.Refuse(lazaret.ErrForbidden, "%s proposed plan %s and made the token of %s, which so is no second person. "+
			"Have an operator propose it, or someone approve whose token %[1]s did not make", plan.Proposer, plan.ID, who)
	case slices.Contains(plan.Approvers, who):
		return conflict("%s has already approved plan %s; it needs %s", who, plan.ID, words.Count(max(1, a.policy.Approvers-len(plan.Approvers)), "other approver"))
	case a.policy.Team != "" && !slices.Contains(a.token.Teams, strings.ToLower(a.policy.Team)):
		return lazaret.Refuse(lazaret.ErrForbidden, "approvers of %s on source %s must be in the team %s, and %s's token is not",
			plan.Route, plan.Source, a.policy.Team, who)
	case *a.policy.Independent:
		return a.makers.independent(a.token, plan)
	}
	return nil
}

func (a approval) emergencyObjection(plan *lazaret.Plan) error {
	var why string
	switch {
	case plan.Route.GivesUp():
		why = fmt.Sprintf("giving work up is never an emergency, so a plan to %s cannot be approved that way", plan.Route)
	case !*a.policy.Emergency:
		why = fmt.Sprintf("source %s allows no emergency approval of %s", plan.Source, plan.Route)
	case plan.Cases > a.policy.EmergencyMaxCases:
		why = fmt.Sprintf("an emergency approval covers at most %s, and plan %s has %d", words.Count(a.policy.EmergencyMaxCases, "case"), plan.ID, plan.Cases)
	default:
		return nil
	}
	return lazaret.Refuse(lazaret.ErrForbidden, "%s; ask another operator to approve it", why)
}

func (a approval) inEmergency(plan *lazaret.Plan, now time.Time) (string, error) {
	if err := mayBreakGlass.check(a.token); err != nil {
		return "", err
	}
	if err := a.emergencyObjection(plan); err != nil {
		return "", err
	}
	plan.Approvers, plan.ApprovalExpires = []string{a.token.Person}, now.Add(a.policy.ExpiresAfter.Std())
	plan.State, plan.StartedAt, plan.Emergency, plan.NeedsReview = lazaret.PlanRunning, now, a.statement.Emergency, true
	return fmt.Sprintf("%s approved plan %s alone, digest %.12s, in an EMERGENCY: %s", a.token.Person, plan.ID, plan.Digest, a.statement.Emergency), nil
}

// transitions are the decisions that only move a plan from one state to another.
var transitions = map[lazaret.DecisionKind]struct {
	from []lazaret.PlanState
	to   lazaret.PlanState
	done string
}{
	lazaret.Reject: {[]lazaret.PlanState{lazaret.PlanProposed}, lazaret.PlanRejected, "rejected"},
	lazaret.Pause:  {[]lazaret.PlanState{lazaret.PlanRunning}, lazaret.PlanPaused, "paused"},
	lazaret.Resume: {[]lazaret.PlanState{lazaret.PlanPaused}, lazaret.PlanRunning, "resumed"},
	lazaret.Cancel: {[]lazaret.PlanState{lazaret.PlanProposed, lazaret.PlanRunning, lazaret.PlanPaused}, lazaret.PlanCancelled, "cancelled"},
}

// steer returns the rule of every decision on a plan but approval and review.
func steer(who string, request lazaret.DecisionRequest) store.PlanRule {
	return func(plan *lazaret.Plan, _ []store.Decision, now time.Time) (string, error) {
		if request.Kind == lazaret.Slow {
			return slow(who, plan, request.Rate)
		}
		if request.Kind == lazaret.Cancel && !plan.State.Live() && len(plan.YetToErase) > 0 {
			return fmt.Sprintf("%s withdrew %s of plan %s", who, words.Count(len(plan.YetToErase), "waiting erasure"), plan.ID), nil
		}
		move := transitions[request.Kind]
		if !slices.Contains(move.from, plan.State) {
			advice := ""
			if request.Kind == lazaret.Reject && plan.State.Live() {
				advice = "; cancel it instead"
			}
			return "", conflict("plan %s is %s, and so cannot be %s%s", plan.ID, plan.State, move.done, advice)
		}
		if request.Kind == lazaret.Resume && !now.Before(plan.ApprovalExpires) {
			return "", conflict("the approval of plan %s expired at %s; cancel it, and propose the rest again", plan.ID, plan.ApprovalExpires.Format(time.RFC3339))
		}
		plan.State = move.to
		return fmt.Sprintf("%s %s plan %s", who, move.done, plan.ID), nil
	}
}

func slow(who string, plan *lazaret.Plan, rate float64) (string, error) {
	if !plan.State.Live() {
		return "", conflict("plan %s is %s, and has no rate to change", plan.ID, plan.State)
	}
	if !(rate >= minRate && rate <= plan.Pace.Rate) {
		return "", invalid("the rate must be from %g up to the plan's own %g a second; going faster takes a new plan", minRate, plan.Pace.Rate)
	}
	plan.CurrentRate = rate
	return fmt.Sprintf("%s set the rate of plan %s to %g a second", who, plan.ID, rate), nil
}

func (a approval) review(plan *lazaret.Plan, _ []store.Decision, _ time.Time) (string, error) {
	who := a.token.Person
	if !plan.NeedsReview {
		return "", conflict("plan %s has no emergency approval that awaits review", plan.ID)
	}
	if who == plan.Proposer || slices.Contains(plan.Approvers, who) {
		return "", lazaret.Refuse(lazaret.ErrForbidden, "%s had a part in plan %s; ask someone else to review it (`lazaret review %[2]s`)", who, plan.ID)
	}
	for _, party := range parties(plan) {
		if slices.Contains(a.token.Makers, party) && !*a.policy.SelfApprove {
			return "", lazaret.Refuse(lazaret.ErrForbidden, "%s had a part in plan %s and made the token of %s, which so is no second person. "+
				"It takes a reviewer whose token %[1]s did not make, or for a team of one the setting approval.self_approve", party, plan.ID, who)
		}
	}
	if err := a.makers.independent(a.token, plan); err != nil && *a.policy.Independent {
		return "", err
	}
	plan.NeedsReview = false
	return fmt.Sprintf("%s reviewed the emergency approval of plan %s%s", who, plan.ID, a.makers.remark(a.token, plan)), nil
}
