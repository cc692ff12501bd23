package record_test

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/record"
)

const whole = `{
  "failed_message": {
    "message_id": "event-44", "message_type": "OrderConfirmed", "contract": "order.v2", "correlation_id": "c-1", "causation_id": 17,
    "headers": {"tenant": "café", "n": 9007199254740993, "ok": true, "tags": ["a", 1.5], "tenant": null},
    "payload": {"order_id": "order-5001"}
  },
  "failure": {
    "consumer": "notifier", "consumer_version": "1.7.2", "reason": "unsupported schema version", "description": "wire type 2",
    "broker_reason": "MaxDeliveryCountExceeded", "attempts": "5",
    "first_failed_at": "2022-10-30T16:31:05+02:00", "last_failed_at": "2022-10-30T14:37:42Z"
  },
  "source": {"topic": "orders.v1", "partition": 2, "offset": "9007199254740993"}
}`

func scan(input string) (letters []lazaret.DeadLetter, err error) {
	err = record.Scan(strings.NewReader(input), func(letter lazaret.DeadLetter) error {
		letters = append(letters, letter)
		return nil
	})
	return letters, err
}

func TestARecordKeepsAllItsEvidence(t *testing.T) {
	t.Parallel()
	letter, err := record.Parse([]byte(whole))
	require.NoError(t, err)
	require.Equal(t, lazaret.DeadLetter{
		Message: lazaret.Message{
			ID: "event-44", Type: "OrderConfirmed", Contract: "order.v2", CorrelationID: "c-1", CausationID: "17", Body: []byte(`{"order_id": "order-5001"}`),
			Headers: []lazaret.Header{
				lazaret.StringHeader("tenant", "café"), {Name: "n", Type: lazaret.TypeInt, Value: "9007199254740993"}, {Name: "ok", Type: lazaret.TypeBool, Value: "true"},
				{Name: "tags", Type: lazaret.TypeList, Items: []lazaret.Header{lazaret.StringHeader("", "a"), {Type: lazaret.TypeFloat, Value: "1.5"}}},
				{Name: "tenant", Type: lazaret.TypeNull},
			},
		},
		Failure: lazaret.Failure{
			Consumer: "notifier", ConsumerVersion: "1.7.2", Reason: "unsupported schema version", Description: "wire type 2", BrokerReason: "MaxDeliveryCountExceeded",
			Attempts: 5, FirstFailedAt: time.Date(2022, 10, 30, 14, 31, 5, 0, time.UTC), LastFailedAt: time.Date(2022, 10, 30, 14, 37, 42, 0, time.UTC),
		},
		Origin: lazaret.Origin{Address: "orders.v1", Partition: new(int32(2)), Sequence: new(int64(9007199254740993)), DeliveryID: "2/9007199254740993"},
	}, letter)
}

func TestAFileAsPeopleSaveItReadsAsTheCleanOne(t *testing.T) {
	t.Parallel()
	line := strings.ReplaceAll(whole, "\n", "")
	want, err := scan(line + "\n" + line + "\n")
	require.NoError(t, err)
	require.Len(t, want, 2)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(line + "\r\n" + line)
	require.NoError(t, err)
	for name, input := range map[string]string{
		"a byte order mark": "\uFEFF" + line + "\n" + line, "UTF-16": utf16, "CRLF": strings.ReplaceAll(whole+"\n"+whole, "\n", "\r\n"),
		"blank lines": "\n\n" + line + "\n \n\t" + line + "\n\n", "an array": " [\n" + whole + ",\n" + whole + "\n]\n", "two arrays": "[" + line + "][" + line + "]",
	} {
		got, err := scan(input)
		require.NoError(t, err, name)
		require.Equal(t, want, got, name)
	}
}

func TestTimesAndNumbersReadAsProgramsWriteThem(t *testing.T) {
	t.Parallel()
	read := func(at string) (lazaret.DeadLetter, error) {
		return record.Parse([]byte(`{"failed_message": {"payload": 1}, "failure": {"attempts": 5.0, "first_failed_at": "` + at + `"}}`))
	}
	for _, at := range []string{"2022-10-30T14:31:05.25Z", "2022-10-30 16:31:05.250000+02:00", "2022-10-30T14:31:05.250+0000", "2022-10-30 09:31:05.25-05"} {
		letter, err := read(at)
		require.NoError(t, err)
		require.Equal(t, lazaret.Failure{Attempts: 5, FirstFailedAt: time.Date(2022, 10, 30, 14, 31, 5, 25e7, time.UTC)}, letter.Failure)
	}
	_, err := read("2022-10-30 14:31:05")
	require.ErrorContains(t, err, "with a zone")
}

