package sqs_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/testsuite/brokertest"
	fake "github.com/lazaret-dlq/lazaret/testsuite/sqs"
)

func numbered(count int) (messages []lazaret.Message) {
	for i := range count {
		messages = append(messages, lazaret.Message{ID: fmt.Sprint(i), Body: fmt.Append(nil, i)})
	}
	return messages
}

func TestVisibilityIsExtendedWhileTheStoreIsDown(t *testing.T) {
	t.Parallel()
	f := newFake(t, standard)
	f.settings.VisibilityTimeout = lazaret.Duration(time.Second)
	f.DeadLetter(t, numbered(1)...)
	keep, endOutage := brokertest.Outage()
	brokertest.StartDrain(t, f.open(t), keep).Next(t)

	// Only an extension can hide the message again, since the one receiver is waiting for the store.
	for range 3 {
		f.server.Reveal()
		require.Eventually(t, func() bool {
			return f.describe(t, f.settings.QueueURL)["ApproximateNumberOfMessagesNotVisible"] == "1"
		}, brokertest.Patience, 10*time.Millisecond)
	}
	endOutage()
	brokertest.AwaitUnacknowledged(t, f, 0)
}

func TestAFailedExtensionIsTold(t *testing.T) {
	t.Parallel()
	f := newFake(t, standard)
	f.settings.VisibilityTimeout = lazaret.Duration(time.Second)
	f.DeadLetter(t, numbered(1)...)
	f.server.Inject("ChangeMessageVisibilityBatch", fake.Fault{Code: "MessageNotInflight", FirstEntry: true})

	require.ErrorContains(t, brokertest.StartDrain(t, f.open(t), brokertest.Unavailable).Problem(t), "MessageNotInflight")
}

func TestAStoppedDrainHandsItsMessagesBack(t *testing.T) {
	t.Parallel()
	f := newFake(t, standard)
	f.settings.VisibilityTimeout = lazaret.Duration(time.Hour)
	f.DeadLetter(t, numbered(1)...)
	drain := brokertest.StartDrain(t, f.open(t), brokertest.Unavailable)
	drain.Next(t)

	drain.Stop(t)

	require.Equal(t, "0", *f.consume(t, f.settings.QueueURL).Body)
}

func TestAnEntryThatFailsToDeleteIsTriedAgain(t *testing.T) {
	t.Parallel()
	f := newFake(t, standard)
	f.settings.VisibilityTimeout = lazaret.Duration(time.Hour)
	f.DeadLetter(t, numbered(3)...)
	f.server.Inject("DeleteMessageBatch", fake.Fault{Times: 1, Code: "InternalError", FirstEntry: true})

	brokertest.StartDrain(t, f.open(t), nil)

	brokertest.AwaitUnacknowledged(t, f, 0)
	require.Equal(t, 2, f.server.Requests("DeleteMessageBatch"))
}

func TestAMessageThatStaysUndeletedIsToldAndComesAgain(t *testing.T) {
	t.Parallel()
	for _, fault := range []fake.Fault{{Code: "InternalError", FirstEntry: true}, {Code: "AccessDeniedException"}} {
		f := newFake(t, standard)
		f.DeadLetter(t, numbered(1)...)
		lift := f.server.Inject("DeleteMessageBatch", fault)
		drain := brokertest.StartDrain(t, f.open(t), nil)
		first := drain.Next(t)
		require.ErrorContains(t, drain.Problem(t), fault.Code)
		drain.Stop(t)

		lift()
		again := brokertest.StartDrain(t, f.open(t), nil)
		// The first drain's last long poll may linger on the server, and take the message once more.
		require.Eventually(t, func() bool {
			f.server.Reveal()
			return f.Unacknowledged(t) == 0
		}, brokertest.Patience, 100*time.Millisecond)
		require.Equal(t, first.Origin.DeliveryID, again.Next(t).Origin.DeliveryID)
	}
}

func TestAMissingQueueNeverPassesForAnEmptyOne(t *testing.T) {
	t.Parallel()
	f := newFake(t, standard)
	f.settings.QueueURL += "-missing"

	require.ErrorContains(t, brokertest.StartDrain(t, f.open(t), nil).Problem(t), "QueueDoesNotExist")
}
