package testsuite_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
	double "github.com/lazaret-dlq/lazaret/testsuite/servicebus"
)

// openOnQueue starts a shop with no verifier, whose replays go to a queue that nobody reads.
func openOnQueue(t *testing.T, options double.QueueOptions) (s *shop, namespace *double.Server) {
	t.Helper()
	s = openShop(t, withoutVerifier, func(source *config.Source) { namespace = publishToQueue(t, source, options) })
	return s, namespace
}

func captured(consumer string) lazaret.DeadLetter {
	l := letter("o1")
	l.Origin, l.Failure.Consumer = lazaret.Origin{Broker: "servicebus", Address: orders, EnqueuedAt: time.Now().Add(-time.Hour)}, consumer
	return l
}

func TestTwoCasesWithOneMessageIDShareTheWindowOfDuplicateDetection(t *testing.T) {
	t.Parallel()
	s, namespace := openOnQueue(t, double.QueueOptions{DuplicateWindow: 2 * time.Second})
	ids := s.Report(t, orders, captured("notifier"), captured("billing"))
	require.Equal(t, lazaret.Tally{lazaret.OutcomeUnverified: 2}, s.Recover(t, of(lazaret.Replay, ids...)).Progress.Outcomes)
	require.Equal(t, 2, namespace.Count(orders))
}

func TestAReplayReturnsToItsCaseOnlyFromTheConsumerThatItWasFor(t *testing.T) {
	t.Parallel()
	s, _ := openOnQueue(t, double.QueueOptions{})
	id := s.Report(t, orders, captured("notifier"))[0]
	s.Recover(t, of(lazaret.Replay, id))
	from := func(consumer string) lazaret.Receipt {
		l := captured(consumer)
		l.Message.Headers = []lazaret.Header{lazaret.StringHeader(lazaret.HeaderReplayID, lazaret.ReplayID(id, 1))}
		return s.receipt(t, l)
	}
	require.Equal(t, lazaret.Opened, from("billing").Result)
	require.Equal(t, lazaret.Receipt{CaseID: id, Result: lazaret.Returned}, from(""), "the broker itself names no consumer")
}
