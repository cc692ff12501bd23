package sqs

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzUnwrappingLeavesTheBodyAlone(f *testing.F) {
	f.Add([]byte(`{"Type": "Notification", "MessageId": "m", "TopicArn": "arn:aws:sns:eu-west-1:1:t", "MessageAttributes": {"a": {"Type": "Binary", "Value": "AA=="}},
		"Message": "{\"id\": \"e\", \"detail-type\": \"Paid\"}"}`))
	f.Add([]byte(`{"Headers": {"NServiceBus.MessageId": "m", "NServiceBus.FailedQ": "q"}, "Body": "e30="}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		before := bytes.Clone(body)
		require.Equal(t, unwrap(bytes.Clone(body)), unwrap(body), "a redelivery must get the same identity")
		require.True(t, bytes.Equal(before, body))
	})
}

func FuzzAQueueURLReadsBackAsItself(f *testing.F) {
	f.Add("https://sqs.eu-west-1.amazonaws.com/123456789012/orders.fifo")
	f.Fuzz(func(t *testing.T, text string) {
		queue, err := parseQueueURL(text)
		if err != nil {
			return
		}
		again, err := parseQueueURL(queue.String())
		require.NoError(t, err)
		require.Equal(t, queue, again)
	})
}
