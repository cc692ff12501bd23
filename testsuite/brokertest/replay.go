package brokertest

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"sync"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
	"github.com/lazaret-dlq/lazaret/config"
)

// SeedVariable names the environment variable that holds the first seed of the random messages.
// Without it, every run uses the same ones.
const SeedVariable = "LAZARET_TEST_SEED"

const randomMessages = 40

func (s *suite) randomMessagesSurviveCaptureRestartAndReplay() {
	seed := 0
	if text := os.Getenv(SeedVariable); text != "" {
		var err error
		seed, err = strconv.Atoi(text)
		require.NoError(s.t, err, SeedVariable)
	}
	defer func() {
		if s.t.Failed() {
			s.t.Logf("to start from the failing message, set %s=%d", SeedVariable, seed)
		}
	}()

	drain := StartDrain(s.t, s.open(), nil)
	restarted := s.open()
	for end := seed + randomMessages; seed < end; seed++ {
		sent := s.message(seed)
		sent.Headers, sent.Body = s.Headers.Example(seed), s.Bodies.Example(seed)
		s.fixture.DeadLetter(s.t, sent)
		letter := s.next(drain)
		s.requireCaptured(sent, letter.Message)

		replay := s.replayOf(letter, fmt.Sprint("replay-", seed))
		require.NoError(s.t, s.publish(restarted, s.resolve(restarted, letter.Origin), replay))
		s.requireDelivered(sent, replay.Stamp, s.fixture.Receive(s.t))
	}
}

func (s *suite) aReplayThatFailsAgainIsRecognised() {
	sent := s.message(1)
	letter, drain := s.capture(sent)
	restarted := s.open()

	for _, replayID := range []string{"replay-1", "replay-2"} {
		to := s.resolve(restarted, letter.Origin)
		require.NoError(s.t, s.publish(restarted, to, s.replayOf(letter, replayID)))
		s.fixture.FailNext(s.t)

		letter = s.next(drain)
		s.requireCaptured(sent, letter.Message)
		stamped, _ := letter.Message.Header(lazaret.HeaderReplayID)
		require.Equal(s.t, lazaret.StringHeader(lazaret.HeaderReplayID, replayID), stamped)
		if s.fixture.Address() != "" {
			require.Equal(s.t, to.Address, letter.Origin.Address)
		}
	}

	last := s.replayOf(letter, "replay-3")
	s.requireDelivered(sent, last.Stamp, s.deliver(last))
}

func (s *suite) stripsTheHeadersItIsToldTo() {
	want, sent := s.message(1), s.message(1)
	sent.Headers = append(sent.Headers, lazaret.StringHeader("failure-stack", "at Consumer.Handle()"))
	letter, _ := s.capture(sent)

	replay := s.replayOf(letter, "replay-1")
	replay.Strip = func(name string) bool { return name == "failure-stack" || s.Strip != nil && s.Strip(name) }
	s.requireDelivered(want, replay.Stamp, s.deliver(replay))
}

func (s *suite) publishesARewrittenMessage() {
	letter, _ := s.capture(s.message(1))
	want := s.message(2)
	want.Type = "OrderConfirmedV2"

	replay := s.replayOf(letter, "replay-1")
	replay.Rewritten = true
	replay.Message.ID, replay.Message.Type, replay.Message.Body = want.ID, want.Type, want.Body
	s.requireDelivered(want, replay.Stamp, s.deliver(replay))
}

func (s *suite) publishesAPushedMessageFromItsFields() {
	captured, _ := s.capture(s.message(1))
	opened := s.open()
	target := s.resolve(opened, captured.Origin).Target

	pushed := lazaret.DeadLetter{Message: s.message(2), Origin: lazaret.Origin{Address: "elsewhere"}}
	to, err := opened.Resolve(pushed.Origin, target)
	require.NoError(s.t, err)
	replay := s.replayOf(pushed, "replay-1")
	require.NoError(s.t, s.publish(opened, to, replay))
	s.requireDelivered(pushed.Message, replay.Stamp, s.fixture.Receive(s.t))
}

