package sqs_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/internal/frameworks"
	"github.com/lazaret-dlq/lazaret/testsuite/brokertest"
)

func headerValue(letter lazaret.DeadLetter, name string) string {
	header, _ := letter.Message.Header(name)
	return header.Value
}

func TestOnlyAFIFOQueueTellsWhenAMessageFailed(t *testing.T) {
	t.Parallel()
	for _, suffix := range []string{standard, fifo} {
		f := newFake(t, suffix)
		f.settings.IDAttribute, f.settings.OriginQueue = "", "outranked"
		f.DeadLetter(t, lazaret.Message{ID: "1", Body: []byte("dead")})

		letter := brokertest.StartDrain(t, f.open(t), nil).Next(t)

		require.Equal(t, f.Address(), letter.Origin.Address)
		require.Empty(t, letter.Message.ID, "SQS's id is no application id")
		require.Equal(t, "MaxReceiveCountExceeded", letter.Failure.BrokerReason)
		require.Equal(t, 1, letter.Failure.Attempts)
		require.NotZero(t, letter.Origin.EnqueuedAt)
		require.Equal(t, suffix == standard, letter.Failure.LastFailedAt.IsZero())
	}
}

func TestAServicesDeadLetterHasACauseAndNoQueue(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		sent attributes
		want lazaret.Failure
	}{
		"Lambda": {
			attributes{"RequestID": text("r-1"), "ErrorCode": attribute("Number", "200"), "ErrorMessage": text("Task timed out")},
			lazaret.Failure{Description: "Task timed out", BrokerReason: "LambdaInvocationFailed", BrokerDescription: "HTTP status 200"},
		},
		"SNS": {
			attributes{"RequestID": text("r-1"), "ErrorCode": text("AWS.SimpleQueueService.NonExistentQueue"), "ErrorMessage": text("gone")},
			lazaret.Failure{Reason: "AWS.SimpleQueueService.NonExistentQueue", Description: "gone", BrokerReason: "SNSDeliveryFailed"},
		},
		"EventBridge": {
			attributes{
				"RULE_ARN": text("arn:rule"), "TARGET_ARN": text("arn:target"), "ERROR_CODE": text("THROTTLING"), "ERROR_MESSAGE": text("slow down"),
				"EXHAUSTED_RETRY_CONDITION": text("MaximumRetryAttempts"), "RETRY_ATTEMPTS": text("4"),
			},
			lazaret.Failure{Reason: "THROTTLING", Description: "slow down", BrokerReason: "MaximumRetryAttempts", Consumer: "arn:target", Attempts: 5},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFake(t, standard)
			f.settings.OriginQueue = f.Address()

			letter := f.captureSent(t, `{"id": "e-1", "detail-type": "OrderPlaced"}`, test.sent)

			test.want.LastFailedAt = letter.Origin.EnqueuedAt
			require.Equal(t, test.want, letter.Failure)
			require.Equal(t, []string{"e-1", "OrderPlaced"}, []string{letter.Message.ID, letter.Message.Type})
			_, err := f.open(t).Resolve(letter.Origin, config.Target{})
			require.ErrorContains(t, err, "replay_to")
			require.Equal(t, stamped(nil), f.replay(t, letter).MessageAttributes)
		})
	}
}

func TestATruncatedPayloadIsNeverReplayed(t *testing.T) {
	t.Parallel()
	f := newFake(t, standard)
	letter := f.captureSent(t, `{"order":`, attributes{"SCHEDULE_ARN": text("arn:schedule"), "IS_PAYLOAD_TRUNCATED": text("true")})
	require.Len(t, letter.Losses, 1)
	require.Contains(t, letter.Losses[0], "cannot be replayed")

	message := replayOf(letter, "replay-1")
	require.ErrorIs(t, f.publish(t, f.workURL, message), lazaret.ErrPermanent)
	require.Zero(t, f.count(t, f.workURL))

	message.Rewritten, message.Message.Body = true, []byte(`{"order": 7}`)
	require.NoError(t, f.publish(t, f.workURL, message))
	require.Equal(t, stamped(nil), f.consume(t, f.workURL).MessageAttributes)
}

