//go:build services

package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"golang.org/x/sync/errgroup"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/triage"
	"github.com/lazaret-dlq/lazaret/testsuite/binary"
)

// BenchmarkLifecycle times dead-letter queue to verified and closed, beside what a team would write instead.
func BenchmarkLifecycle(b *testing.B) {
	const ours, theirs = 3000, 400
	var rate, baseline float64
	b.Run("textbook", func(b *testing.B) {
		baseline = theirs / runTextbook(b, theirs).Seconds()
		b.ReportMetric(baseline, "lifecycles/s")
	})
	b.Run("lazaret", func(b *testing.B) {
		w := newWorld(b)
		n := w.lazaret(b)
		rate = ours / timed(func() {
			w.deadLetter(b, ours)
			n.awaitDrained(w)
			plan := must[lazaret.PlanDetail](b)(n.api.Propose(b.Context(), everything())).Plan
			must[lazaret.Decision](b)(n.approver.Approve(b.Context(), plan))
			n.until(100*time.Millisecond, func() bool { return !n.plan(plan.ID).State.Live() })
			require.Equal(b, lazaret.Tally{lazaret.OutcomeResolved: ours}, n.plan(plan.ID).Progress.Outcomes)
		}).Seconds()
		b.ReportMetric(rate, "lifecycles/s")
		if baseline > 0 {
			b.ReportMetric(rate/baseline, "x-textbook")
		}
	})
}

var textbookState = temporal.NewSearchAttributeKeyKeyword("State")

// textbookCase has three ordinary activities, an approval signal, and a search attribute per state.
func textbookCase(ctx workflow.Context, letter lazaret.DeadLetter) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Minute})
	step := func(state, activity string) error {
		if err := workflow.UpsertTypedSearchAttributes(ctx, textbookState.ValueSet(state)); err != nil || activity == "" {
			return err
		}
		return workflow.ExecuteActivity(ctx, activity, letter).Get(ctx, nil)
	}
	if err := step("investigating", "Investigate"); err != nil {
		return err
	}
	workflow.GetSignalChannel(ctx, "approve").Receive(ctx, nil)
	if err := step("reprocessing", "Replay"); err != nil {
		return err
	}
	if err := workflow.ExecuteActivity(ctx, "Verify", letter).Get(ctx, nil); err != nil {
		return err
	}
	return step("resolved", "")
}

type textbookActivities struct {
	sender      *azservicebus.Sender
	verifierURL string
}

func (textbookActivities) Investigate(letter lazaret.DeadLetter) (lazaret.Class, error) {
	class, _ := triage.Classify(letter.Failure)
	return class, nil
}

func (a textbookActivities) Replay(ctx context.Context, letter lazaret.DeadLetter) error {
	return a.sender.SendMessage(ctx, &azservicebus.Message{MessageID: &letter.Message.ID, Body: letter.Message.Body}, nil)
}

func (a textbookActivities) Verify(letter lazaret.DeadLetter) error {
	response, err := http.Post(a.verifierURL, "application/json", bytes.NewBufferString(`{"message_id": "`+letter.Message.ID+`"}`))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var answer lazaret.Answer
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Verdict == lazaret.Confirmed {
		return err
	}
	return errors.New("not confirmed yet")
}

func runTextbook(b *testing.B, count int) time.Duration {
	b.Helper()
	w, ctx := newWorld(b), b.Context()
	address := binary.StartTemporal(b, "--db-filename", "temporal.db", "--search-attribute", "State=Keyword")
	server := must[client.Client](b)(client.Dial(client.Options{HostPort: address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))}))
	defer server.Close()
	runner := worker.New(server, "textbook", worker.Options{MaxConcurrentWorkflowTaskPollers: 8, MaxConcurrentActivityTaskPollers: 8})
	runner.RegisterWorkflow(textbookCase)
	runner.RegisterActivity(&textbookActivities{must[*azservicebus.Sender](b)(w.bus.NewSender("orders", nil)), w.verifierURL})
	require.NoError(b, runner.Start())
	defer runner.Stop()
	receiver := must[*azservicebus.Receiver](b)(w.bus.NewReceiverForQueue("orders", &azservicebus.ReceiverOptions{SubQueue: azservicebus.SubQueueDeadLetter}))

	return timed(func() {
		var cases errgroup.Group
		cases.SetLimit(32)
		w.deadLetter(b, count)
		for taken := 0; taken < count; {
			for _, message := range must[[]*azservicebus.ReceivedMessage](b)(receiver.ReceiveMessages(ctx, 32, nil)) {
				taken++
				cases.Go(func() error {
					run, err := server.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: message.MessageID, TaskQueue: "textbook"}, textbookCase, lazaret.DeadLetter{
						Message: lazaret.Message{ID: message.MessageID, Body: message.Body}, Failure: lazaret.Failure{Description: *message.DeadLetterErrorDescription},
					})
					if err != nil {
						return err
					}
					return errors.Join(receiver.CompleteMessage(ctx, message, nil), server.SignalWorkflow(ctx, run.GetID(), "", "approve", nil), run.Get(ctx, nil))
				})
			}
		}
		require.NoError(b, cases.Wait())
	})
}
