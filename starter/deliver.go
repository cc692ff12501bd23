package starter

import (
	"cmp"
	"context"
	"errors"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"golang.org/x/sync/errgroup"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/store"
	"github.com/lazaret-dlq/lazaret/signals"
)

func (r *Relay) deliverSome(ctx context.Context, _ store.Change) (bool, error) {
	posts, err := r.starter.store.Posts(ctx, relayBatch)
	if err != nil || len(posts) == 0 {
		return false, err
	}
	byWorkflow := map[string][]int{}
	for i, post := range posts {
		target := cmp.Or(post.CaseID, post.PlanID)
		byWorkflow[target] = append(byWorkflow[target], i)
	}
	failures, started := make([]error, len(posts)), make([]*store.Case, len(posts))
	var deliveries errgroup.Group
	deliveries.SetLimit(signalCallers)
	for _, inOrder := range byWorkflow {
		deliveries.Go(func() error {
			for _, i := range inOrder {
				started[i], failures[i] = r.deliver(ctx, posts[i])
			}
			return nil
		})
	}
	_ = deliveries.Wait()

	var (
		delivered, failed []int64
		running           []store.Case
	)
	for i, post := range posts {
		if failures[i] == nil {
			delivered = append(delivered, post.Seq)
		} else {
			failed = append(failed, post.Seq)
		}
		if started[i] != nil {
			running = append(running, *started[i])
		}
	}
	r.delivered.Add(int64(len(delivered)))
	// Side by side, the two writes share a commit. Either can be lost without the other.
	var writes errgroup.Group
	if len(running) > 0 {
		writes.Go(func() error { return r.starter.store.MarkStarted(ctx, running...) })
	}
	writes.Go(func() error { return r.starter.store.Settle(ctx, delivered, failed, retryAfter) })
	if err := writes.Wait(); err != nil || len(delivered) > 0 {
		return true, err
	}
	return false, failures[0]
}

// deliver returns the case whose workflow it had to start, if any.
func (r *Relay) deliver(ctx context.Context, post store.Post) (started *store.Case, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if post.CaseID == "" {
		return nil, r.tellPlan(ctx, post)
	}
	c, err := r.starter.store.Case(ctx, post.CaseID)
	if err != nil {
		return nil, err
	}
	if !c.Started {
		offer := ""
		if post.Signal == lazaret.SignalPlan {
			offer = post.PlanID
		}
		fresh, err := r.start(ctx, c, offer)
		if err != nil {
			return nil, err
		}
		if started = &c; fresh && offer != "" {
			return started, nil
		}
	}
	if found, err := r.signal(ctx, c.WorkflowID, post); err != nil || found {
		return started, err
	}
	// Either the case has closed, or its workflow was terminated or lost and the next must hear this.
	if again, err := r.starter.store.Regenerate(ctx, c); err != nil || !again {
		return started, err
	}
	r.log.Warn("the workflow of an open case is gone; starting its next generation", "case", c.ID)
	return r.deliver(ctx, post)
}

func (r *Relay) tellPlan(ctx context.Context, post store.Post) error {
	plan, err := r.starter.store.Plan(ctx, post.PlanID)
	if err != nil {
		return err
	}
	if post.Signal != "" {
		if found, err := r.signal(ctx, plan.WorkflowID, post); err != nil || found {
			return err
		}
	}
	source, err := r.starter.sources.Get(plan.Source)
	_, err = r.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: plan.WorkflowID, TaskQueue: TaskQueue, EnableEagerStart: true,
		WorkflowIDReusePolicy: r.reusePolicyOf(ctx, plan),
		TypedSearchAttributes: temporal.NewSearchAttributes(BySource.ValueSet(plan.Source)),
	}, PlanWorkflow, planInput(plan, err == nil && source.Rehearses(plan.Route)))
	if err == nil {
		_, err = r.signal(ctx, plan.WorkflowID, post)
	}
	return err
}

// signal reports whether the workflow was open.
func (r *Relay) signal(ctx context.Context, workflowID string, post store.Post) (found bool, _ error) {
	if post.Signal == "" {
		return true, nil
	}
	err := r.temporal.SignalWorkflow(ctx, workflowID, "", post.Signal,
		signals.Notice{DecisionID: post.DecisionID, PlanID: post.PlanID, Summary: post.Summary})
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
		return false, nil
	}
	return true, err
}