func TestAnSNSEnvelopeIsReadAndReplayedUnchanged(t *testing.T) {
	t.Parallel()
	f := newFake(t, standard)
	f.settings.TypeAttribute = "event"
	const envelope = `{ "Type" : "Notification", "MessageId" : "sns-1", "TopicArn" : "arn:aws:sns:us-east-1:1:orders",
		"Subject" : "new", "Message" : "{\"order\": 7}", "Signature" : "c2ln",
		"MessageAttributes" : {"event": {"Type": "String", "Value": "OrderPlaced"}, "raw": {"Type": "Binary", "Value": "/wA="}} }`

	letter := f.captureSent(t, envelope, nil)

	require.Equal(t, []string{"sns-1", "OrderPlaced"}, []string{letter.Message.ID, letter.Message.Type})
	require.Equal(t, []lazaret.Header{
		lazaret.StringHeader("event", "OrderPlaced"),
		{Name: "raw", Type: lazaret.TypeBytes, Value: "/wA="},
		lazaret.StringHeader("sns.Subject", "new"),
		lazaret.StringHeader("sns.TopicArn", "arn:aws:sns:us-east-1:1:orders"),
	}, letter.Message.Headers)
	replayed := f.replay(t, letter)
	require.Equal(t, []byte(envelope), []byte(*replayed.Body)) //nolint:testifylint // The bytes must be the same, not only the JSON.
	require.Equal(t, stamped(nil), replayed.MessageAttributes)
}

func TestNServiceBusHeadersInAnAttributeAreShownAndStripped(t *testing.T) {
	t.Parallel()
	f := newFake(t, standard)
	const name = "NServiceBus.AmazonSQS.Headers"
	letter := f.captureSent(t, "{}", attributes{name: text(`{"NServiceBus.MessageId": "<m-1>", "NServiceBus.FailedQ": "orders",
		"NServiceBus.ExceptionInfo.Message": "boom", "lazaret-replay-id": "replay-0", "unset": null}`)})

	require.Equal(t, "boom", headerValue(letter, "NServiceBus.ExceptionInfo.Message"))
	require.Equal(t, "replay-0", headerValue(letter, lazaret.HeaderReplayID))
	require.Equal(t, stamped(attributes{name: text(`{"NServiceBus.MessageId":"<m-1>","unset":null}`)}), f.replay(t, letter).MessageAttributes)
}

func TestNServiceBusHeadersInTheBodyAreShownAndStay(t *testing.T) {
	t.Parallel()
	const envelope = `{"Headers": {"NServiceBus.MessageId": "m-1", "NServiceBus.FailedQ": "orders"}, "Body": "e30=", "S3BodyKey": null}`
	notified, err := json.Marshal(map[string]string{"Type": "Notification", "MessageId": "sns-1", "TopicArn": "arn:topic", "Message": envelope})
	require.NoError(t, err)
	for _, body := range []string{envelope, string(notified)} {
		f := newFake(t, standard)
		letter := f.captureSent(t, body, nil)

		frameworks.Read(&letter)
		require.Equal(t, []string{"m-1", "orders"}, []string{letter.Message.ID, letter.Origin.Address})
		require.Len(t, letter.Losses, 1)
		require.Contains(t, letter.Losses[0], "inside the body")
		require.Equal(t, body, *f.replay(t, letter).Body)
	}
}

func TestBrokenEnvelopesAreOrdinaryMessages(t *testing.T) {
	t.Parallel()
	for _, body := range []string{`{"Type": "Notification", "TopicArn": 7}`, `["TopicArn", "detail-type"]`, `{"Headers": "NServiceBus.`} {
		f := newFake(t, standard)
		sent := attributes{"NServiceBus.AmazonSQS.Headers": text("{")}
		letter := f.captureSent(t, body, sent)

		require.Len(t, letter.Message.Headers, 1)
		require.Equal(t, stamped(sent), f.replay(t, letter).MessageAttributes)
	}
}

func TestAWrongChecksumIsToldAndStopsNothing(t *testing.T) {
	t.Parallel()
	f := newFake(t, standard)
	f.DeadLetter(t, lazaret.Message{ID: "1", Body: []byte("spoiled")})
	f.server.SpoilChecksums()
	f.DeadLetter(t, lazaret.Message{ID: "2", Body: []byte("sound")})
	drain := brokertest.StartDrain(t, f.open(t), nil)

	require.Contains(t, drain.Next(t).Losses[0], "checksum")
	require.Empty(t, drain.Next(t).Losses)
}
