package brokertest

import (
	"context"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
)

func (s *suite) capturesTheMessageAndItsOrigin() {
	sent := s.message(1)
	letter, _ := s.capture(sent)

	s.requireCaptured(sent, letter.Message)
	require.NotEmpty(s.t, letter.Message.Native)
	require.Equal(s.t, s.Adapter.Kind, letter.Origin.Broker)
	require.Equal(s.t, s.fixture.Address(), letter.Origin.Address)
	require.Equal(s.t, s.Capabilities.DeliveryID, letter.Origin.DeliveryID != "", "whether there is a delivery id")
	if s.Capabilities.DeliveryID {
		require.False(s.t, letter.Origin.Redelivered)
	}
	require.Empty(s.t, letter.Losses)
}

func (s *suite) acknowledgesEachDeadLetterOnceKept() {
	sent := s.deadLetters(25)
	drain := StartDrain(s.t, s.open(), nil)

	kept := s.take(drain, len(sent))
	AwaitUnacknowledged(s.t, s.fixture, 0)

	require.ElementsMatch(s.t, bodies(sent), bodies(kept))
	if s.Capabilities.Ordered {
		require.Equal(s.t, bodies(sent), bodies(kept))
	}
	require.Empty(s.t, drain.letters, "a dead letter was kept twice")
}

func (s *suite) holdsDeadLettersWhileTheStoreIsDown() {
	sent := s.deadLetters(5)
	keep, endOutage := Outage()
	drain := StartDrain(s.t, s.open(), keep)

	kept := s.take(drain, 1)
	require.Equal(s.t, len(sent), s.fixture.Unacknowledged(s.t))
	endOutage()

	kept = append(kept, s.take(drain, len(sent)-1)...)
	AwaitUnacknowledged(s.t, s.fixture, 0)
	require.ElementsMatch(s.t, bodies(sent), bodies(kept))
}

func (s *suite) losesNothingThatWasNotKept() {
	sent := s.deadLetters(5)
	s.interruptedDrain(Unavailable)

	drain := StartDrain(s.t, s.open(), nil)
	require.ElementsMatch(s.t, bodies(sent), bodies(s.take(drain, len(sent))))
}

// The adapter may or may not acknowledge the kept batch on its way out, but no more than that.
func (s *suite) losesNothingWhenStoppedBeforeAcknowledging() {
	missing := map[string]bool{}
	for _, body := range bodies(s.deadLetters(25)) {
		missing[body] = true
	}
	kept := make(chan []lazaret.DeadLetter, 1)
	s.interruptedDrain(func(ctx context.Context, letters []lazaret.DeadLetter) error {
		<-ctx.Done()
		select {
		case kept <- letters:
			return nil
		default:
			return ctx.Err()
		}
	})
	for _, letter := range <-kept {
		delete(missing, string(letter.Message.Body))
	}

	drain := StartDrain(s.t, s.open(), nil)
	for len(missing) > 0 {
		delete(missing, string(drain.Next(s.t).Message.Body))
	}
	AwaitUnacknowledged(s.t, s.fixture, 0)
}

func (s *suite) marksARedelivery() {
	sent := s.deadLetters(1)[0]
	first := s.interruptedDrain(Unavailable)

	drain := StartDrain(s.t, s.open(), nil)
	again := s.next(drain)
	s.requireCaptured(sent, again.Message)
	if !s.Capabilities.DeliveryID {
		require.True(s.t, again.Origin.Redelivered)
		return
	}
	require.Equal(s.t, first.Origin.DeliveryID, again.Origin.DeliveryID)

	s.fixture.DeadLetter(s.t, sent)
	require.NotEqual(s.t, first.Origin.DeliveryID, s.next(drain).Origin.DeliveryID, "a twin is another delivery")
}

func (s *suite) missingRightsLoseNothingAndNameTheCause() {
	forbidder, ok := s.fixture.(Forbidder)
	require.True(s.t, ok, "the fixture is no Forbidder; set Capabilities.NoRights if the server has no rights to take away")
	sent := s.deadLetters(1)[0]
	letter := s.interruptedDrain(Unavailable)

	denial := forbidder.Forbid(s.t)
	denied := Open(s.t, s.Adapter, denial.Source)
	drain := StartDrain(s.t, denied, nil)
	drainErr := drain.Problem(s.t)
	drain.Stop(s.t)
	publishErr := s.publish(denied, s.resolve(denied, letter.Origin), s.replayOf(letter, "replay-1"))

	for _, err := range []error{drainErr, publishErr} {
		require.Error(s.t, err)
		require.Contains(s.t, strings.ToLower(err.Error()), strings.ToLower(denial.Cause))
		if denial.Secret != "" {
			require.NotContains(s.t, err.Error(), denial.Secret)
		}
	}
	require.NotErrorIs(s.t, publishErr, lazaret.ErrUncertain)

	if denial.Lift != nil {
		denial.Lift()
	}
	s.requireCaptured(sent, s.next(StartDrain(s.t, s.open(), nil)).Message)
}

// interruptedDrain stops the process, as it were, once a first dead letter has reached keep.
func (s *suite) interruptedDrain(keep KeepFunc) lazaret.DeadLetter {
	opened, err := s.Adapter.Open(s.fixture.Source())
	require.NoError(s.t, err)
	drain := StartDrain(s.t, opened, keep)
	first := s.next(drain)
	drain.Stop(s.t)
	require.NoError(s.t, opened.Close())
	if releaser, ok := s.fixture.(Releaser); ok {
		releaser.Release(s.t)
	}
	return first
}

func (s *suite) take(drain *Drain, count int) []lazaret.Message {
	messages := make([]lazaret.Message, count)
	for i := range messages {
		messages[i] = drain.Next(s.t).Message
	}
	return messages
}
