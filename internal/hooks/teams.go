package hooks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
)

// Teams reaches the verifiers and hooks that are on teams' own task queues.
type Teams struct {
	Links    Links
	Temporal client.Client
	// Options are those that Temporal was made with, for the clients of other namespaces.
	Options client.Options

	mu       sync.Mutex
	clients  map[string]client.Client
	carriers map[string]worker.Worker
	closed   bool
}

// reference is the one argument of a team's activity or workflow. It stays in that workflow's
// history, so it has ids alone.
type reference struct {
	CaseID         string           `json:"case_id"`
	Source         string           `json:"source"`
	Route          lazaret.Route    `json:"route,omitempty"`
	PlanID         string           `json:"plan_id,omitempty"`
	IdempotencyKey string           `json:"idempotency_key"`
	Closed         *lazaret.Closure `json:"closed,omitempty"`
	MessageURL     string           `json:"message_url,omitempty"`
}

var errNoTemporal = errors.New("only a running engine can reach a task queue")

// call runs the target once for that key, and returns its result as JSON.
func (t *Teams) call(ctx context.Context, target config.Temporal, key string, call lazaret.Call, limit time.Duration) (json.RawMessage, error) {
	if t == nil {
		return nil, errNoTemporal
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	temporal, err := t.reach(ctx, target)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be reached: %w", target, err)
	}
	link, revoke, err := t.Links.issue(ctx, target, call)
	if err != nil {
		return nil, err
	}
	defer revoke()
	return teamCall{temporal, target, limit}.run(ctx, "lazaret/"+key, reference{
		CaseID: call.CaseID, Source: call.Source, Route: call.Route, PlanID: call.PlanID,
		IdempotencyKey: call.IdempotencyKey, Closed: call.Closed, MessageURL: link,
	})
}

// reach connects on first use, so that trouble with one team's namespace holds up no other work.
func (t *Teams) reach(ctx context.Context, target config.Temporal) (client.Client, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return nil, errNoTemporal
	}
	if t.clients == nil {
		t.clients, t.carriers = map[string]client.Client{}, map[string]worker.Worker{}
	}
	temporal, options := t.Temporal, t.Options
	if target.Namespace != options.Namespace {
		options.Namespace = target.Namespace
		if temporal = t.clients[options.Namespace]; temporal == nil {
			var err error
			if temporal, err = client.NewClientFromExistingWithContext(ctx, t.Temporal, options); err != nil {
				return nil, err
			}
			t.clients[options.Namespace] = temporal
		}
	}
	if target.Activity != "" && t.carriers[options.Namespace] == nil {
		carrier := worker.New(temporal, carrierQueue, worker.Options{LocalActivityWorkerOnly: true, DeadlockDetectionTimeout: 30 * time.Second})
		carrier.RegisterWorkflowWithOptions(carry, workflow.RegisterOptions{Name: carrierWorkflow})
		if err := carrier.Start(); err != nil {
			return nil, err
		}
		t.carriers[options.Namespace] = carrier
	}
	return temporal, nil
}

// Close frees what calls have opened. Temporal stays open.
func (t *Teams) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	for _, carrier := range t.carriers {
		carrier.Stop()
	}
	for _, temporal := range t.clients {
		temporal.Close()
	}
}
