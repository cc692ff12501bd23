package starter

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"golang.org/x/sync/errgroup"

	"github.com/lazaret-dlq/lazaret/internal/store"
	"github.com/lazaret-dlq/lazaret/signals"
)

const (
	// Small batches let an operator's decision pass a long queue within a moment.
	relayBatch = 32
	// The embedded server has one writer, so more callers would only wait longer.
	signalCallers = 8
	startCallers  = 4
	retryAfter    = time.Second
	callTimeout   = 15 * time.Second
)

// Relay tells Temporal what the store has committed. Each start and signal arrives at least once.
type Relay struct {
	starter  *Starter
	temporal client.Client
	log      *slog.Logger
}

// Relay returns the starter's relay to that Temporal.
func (s *Starter) Relay(temporal client.Client, log *slog.Logger) *Relay {
	return &Relay{s, temporal, log}
}

// Run delivers the outbox, and starts the workflows of new cases, until ctx ends.
func (r *Relay) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { r.loop(ctx, store.Outbox, r.deliverSome) })
	loops.Go(func() { r.loop(ctx, store.Arrivals, r.startSome) })
	loops.Wait()
}

func (r *Relay) loop(ctx context.Context, topic store.Topic, work func(context.Context, store.Change) (busy bool, err error)) {
	var pause backoff
	for ctx.Err() == nil {
		change := r.starter.store.Watch(topic)
		busy, err := work(ctx, change)
		switch {
		case err != nil && ctx.Err() == nil:
			r.log.Warn("Temporal could not be told of some work, which is kept and will be sent again", "cause", err)
			_ = pause.wait(ctx)
		case busy:
			pause = 0
		default:
			_ = change.Wait(ctx, retryAfter)
		}
	}
}

func (r *Relay) startSome(ctx context.Context, arrivals store.Change) (bool, error) {
	cases, err := r.starter.store.Unstarted(ctx, relayBatch)
	if err != nil || len(cases) == 0 {
		return false, err
	}
	began := time.Now()
	var starts errgroup.Group
	starts.SetLimit(startCallers)
	for _, c := range cases {
		starts.Go(func() error { return r.StartCase(ctx, c) })
	}
	if err := starts.Wait(); err != nil {
		return false, err
	}
	if err := r.starter.store.MarkStarted(ctx, cases...); err != nil {
		return false, err
	}
	select {
	case <-arrivals:
		if len(cases) == relayBatch {
			// Emptying the broker comes first: in a flood, starts take a fifth of the time.
			return true, store.Sleep(ctx, min(4*time.Since(began), 2*time.Second))
		}
	default:
	}
	return true, nil
}

// StartCase makes sure that a case's workflow exists, ahead of any backlog.
func (r *Relay) StartCase(ctx context.Context, c store.Case) error {
	if c.Started {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// Where the workflow exists already, this returns it.
	_, err := r.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: c.WorkflowID, TaskQueue: TaskQueue, EnableEagerStart: true,
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		TypedSearchAttributes: temporal.NewSearchAttributes(BySource.ValueSet(c.Source), ByGroup.ValueSet(c.Group)),
	}, CaseWorkflow, caseInput(c))
	return err
}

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
	failures := make([]error, len(posts))
	var deliveries errgroup.Group
	deliveries.SetLimit(signalCallers)
	for _, inOrder := range byWorkflow {
		deliveries.Go(func() error {
			for _, i := range inOrder {
				failures[i] = r.deliver(ctx, posts[i])
			}
			return nil
		})
	}
	_ = deliveries.Wait()

	var delivered, failed []int64
	for i, post := range posts {
		if failures[i] == nil {
			delivered = append(delivered, post.Seq)
		} else {
			failed = append(failed, post.Seq)
		}
	}
	if err := r.starter.store.Settle(ctx, delivered, failed, retryAfter); err != nil || len(delivered) > 0 {
		return true, err
	}
	return false, failures[0]
}

func (r *Relay) deliver(ctx context.Context, post store.Post) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if post.CaseID == "" {
		return r.tellPlan(ctx, post)
	}
	c, err := r.starter.store.Case(ctx, post.CaseID)
	if err != nil {
		return err
	}
	if err := r.StartCase(ctx, c); err != nil {
		return err
	}
	found, err := r.signal(ctx, c.WorkflowID, post)
	if err != nil || found {
		return err
	}
	// Either the case has closed, or its workflow was terminated or lost and the next must hear this.
	if again, err := r.starter.store.Regenerate(ctx, c); err != nil || !again {
		return err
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
	// A plan that completed stays closed; one that was terminated or lost starts again from the store.
	_, err = r.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: plan.WorkflowID, TaskQueue: TaskQueue, EnableEagerStart: true,
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE_FAILED_ONLY,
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
