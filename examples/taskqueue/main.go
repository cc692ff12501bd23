// Command taskqueue is a team's own Temporal worker, with a verifier and a hook for Lazaret. It
// imports nothing of Lazaret's, and has neither a token nor a key. Its settings there are:
//
//	public_url: http://127.0.0.1:8470
//	sources:
//	  - name: shipping
//	    business_key: .order_id
//	    verify: {temporal: {namespace: default, task_queue: shipping, activity: IsShipped}}
//	    hooks:
//	      reconcile: {temporal: {namespace: default, task_queue: shipping, workflow: Reship}}
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"sync"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

// Call is the part of Lazaret's argument that this worker needs.
type Call struct {
	MessageURL string `json:"message_url"`
}

// Answer is a verifier's result.
type Answer struct {
	Verdict  string `json:"verdict"`
	Evidence string `json:"evidence"`
}

var shipped sync.Map // It stands for the team's database.

// orderOf fetches the message inside an activity, which keeps it out of any history.
func orderOf(ctx context.Context, call Call) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, call.MessageURL, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("fetch the message: %s", response.Status)
	}
	var message struct {
		BusinessKey string `json:"business_key"`
	}
	err = json.NewDecoder(response.Body).Decode(&message)
	return message.BusinessKey, err
}

// IsShipped is the verifier.
func IsShipped(ctx context.Context, call Call) (Answer, error) {
	order, err := orderOf(ctx, call)
	if _, done := shipped.Load(order); done {
		return Answer{"confirmed", "the shipment exists"}, err
	}
	return Answer{"absent", "no shipment"}, err
}

// Ship does the work.
func Ship(ctx context.Context, call Call) error {
	order, err := orderOf(ctx, call)
	if err == nil {
		shipped.Store(order, true)
	}
	return err
}

// Reship is the hook.
func Reship(ctx workflow.Context, call Call) (string, error) {
	ctx = workflow.WithStartToCloseTimeout(ctx, 10*time.Second)
	return "shipped again", workflow.ExecuteActivity(ctx, Ship, call).Get(ctx, nil)
}

func run() error {
	temporal, err := client.Dial(envconfig.MustLoadDefaultClientOptions())
	if err != nil {
		return err
	}
	defer temporal.Close()
	shipping := worker.New(temporal, "shipping", worker.Options{})
	shipping.RegisterActivity(IsShipped)
	shipping.RegisterActivity(Ship)
	shipping.RegisterWorkflow(Reship)
	return shipping.Run(worker.InterruptCh())
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}
