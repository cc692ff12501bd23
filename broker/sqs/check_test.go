package sqs_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
	"github.com/lazaret-dlq/lazaret/broker/sqs"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/testsuite/brokertest"
	fake "github.com/lazaret-dlq/lazaret/testsuite/sqs"
)

// check returns the text of the findings, by severity.
func check(t *testing.T, source config.Source) map[broker.Severity]string {
	t.Helper()
	checker, ok := brokertest.Open(t, sqs.Adapter(), source).(broker.Checker)
	require.True(t, ok)
	texts := map[broker.Severity]string{}
	for _, finding := range checker.Check(t.Context()) {
		texts[finding.Severity] += finding.Text + "\n"
	}
	return texts
}

func peekAndCheckTakeNoMessage(t *testing.T, f *fixture) {
	t.Helper()
	f.DeadLetter(t, numbered(3)...)
	peeker, ok := f.open(t).(broker.Peeker)
	require.True(t, ok)

	backlog, err := peeker.Peek(t.Context(), func(lazaret.DeadLetter) bool { panic("a message was shown") })
	require.NoError(t, err)
	require.Equal(t, broker.Backlog{Count: 3, CountOnly: true}, backlog)
	found := check(t, f.Source())
	require.Empty(t, found[broker.Problem])
	require.Contains(t, found[broker.Warning], "The dead-letter retention (96h) is no longer than that of "+f.Address())

	require.Equal(t, "3", f.describe(t, f.settings.QueueURL)["ApproximateNumberOfMessages"])
	require.Zero(t, f.count(t, f.workURL))
}

func TestPeekAndCheckTakeNoMessage(t *testing.T) {
	t.Parallel()
	peekAndCheckTakeNoMessage(t, newFake(t, standard).fixture)
}

func TestRetentionIsSoundWhenLongerOrRestarted(t *testing.T) {
	t.Parallel()
	restarted := check(t, newFake(t, fifo).Source())
	require.Len(t, restarted, 1)
	require.Contains(t, restarted[broker.OK], "starts a new 96h")

	f := newFake(t, standard)
	f.settings.QueueURL = f.createQueue(t, "long", map[string]string{"MessageRetentionPeriod": "1209600"})
	f.createQueue(t, "work", map[string]string{"RedrivePolicy": f.redriveTo(t, f.settings.QueueURL)})
	longer := check(t, f.Source())
	require.Len(t, longer, 1)
	require.Contains(t, longer[broker.OK], "(336h) is longer")
}

func TestCheckNamesEachMissingRight(t *testing.T) {
	t.Parallel()
	for request, right := range map[string]string{
		"GetQueueAttributes":           "cannot be reached",
		"ListDeadLetterSourceQueues":   "Retention was not compared",
		"ReceiveMessage":               "lacks sqs:ReceiveMessage",
		"DeleteMessageBatch":           "lacks sqs:DeleteMessage",
		"ChangeMessageVisibilityBatch": "lacks sqs:ChangeMessageVisibility",
		"SendMessageBatch":             "lacks sqs:SendMessage on queue orders-",
	} {
		f := newFake(t, standard)
		f.server.Inject(request, fake.Fault{Status: 403, Code: "AccessDeniedException"})
		found := check(t, f.Source())
		require.Contains(t, found[broker.Problem]+found[broker.Warning], right)
	}
}

func TestCheckExplainsRiskySettings(t *testing.T) {
	t.Parallel()
	f := newFake(t, standard)
	f.settings.QueueURL = f.workURL
	source := f.Source()
	source.Destinations = map[string]config.Target{"gone": f.Missing(), "sns": {Topic: "orders"}}

	found := check(t, source)

	require.Contains(t, found[broker.Warning], "has a redrive policy itself")
	require.Contains(t, found[broker.Warning], "No queue redrives to")
	require.Contains(t, found[broker.Problem], "Queue missing does not exist")
	require.Contains(t, found[broker.Problem], "a queue, not a topic")
}
