package rabbitmq

import (
	"encoding/binary"
	"encoding/json"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
)

// long encodes a long string, a table or an array.
func long(content string) string {
	return string(binary.BigEndian.AppendUint32(nil, uint32(len(content)))) + content //nolint:gosec // Short.
}

func letterWithHeaders(encoded string) lazaret.DeadLetter {
	return newDeadLetter(&amqp.Delivery{}, []byte("\x20\x00"+long(encoded)), 0)
}

// Stored messages outlive releases, so these bytes must always mean the same.
func TestVersionOneOfTheNativeFormIsStillRead(t *testing.T) {
	t.Parallel()
	stored := "\x01\x03dlx\x03key" + "\xa0\x80" + "\x0atext/plain" + "\x00\x00\x00\x07\x01nI\x00\x00\x00\x2a" + "\x02m1"
	got, err := decodeNative([]byte(stored))
	require.NoError(t, err)
	require.Equal(t, native{
		exchange: "dlx", routingKey: "key",
		properties: amqp.Publishing{ContentType: "text/plain", Headers: amqp.Table{"n": int32(42)}, MessageId: "m1"},
	}, got)

	_, err = decodeNative([]byte{2})
	require.ErrorContains(t, err, "this version of Lazaret")
}

func TestWhatAReplayCannotReproduceIsStated(t *testing.T) {
	t.Parallel()
	tooDeep := "V"
	for range 2 * maxDepth {
		tooDeep = "A" + long(tooDeep)
	}
	for loss, odd := range map[string]string{
		"repeated":          "\x01aV\x01at\x01",
		"malformed":         "\x01aF" + long("\x01b?"),
		"nested too deeply": "\x01a" + tooDeep,
	} {
		letter := letterWithHeaders(odd + "\x01zS" + long("after"))
		require.Len(t, letter.Losses, 1)
		require.Contains(t, letter.Losses[0], loss)
		require.Contains(t, letter.Message.Headers, lazaret.StringHeader("z", "after"))
		require.Contains(t, string(letter.Message.Native), odd)
	}
}

func TestAnyBytesMakeADeadLetterThatCanBeStored(t *testing.T) {
	t.Parallel()
	pieces := rapid.SampledFrom([]string{"\x01a", "\x07x-death", "A", "F", "S", "T", "D", "V", "\x00\x00\x00\x03", "\xff", "\x00"})
	rapid.Check(t, func(t *rapid.T) {
		for _, letter := range []lazaret.DeadLetter{
			newDeadLetter(&amqp.Delivery{}, rapid.SliceOf(rapid.Byte()).Draw(t, "properties"), 0),
			letterWithHeaders(strings.Join(rapid.SliceOf(pieces).Draw(t, "headers"), "")),
		} {
			_, err := json.Marshal(letter)
			require.NoError(t, err)
			_, err = newReplay(broker.Outgoing{Message: letter.Message, Origin: letter.Origin})
			require.NoError(t, err)
		}
	})
}

func TestDeathsWrittenForAMQP10AreRead(t *testing.T) {
	t.Parallel()
	first, last := time.Unix(1_800_000_000, 0), time.Unix(1_800_000_060, 0)
	got, died := decisiveDeath(amqp.Table{"x-opt-deaths": []any{
		"junk",
		amqp.Table{"queue": "wait", "reason": "expired", "count": int64(2)},
		amqp.Table{"queue": "work", "reason": "rejected", "count": uint32(2), "first-time": first, "last-time": last, "routing-keys": []any{"key"}},
	}})
	require.True(t, died)
	require.Equal(t, death{queue: "work", reason: "rejected", count: 2, first: first, last: last, routingKey: "key"}, got)
}

func TestTheStampShrinksToWhatTheFrameHasRoomFor(t *testing.T) {
	t.Parallel()
	const frameSize = 4096
	stamp := []lazaret.Header{lazaret.StringHeader(lazaret.HeaderCaseID, "c"), lazaret.StringHeader(lazaret.HeaderReplayID, "r")}
	// A frame with one header named "h" has 34 other bytes. The stamp's headers take 22 and 24.
	for padding, headers := range map[int]int{frameSize - 80: 3, frameSize - 79: 2, frameSize - 57: 1, frameSize - 34: 1, frameSize - 33: 0} {
		message := replay{stamp: stamp, properties: amqp.Publishing{Headers: amqp.Table{"h": strings.Repeat("x", padding)}}}
		sealed, err := message.seal(envelope{}, frameSize)
		require.Equal(t, headers == 0, err != nil)
		require.Len(t, sealed.properties.Headers, headers)
	}
}

func TestAPushedHeaderWithoutAnAMQPTypeIsSentAsText(t *testing.T) {
	t.Parallel()
	require.Equal(t, amqp.Table{"id": "5f0c", "small": "300", "count": int32(3)}, buildTable([]lazaret.Header{
		{Name: "id", Type: "uuid", Value: "5f0c"}, {Name: "small", Type: "int8", Value: "300"}, {Name: "count", Type: "int32", Value: "3"},
	}))
}
