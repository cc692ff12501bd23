package sqs_test

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	awssqs "github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/testsuite/brokertest"
	fake "github.com/lazaret-dlq/lazaret/testsuite/sqs"
)

func mixedAttributes(count int) attributes {
	mixed := attributes{
		"blob":  attribute("Binary.gif", "\xFF\x00"),
		"count": attribute("Number.int", "7"),
		"price": attribute("Number", "12345678901234567890123456789012345.678"),
	}
	for i := len(mixed); i < count; i++ {
		mixed[fmt.Sprint("text", i)] = text("value")
	}
	return mixed
}

func tenAttributesArriveUnchanged(t *testing.T, f *fixture) {
	t.Helper()
	letter := f.captureSent(t, "full", mixedAttributes(10))

	require.Len(t, letter.Losses, 1)
	require.Contains(t, letter.Losses[0], "no room")
	require.True(t, letter.Origin.NoRoomForStamp)
	require.Equal(t, []lazaret.Header{
		{Name: "blob", Type: lazaret.TypeBytes, Value: "/wA="},
		{Name: "count", Type: lazaret.TypeInt, Value: "7"},
		{Name: "price", Type: "number", Value: "12345678901234567890123456789012345.678"},
	}, letter.Message.Headers[:3])
	require.Equal(t, mixedAttributes(10), f.replay(t, letter).MessageAttributes)
}

func TestTenAttributesArriveUnchangedWithNoEleventh(t *testing.T) {
	t.Parallel()
	tenAttributesArriveUnchanged(t, newFake(t, standard).fixture)
}

func TestTheLastFreeAttributeGoesToTheReplayID(t *testing.T) {
	t.Parallel()
	f := newFake(t, standard)
	returned := mixedAttributes(9)
	returned[lazaret.HeaderApprovedBy] = text("the approver of an earlier replay")
	letter := f.captureSent(t, "nearly full", returned)

	require.Empty(t, letter.Losses)
	want := mixedAttributes(9)
	want[lazaret.HeaderReplayID] = text("replay-1")
	require.Equal(t, want, f.replay(t, letter).MessageAttributes)
}

func TestAMessageAtTheSizeLimitIsReplayedWithoutTheStamp(t *testing.T) {
	t.Parallel()
	f := newFake(t, standard)
	letter := f.captureSent(t, strings.Repeat("x", 1<<20), nil)

	require.Contains(t, letter.Losses[0], "no room")
	require.True(t, letter.Origin.NoRoomForStamp)
	replayed := f.replay(t, letter)
	require.Len(t, *replayed.Body, 1<<20)
	require.Empty(t, replayed.MessageAttributes)
}

func eachMessageMeetsTheSizeLimitAlone(t *testing.T, f *fixture) {
	t.Helper()
	for range 10 {
		require.NoError(t, f.publish(t, f.workURL, pushed(strings.Repeat("x", 200<<10))))
	}
	require.Equal(t, 10, f.count(t, f.workURL))

	small := f.createQueue(t, "small", map[string]string{"MaximumMessageSize": "2048"})
	require.NoError(t, f.publish(t, small, pushed(strings.Repeat("x", 1<<10))))
	err := f.publish(t, small, pushed(strings.Repeat("x", 3<<10)))
	require.ErrorIs(t, err, lazaret.ErrPermanent)
	require.ErrorContains(t, err, "Message must be shorter than 2048 bytes")
	require.Equal(t, 1, f.count(t, small))
}

func TestEachMessageMeetsTheSizeLimitAlone(t *testing.T) {
	t.Parallel()
	eachMessageMeetsTheSizeLimitAlone(t, newFake(t, standard).fixture)
}

func TestASmallQueueTakesTheReplayIDAlone(t *testing.T) {
	t.Parallel()
	f := newFake(t, standard)
	small := f.createQueue(t, "small", map[string]string{"MaximumMessageSize": "1024"})

	require.NoError(t, f.publish(t, small, pushed(strings.Repeat("x", 990))))

	require.Equal(t, attributes{lazaret.HeaderReplayID: text("replay-1")}, f.consume(t, small).MessageAttributes)
}

