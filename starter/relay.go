package starter

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"golang.org/x/sync/errgroup"

	"github.com/lazaret-dlq/lazaret/internal/pause"
	"github.com/lazaret-dlq/lazaret/internal/store"
)

const (
	// Small batches let an operator's decision pass a long queue within a moment.
	relayBatch = 32
	// The embedded server commits together what its callers ask for together.
	signalCallers = 32
	startCallers  = 16
	// longestYield is how long the backlog of starts gives way to other work between two batches.
	longestYield = 2 * time.Second
	retryAfter   = time.Second
	callTimeout  = 15 * time.Second
)

// Relay tells Temporal what the store has committed. Each start and signal arrives at least once.
type Relay struct {
	starter  *Starter
	temporal client.Client
	log      *slog.Logger
	// delivered counts the posts since the backlog of starts last looked.
	delivered atomic.Int64
}

// Relay returns the starter's relay to that Temporal.
func (s *Starter) Relay(temporal client.Client, log *slog.Logger) *Relay {
	return &Relay{starter: s, temporal: temporal, log: log}
}

// Run delivers the outbox, and starts the workflows of new cases, until ctx ends.
func (r *Relay) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { r.loop(ctx, store.Outbox, r.deliverSome) })
	loops.Go(func() { r.loop(ctx, store.Arrivals, r.startSome) })
	loops.Wait()
}

func (r *Relay) loop(ctx context.Context, topic store.Topic, work func(context.Context, store.Change) (busy bool, err error)) {
	var retry backoff
	for ctx.Err() == nil {
		change := r.starter.store.Watch(topic)
		busy, err := work(ctx, change)
		switch {
		case err != nil && ctx.Err() == nil:
			r.log.Warn("Temporal could not be told of some work, which is kept and will be sent again", "cause", err)
			_ = retry.wait(ctx)
		case busy:
			retry = 0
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
	if len(cases) < relayBatch {
		return true, nil
	}
	select {
	case <-arrivals:
		// Emptying the broker comes first: in a flood, starts take a fifth of the time.
		pause.For(ctx, min(4*time.Since(began), longestYield))
		return true, ctx.Err()
	default:
		return true, r.yieldToPlans(ctx)
	}
}

// yieldToPlans waits while plans release cases briskly. Those need the machine more, and a case that
// is released before its start costs half as much.
func (r *Relay) yieldToPlans(ctx context.Context) error {
	const look, brisk = 250 * time.Millisecond, 10
	for waited, enough := time.Duration(0), int64(1); waited < longestYield && r.delivered.Swap(0) >= enough; waited, enough = waited+look, brisk {
		if !pause.For(ctx, look) {
			return ctx.Err()
		}
	}
	return nil
}

// StartCase makes sure that a case's workflow exists, ahead of any backlog.
func (r *Relay) StartCase(ctx context.Context, c store.Case) error {
	if c.Started {
		return nil
	}
	_, err := r.start(ctx, c, "")
	return err
}

// start reports whether the workflow is a new one, which has then been told of the plan, if one is given.
func (r *Relay) start(ctx context.Context, c store.Case, planID string) (fresh bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := r.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: c.WorkflowID, TaskQueue: TaskQueue, EnableEagerStart: true, WorkflowExecutionErrorWhenAlreadyStarted: true,
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		TypedSearchAttributes: temporal.NewSearchAttributes(BySource.ValueSet(c.Source), ByGroup.ValueSet(c.Group)),
	}, CaseWorkflow, caseInput(c, planID))
	if temporal.IsWorkflowExecutionAlreadyStartedError(err) {
		return false, nil
	}
	return err == nil, err
}