// The settings alone may name a destination, so Resolve need not fail.
func (s *suite) aPushedOriginNeverChoosesTheDestination() {
	opened := s.open()
	missing, err := opened.Resolve(lazaret.Origin{}, s.fixture.Missing())
	require.NoError(s.t, err)

	want, wantErr := opened.Resolve(lazaret.Origin{}, config.Target{})
	for _, address := range []string{s.fixture.Address(), missing.Address, "payments"} {
		got, err := opened.Resolve(lazaret.Origin{Address: address}, config.Target{})
		require.Equal(s.t, wantErr != nil, err != nil, "whether the origin %q is refused", address)
		require.Equal(s.t, want, got)
	}
}

func (s *suite) aMissingDestinationIsAnError() {
	sent := s.message(1)
	letter, _ := s.capture(sent)
	opened := s.open()
	missing, err := opened.Resolve(letter.Origin, s.fixture.Missing())
	require.NoError(s.t, err)
	origin := s.resolve(opened, letter.Origin)
	require.NotEqual(s.t, origin.Name, missing.Name)

	err = s.publish(opened, missing, s.replayOf(letter, "replay-1"))
	require.Error(s.t, err)
	require.NotErrorIs(s.t, err, lazaret.ErrUncertain)

	replay := s.replayOf(letter, "replay-2")
	require.NoError(s.t, s.publish(opened, origin, replay), "the next publish is unharmed")
	s.requireDelivered(sent, replay.Stamp, s.fixture.Receive(s.t))
}

func (s *suite) concurrentPublishesArriveOnceEach() {
	const callers = 32
	letter, _ := s.capture(s.message(0))
	opened := s.open()
	to := s.resolve(opened, letter.Origin)

	var wait sync.WaitGroup
	sent, errs := make([]lazaret.Message, callers), make([]error, callers)
	for i := range callers {
		sent[i] = s.message(i + 1)
		replay := s.replayOf(letter, fmt.Sprint("replay-", i))
		replay.Rewritten, replay.Message.ID, replay.Message.Body = true, sent[i].ID, sent[i].Body
		wait.Go(func() { errs[i] = s.publish(opened, to, replay) })
	}
	wait.Wait()

	received := make([]lazaret.Message, callers)
	for i := range callers {
		require.NoError(s.t, errs[i])
		received[i] = s.fixture.Receive(s.t)
	}
	require.ElementsMatch(s.t, bodies(sent), bodies(received))
}

func (s *suite) replayOf(letter lazaret.DeadLetter, replayID string) broker.Outgoing {
	return broker.Outgoing{
		Message:  letter.Message,
		Origin:   letter.Origin,
		ReplayID: replayID,
		Strip:    s.Strip,
		Stamp: []lazaret.Header{
			lazaret.StringHeader(lazaret.HeaderCaseID, "case-1"),
			lazaret.StringHeader(lazaret.HeaderReplayID, replayID),
			lazaret.StringHeader(lazaret.HeaderApprovedBy, "bob"),
			lazaret.StringHeader(lazaret.HeaderReason, "consumer_defect"),
			lazaret.StringHeader(lazaret.HeaderReplayedAt, "2027-01-02T10:00:00Z"),
		},
	}
}

func (s *suite) resolve(opened broker.Broker, origin lazaret.Origin) broker.Destination {
	to, err := opened.Resolve(origin, s.fixture.Source().ReplayTo)
	require.NoError(s.t, err)
	require.NotEmpty(s.t, to.Name)
	return to
}

func (s *suite) publish(opened broker.Broker, to broker.Destination, message broker.Outgoing) error {
	ctx, cancel := context.WithTimeout(s.t.Context(), Patience)
	defer cancel()
	return opened.Publish(ctx, to, message)
}

// deliver publishes from a fresh Open, and returns what the consumer gets.
func (s *suite) deliver(message broker.Outgoing) lazaret.Message {
	restarted := s.open()
	require.NoError(s.t, s.publish(restarted, s.resolve(restarted, message.Origin), message))
	return s.fixture.Receive(s.t)
}
