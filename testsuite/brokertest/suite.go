package brokertest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
)

// Run checks the adapter against the contract, in parallel subtests with a fixture each.
func Run(t *testing.T, harness Harness) {
	t.Helper()
	harness.Headers = cmp.Or(harness.Headers, Headers(CommonValues()))
	harness.Bodies = cmp.Or(harness.Bodies, BinaryBodies())
	for _, test := range []struct {
		name string
		run  func(*suite)
	}{
		{"CapturesTheMessageAndItsOrigin", (*suite).capturesTheMessageAndItsOrigin},
		{"AcknowledgesEachDeadLetterOnceKept", (*suite).acknowledgesEachDeadLetterOnceKept},
		{"HoldsDeadLettersWhileTheStoreIsDown", (*suite).holdsDeadLettersWhileTheStoreIsDown},
		{"LosesNothingThatWasNotKept", (*suite).losesNothingThatWasNotKept},
		{"LosesNothingWhenStoppedBeforeAcknowledging", (*suite).losesNothingWhenStoppedBeforeAcknowledging},
		{"MarksARedelivery", (*suite).marksARedelivery},
		{"MissingRightsLoseNothingAndNameTheCause", (*suite).missingRightsLoseNothingAndNameTheCause},
		{"RandomMessagesSurviveCaptureRestartAndReplay", (*suite).randomMessagesSurviveCaptureRestartAndReplay},
		{"AReplayThatFailsAgainIsRecognised", (*suite).aReplayThatFailsAgainIsRecognised},
		{"StripsTheHeadersItIsToldTo", (*suite).stripsTheHeadersItIsToldTo},
		{"PublishesARewrittenMessage", (*suite).publishesARewrittenMessage},
		{"PublishesAPushedMessageFromItsFields", (*suite).publishesAPushedMessageFromItsFields},
		{"APushedOriginNeverChoosesTheDestination", (*suite).aPushedOriginNeverChoosesTheDestination},
		{"AMissingDestinationIsAnError", (*suite).aMissingDestinationIsAnError},
		{"ConcurrentPublishesArriveOnceEach", (*suite).concurrentPublishesArriveOnceEach},
	} {
		if harness.Capabilities.NoRights && strings.HasPrefix(test.name, "MissingRights") {
			continue
		}
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			test.run(&suite{Harness: harness, t: t, fixture: harness.NewFixture(t)})
		})
	}
}

// suite is the state of one test.
type suite struct {
	Harness

	t       *testing.T
	fixture Fixture
}

func (s *suite) open() broker.Broker {
	return Open(s.t, s.Adapter, s.fixture.Source())
}

// message returns a plain message that differs for each number.
func (s *suite) message(number int) lazaret.Message {
	message := lazaret.Message{
		Headers: []lazaret.Header{lazaret.StringHeader("tenant", "acme")},
		Body:    fmt.Appendf(nil, `{"order": %d}`, number),
	}
	if s.Capabilities.MessageID {
		message.ID = fmt.Sprint("event-", number)
	}
	if s.Capabilities.MessageType {
		message.Type = "OrderConfirmed"
	}
	if s.Capabilities.Properties {
		message.ContentType, message.CorrelationID = "application/json", "checkout-7"
	}
	return message
}

// deadLetters puts that many plain messages in the dead-letter queue.
func (s *suite) deadLetters(count int) []lazaret.Message {
	messages := make([]lazaret.Message, count)
	for i := range messages {
		messages[i] = s.message(i)
	}
	s.fixture.DeadLetter(s.t, messages...)
	AwaitUnacknowledged(s.t, s.fixture, count)
	return messages
}

// next returns the next dead letter as the engine would read it back from its store.
func (s *suite) next(drain *Drain) lazaret.DeadLetter {
	letter := drain.Next(s.t)
	if s.Read != nil {
		s.Read(&letter)
	}
	encoded, err := json.Marshal(letter)
	require.NoError(s.t, err)
	var stored lazaret.DeadLetter
	require.NoError(s.t, json.Unmarshal(encoded, &stored))
	if len(letter.Message.Body) == 0 {
		// Whether an empty body is nil is the store's to remember, not the adapter's.
		stored.Message.Body = letter.Message.Body
	}
	return stored
}

// capture dead-letters the message and drains it. The drain goes on.
func (s *suite) capture(message lazaret.Message) (lazaret.DeadLetter, *Drain) {
	s.fixture.DeadLetter(s.t, message)
	drain := StartDrain(s.t, s.open(), nil)
	return s.next(drain), drain
}

// requireSame compares all that the broker carries, apart from the headers.
func (s *suite) requireSame(want, got lazaret.Message) {
	s.t.Helper()
	require.Equal(s.t, string(want.Body), string(got.Body), "body")
	if s.Capabilities.NilBody {
		require.Equal(s.t, want.Body == nil, got.Body == nil, "whether the body is nil")
	}
	if s.Capabilities.MessageID {
		require.Equal(s.t, want.ID, got.ID, "id")
	}
	if s.Capabilities.MessageType {
		require.Equal(s.t, want.Type, got.Type, "type")
	}
	if s.Capabilities.Properties {
		require.Equal(s.t, want.ContentType, got.ContentType, "content type")
		require.Equal(s.t, want.CorrelationID, got.CorrelationID, "correlation id")
	}
}

// requireCaptured allows for the headers that dead-lettering adds.
func (s *suite) requireCaptured(sent, got lazaret.Message) {
	s.t.Helper()
	s.requireSame(sent, got)
	s.requireHeaders(sent.Headers, got.Headers, func(string) bool { return true })
}

// requireDelivered allows for no other header than further ones of Lazaret's own.
func (s *suite) requireDelivered(want lazaret.Message, stamp []lazaret.Header, got lazaret.Message) {
	s.t.Helper()
	s.requireSame(want, got)
	s.requireHeaders(slices.Concat(want.Headers, stamp), got.Headers, func(name string) bool {
		return strings.HasPrefix(name, "lazaret-")
	})
}

func (s *suite) requireHeaders(want, got []lazaret.Header, mayBeExtra func(name string) bool) {
	s.t.Helper()
	got = slices.DeleteFunc(slices.Clone(got), func(header lazaret.Header) bool {
		wanted := slices.ContainsFunc(want, func(other lazaret.Header) bool { return other.Name == header.Name })
		return !wanted && mayBeExtra(header.Name)
	})
	require.Equal(s.t, byName(want), byName(got), "headers")
}

// byName sorts headers at every depth. Repeats and the unnamed items of a list keep their order.
func byName(headers []lazaret.Header) []lazaret.Header {
	var sorted []lazaret.Header
	for _, header := range headers {
		header.Items = byName(header.Items)
		sorted = append(sorted, header)
	}
	slices.SortStableFunc(sorted, func(a, b lazaret.Header) int { return cmp.Compare(a.Name, b.Name) })
	return sorted
}

func bodies(messages []lazaret.Message) []string {
	texts := make([]string, len(messages))
	for i, message := range messages {
		texts[i] = string(message.Body)
	}
	return texts
}