func fifoReplaysKeepTheirGroupsAndArrive(t *testing.T, f *fixture) {
	t.Helper()
	bodies := []string{"g1-a", "g2-a", "g1-b", "g2-b"}
	for _, body := range bodies {
		f.send(t, f.workURL, awssqs.SendMessageInput{MessageBody: &body, MessageGroupId: new(body[:2])})
	}
	drain := brokertest.StartDrain(t, f.open(t), nil)

	for round := range 2 {
		f.failAll(t)
		letters := map[string]lazaret.DeadLetter{}
		for range bodies {
			letter := drain.Next(t)
			letters[string(letter.Message.Body)] = letter
		}
		require.Less(t, *letters["g1-a"].Origin.Sequence, *letters["g1-b"].Origin.Sequence)
		require.Less(t, *letters["g2-a"].Origin.Sequence, *letters["g2-b"].Origin.Sequence)
		for _, body := range bodies {
			require.Equal(t, body[:2], letters[body].Message.OrderingKey)
			for range 2 { // The second is a retry of the same attempt.
				require.NoError(t, f.publish(t, f.workURL, replayOf(letters[body], fmt.Sprint(body, " in round ", round))))
			}
		}
		require.Equal(t, len(bodies), f.count(t, f.workURL))
	}
	for _, body := range bodies {
		replayed := f.consume(t, f.workURL)
		require.Equal(t, []string{body, body[:2]}, []string{*replayed.Body, replayed.Attributes["MessageGroupId"]})
	}
}

func TestFIFOReplaysKeepTheirGroupsAndEachAttemptArrivesOnce(t *testing.T) {
	t.Parallel()
	fifoReplaysKeepTheirGroupsAndArrive(t, newFake(t, fifo).fixture)
}

func TestTheTraceAndAFairQueuesGroupAreReplayed(t *testing.T) {
	t.Parallel()
	f := newFake(t, standard)
	f.send(t, f.workURL, awssqs.SendMessageInput{
		MessageBody: new("traced"), MessageGroupId: new("tenant-1"),
		MessageSystemAttributes: map[string]types.MessageSystemAttributeValue{"AWSTraceHeader": {DataType: new("String"), StringValue: new("Root=1")}},
	})
	f.failAll(t)
	letter := brokertest.StartDrain(t, f.open(t), nil).Next(t)

	require.Empty(t, letter.Message.OrderingKey, "a standard queue promises no order")
	system := f.replay(t, letter).Attributes
	require.Equal(t, []string{"Root=1", "tenant-1"}, []string{system["AWSTraceHeader"], system["MessageGroupId"]})
}

func TestTheFirstNativeFormStaysReadable(t *testing.T) {
	t.Parallel()
	f := newFake(t, fifo)
	const fields = `{"message_id":"m","attributes":{"a":{"type":"Binary","binary":"/w=="},"b":{"type":"Number.int","text":"1"}},"system":{"MessageGroupId":"g"}}`
	letter := lazaret.DeadLetter{Message: lazaret.Message{Body: []byte("old"), Native: []byte("sqs/1\n" + fields)}}

	replayed := f.replay(t, letter)

	require.Equal(t, stamped(attributes{"a": attribute("Binary", "\xFF"), "b": attribute("Number.int", "1")}), replayed.MessageAttributes)
	require.Equal(t, "g", replayed.Attributes["MessageGroupId"])
	letter.Message.Native = []byte("sqs/2\n" + fields)
	require.ErrorIs(t, f.publish(t, f.workURL, replayOf(letter, "replay-2")), lazaret.ErrPermanent)
}

func TestWhatSQSCannotCarryIsRefusedWhole(t *testing.T) {
	t.Parallel()
	f := newFake(t, standard)
	var eleven []lazaret.Header
	for i := range 11 {
		eleven = append(eleven, lazaret.StringHeader(fmt.Sprint("h", i), "private"))
	}
	for name, message := range map[string]lazaret.Message{
		"no body":             {},
		"a binary body":       {Body: []byte("private\xFF")},
		"a control character": {Body: []byte("private\x00")},
		"an empty header":     {Body: []byte("private"), Headers: []lazaret.Header{lazaret.StringHeader("empty", "")}},
		"eleven headers":      {Body: []byte("private"), Headers: eleven},
	} {
		err := f.publish(t, f.workURL, replayOf(lazaret.DeadLetter{Message: message}, "replay-1"))
		require.ErrorIs(t, err, lazaret.ErrPermanent, name)
		require.NotContains(t, err.Error(), "private", name)
	}
	require.Zero(t, f.count(t, f.workURL))
}