func TestABadRecordIsNamedByItsLineAndField(t *testing.T) {
	t.Parallel()
	const good = `{"failed_message": {"payload": 1}}`
	for input, saying := range map[string]string{
		whole + "\n" + strings.Replace(whole, `"5",`, `"5"`, 1): "line 23: invalid JSON",
		"[\n" + good + ",\n" + good + "\n" + good + "]":         "line 4: invalid JSON",
		good + "\n]":                                                               "line 2: invalid JSON",
		strings.Repeat(good+"\n", 9000) + "7":                                      "record 9001, on line 9001: a failure record is a JSON object",
		`{"failed_message": {"message_id": "a"}}`:                                  "failed_message.payload is missing",
		`{"failed_message": {"payload": 1, "payload_base64": "AA=="}}`:             "both given",
		`{"failed_message": {"payload": 1, "message_id": {}}}`:                     "failed_message.message_id cannot be a JSON object",
		`{"failed_message": {"payload": 1, "headers": 3}}`:                         "failed_message.headers: give an object",
		`{"failed_message": {"payload": 1}, "failure": {"description": []}}`:       "failure.description cannot be a JSON array",
		`{"failed_message": {"payload": 1}, "failure": {"attempts": "1,5"}}`:       `failure.attempts: "1,5" is not a whole number`,
		`{"failed_message": {"payload": 1}, "source": {"partition": 99999999999}}`: "source.partition",
		"{\"failed_message\": {\"payload\": \"caf\xe9\"}}":                         "not valid UTF-8",
		`{"failed_message": {"payload": 1, "headers": {"a": ` + nested(40) + `}}}`: "nest deeper",
	} {
		_, err := scan(input)
		require.ErrorIs(t, err, lazaret.ErrInvalid)
		require.ErrorContains(t, err, saying)
	}
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

// endless is a record that never ends.
type endless struct{ read int }

func (e *endless) Read(into []byte) (int, error) {
	for i := range into {
		into[i] = 'x'
	}
	if e.read == 0 {
		into[0] = '"'
	}
	e.read += len(into)
	return len(into), nil
}

func TestARecordOverTheLimitIsNotReadToItsEnd(t *testing.T) {
	t.Parallel()
	input := &endless{}
	require.ErrorIs(t, record.Scan(input, nil), lazaret.ErrTooLarge)
	require.Less(t, input.read, record.MaxRecordBytes+1<<20)
}

func headers(depth int) *rapid.Generator[[]lazaret.Header] {
	return rapid.Custom(func(t *rapid.T) (all []lazaret.Header) {
		for range rapid.IntRange(0, 3).Draw(t, "count") {
			header := rapid.SampledFrom([]lazaret.Header{
				lazaret.StringHeader("", rapid.String().Draw(t, "text")), {Type: lazaret.TypeInt, Value: "-7"}, {Type: "int32", Value: "7"},
				{Type: lazaret.TypeFloat, Value: "2"}, {Type: lazaret.TypeFloat, Value: "NaN"}, {Type: lazaret.TypeBool, Value: "false"}, {Type: lazaret.TypeNull},
				{Type: lazaret.TypeBytes, Value: base64.StdEncoding.EncodeToString([]byte{0xff})}, {Type: lazaret.TypeTable}, {Type: lazaret.TypeList},
			}).Draw(t, "header")
			if header.Name = rapid.SampledFrom([]string{"", "a", "b", "<é>"}).Draw(t, "name"); depth > 0 && header.Value == "" && header.Type != lazaret.TypeString {
				header.Items = headers(depth-1).Draw(t, "items")
			}
			all = append(all, header)
		}
		return all
	})
}

func TestAnyDeadLetterReadsBackExactly(t *testing.T) {
	t.Parallel()
	bodies := rapid.OneOf(
		rapid.SliceOf(rapid.Byte()), rapid.Map(rapid.String(), func(s string) []byte { return append([]byte{}, s...) }),
		rapid.SampledFrom([][]byte{nil, {}, []byte(`null`), []byte(`"quoted"`), []byte(`{"a":"<&>\u2028"}`), []byte("{ }"), []byte("1.10"), []byte("\uFEFF{}")}))
	rapid.Check(t, func(t *rapid.T) {
		letter := lazaret.DeadLetter{
			Message: lazaret.Message{ID: rapid.String().Draw(t, "id"), Body: bodies.Draw(t, "body"), Headers: headers(2).Draw(t, "headers")},
			Failure: lazaret.Failure{Reason: rapid.String().Draw(t, "reason"), Attempts: rapid.IntRange(0, 99).Draw(t, "attempts")},
			Origin:  lazaret.Origin{Address: "q", DeliveryID: "d", Sequence: rapid.Ptr(rapid.Int64(), true).Draw(t, "sequence")},
		}
		if rapid.Bool().Draw(t, "captured") {
			letter.Origin.Broker, letter.Message.Native, letter.Losses = "rabbitmq", []byte{1, 0xff}, []string{"a loss"}
		}
		line, err := record.Format(letter, nil)
		require.NoError(t, err)
		require.NotContains(t, string(line), "\n")
		back, err := scan(string(line))
		require.NoError(t, err)
		require.Equal(t, []lazaret.DeadLetter{letter}, back)
	})
}

func FuzzWhatIsReadCanBeWrittenAndReadAgain(f *testing.F) {
	f.Add(whole)
	f.Add(`[{"failed_message": {"payload_base64": "/w==", "headers": [{"name": "a"}]}, "extra": 1}]`)
	f.Fuzz(func(t *testing.T, input string) {
		letters, _ := scan(input)
		for _, letter := range letters {
			line, err := record.Format(letter, &lazaret.Case{})
			require.NoError(t, err)
			back, err := record.Parse(line)
			require.NoError(t, err)
			require.Equal(t, letter.Message.Body, back.Message.Body)
		}
	})
}

func TestHeadersAreLimitedInNumberAndDepth(t *testing.T) {
	t.Parallel()
	const typed = `{"name": "a", "type": "string", "value": "b"}`
	parse := func(headers string) error {
		_, err := record.Parse([]byte(`{"failed_message": {"payload": 1, "headers": ` + headers + `}}`))
		return err
	}
	require.NoError(t, parse("["+strings.Repeat(typed+",", 9999)+typed+"]"))
	require.ErrorContains(t, parse("["+strings.Repeat(typed+",", 10_000)+typed+"]"), "more than 10000")
	require.ErrorContains(t, parse(`{"a": [`+strings.Repeat("0,", 1_000_000)+"0]}"), "more than 10000")
	require.ErrorContains(t, parse(strings.Repeat(`[{"items": `, 33)+"[]"+strings.Repeat("}]", 33)), "deeper than 32")
}