func TestAFailedPublishIsSentOnceAndSaysWhetherItMayHaveArrived(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		fault   fake.Fault
		want    error
		arrived int
	}{
		"a lost answer":  {fake.Fault{HangUp: true}, lazaret.ErrUncertain, 1},
		"a server error": {fake.Fault{Status: 500, Code: "InternalError"}, lazaret.ErrUncertain, 0},
		"throttling":     {fake.Fault{Code: "RequestThrottled"}, nil, 0},
		"an old token":   {fake.Fault{Status: 403, Code: "ExpiredToken"}, nil, 0},
		"a denied key":   {fake.Fault{Code: "KmsAccessDenied"}, lazaret.ErrPermanent, 0},
	} {
		f := newFake(t, standard)
		f.server.Inject("SendMessage", test.fault)

		requireKind(t, test.want, f.publish(t, f.workURL, pushed("once")), name)
		require.Equal(t, 1, f.server.Requests("SendMessage"), name)
		require.Equal(t, test.arrived, f.count(t, f.workURL), name)
	}
}

func TestAPublishThatNeverConnectsMayBeTriedAgain(t *testing.T) {
	t.Parallel()
	f := newFake(t, standard)
	untrusted := httptest.NewTLSServer(f.server)
	defer untrusted.Close()
	f.settings.Endpoint = untrusted.URL

	requireKind(t, nil, f.publish(t, f.workURL, pushed("later")), "an untrusted certificate")
}

// requireKind takes nil for a failure that may be tried again.
func requireKind(t *testing.T, want, got error, name string) {
	t.Helper()
	require.Error(t, got, name)
	if want != nil {
		require.ErrorIs(t, got, want, name)
		return
	}
	require.NotErrorIs(t, got, lazaret.ErrUncertain, name)
	require.NotErrorIs(t, got, lazaret.ErrPermanent, name)
}

func TestTheTypedHeadersOfAPushedMessageBecomeAttributes(t *testing.T) {
	t.Parallel()
	replayed := newFake(t, fifo).replay(t, lazaret.DeadLetter{Message: lazaret.Message{
		Body: []byte("typed"), OrderingKey: "not a group id", Headers: []lazaret.Header{
			{Name: "count", Type: lazaret.TypeInt, Value: "7"},
			{Name: "raw", Type: lazaret.TypeBytes, Value: "/wA="},
			{Name: "urgent", Type: lazaret.TypeBool, Value: "true"},
		},
	}})

	want := attributes{"count": attribute("Number", "7"), "raw": attribute("Binary", "\xFF\x00"), "urgent": text("true")}
	require.Equal(t, stamped(want), replayed.MessageAttributes)
	require.Regexp(t, "^[0-9a-f]{64}$", replayed.Attributes["MessageGroupId"])
}

func TestANewIDReplacesThePackedOne(t *testing.T) {
	t.Parallel()
	f := newFake(t, standard)
	const pack = "NServiceBus.AmazonSQS.Headers"
	message := replayOf(f.captureSent(t, "body", attributes{pack: text(`{"NServiceBus.MessageId":"old"}`)}), "replay-1")
	message.Stamp = []lazaret.Header{lazaret.StringHeader("NServiceBus.MessageId", "new")}

	require.NoError(t, f.publish(t, f.workURL, message))

	require.Equal(t, attributes{pack: text(`{"NServiceBus.MessageId":"new"}`)}, f.consume(t, f.workURL).MessageAttributes)
}

func TestAProducersLazaretAttributesAreReplayed(t *testing.T) {
	t.Parallel()
	f := newFake(t, standard)
	own := attributes{"lazaret-contract": text("order.v2"), "lazaret-causation-id": text("m0")}

	replayed := f.replay(t, f.captureSent(t, "body", own))

	require.Equal(t, stamped(own), replayed.MessageAttributes)
}

func TestTheStampLeavesAFrameworkThePlacesOfItsFailureAttributes(t *testing.T) {
	t.Parallel()
	for _, own := range []int{6, 7} {
		f := newFake(t, standard)
		failed := mixedAttributes(own)
		for i := range 3 {
			failed[fmt.Sprint("fault", i)] = text("boom")
		}
		message := replayOf(f.captureSent(t, "body", failed), "replay-1")
		message.Stamp = []lazaret.Header{lazaret.StringHeader(lazaret.HeaderReplayID, "replay-1"), lazaret.StringHeader(lazaret.HeaderCaseID, "c-1")}
		message.Strip = func(name string) bool { return strings.HasPrefix(name, "fault") }

		require.NoError(t, f.publish(t, f.workURL, message))

		want := mixedAttributes(own)
		want[lazaret.HeaderReplayID] = text("replay-1")
		require.Equal(t, want, f.consume(t, f.workURL).MessageAttributes)
	}
}
