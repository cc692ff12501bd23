package servicebus

import (
	"bytes"
	"encoding/hex"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker/servicebus/wire"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/testsuite/brokertest"
)

func fromHex(t *testing.T, text string) wire.Value {
	t.Helper()
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	require.NoError(t, err)
	return data
}

func TestEveryKindOfBodyIsReplayedWithItsKindAndBoundaries(t *testing.T) {
	t.Parallel()
	protobuf, large := []byte{0x08, 0x96, 0x01, 0xFF, 0xFE, 0x00}, bytes.Repeat([]byte("0123456789"), 20_000)
	for name, test := range map[string]struct {
		sent amqp.Message
		body []byte
	}{
		"bytes that are not text": {amqp.Message{Data: [][]byte{protobuf}}, protobuf},
		"several frames long":     {amqp.Message{Data: [][]byte{large}}, large},
		"an empty data section":   {amqp.Message{Data: [][]byte{{}}}, nil},
		"several data sections":   {amqp.Message{Data: [][]byte{[]byte("ab"), {}, []byte("c")}}, []byte("abc")},
		"a string value":          {amqp.Message{Value: "hé"}, []byte("hé")},
		"a symbol value":          {amqp.Message{Value: amqp.Symbol("ok")}, []byte("ok")},
		"a binary value":          {amqp.Message{Value: protobuf}, protobuf},
		"a number value":          {amqp.Message{Value: int32(7)}, []byte{0x54, 7}},
		"a null value":            {amqp.Message{Value: amqp.Null{}}, nil},
		"empty sequences":         {amqp.Message{Sequence: [][]any{{}, {}}}, []byte{0x45, 0x45}},
		"no body":                 {amqp.Message{}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			sent := viaSDK(t, &test.sent)
			letter, replayed := newRig(t).roundTrip(sent)
			require.Equal(t, string(test.body), string(letter.Message.Body))
			require.Equal(t, sent.Body, replayed.Body)
			require.Empty(t, letter.Losses)
		})
	}
}

func TestValuesThatTheSDKCannotHandleAreCapturedShownAndReplayedExactly(t *testing.T) {
	t.Parallel()
	const dateTimeOffset = "com.microsoft:datetime-offset"
	for name, test := range map[string]struct {
		value wire.Value
		shown lazaret.Header
	}{
		"decimal128":     {fromHex(t, "94 303c 0000 0000 0000 0000 0000 0000 07cf"), lazaret.Header{Type: "decimal128", Value: "19.99"}},
		"char":           {fromHex(t, "73 000000e9"), lazaret.Header{Type: "char", Value: "é"}},
		"symbol":         {wire.Symbol("gold"), lazaret.Header{Type: "symbol", Value: "gold"}},
		"invalid UTF-8":  {wire.String("a\xff"), lazaret.Header{Type: lazaret.TypeBytes, Value: "Yf8="}},
		"the year 10000": {wire.Timestamp(time.UnixMilli(253402300800000)), lazaret.Header{Type: typeMillis, Value: "253402300800000"}},
		"a huge array":   {fromHex(t, "f0 00000005 ffffffff 40"), lazaret.Header{Type: typeEncoded, Value: "8AAAAAX/////QA=="}},
		"DateTimeOffset": {
			wire.Described(wire.Symbol(dateTimeOffset), wire.Int64(638000000000000000)),
			lazaret.Header{Type: "described", Items: []lazaret.Header{{Name: dateTimeOffset, Type: lazaret.TypeInt, Value: "638000000000000000"}}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.put(ordersDead, plain("before"), plain("odd", property("odd", test.value)), plain("after"))
			drain := brokertest.StartDrain(t, r.openOrders(), nil)
			letters := byID(t, drain, 3)
			r.awaitEmpty(ordersDead)

			test.shown.Name = "odd"
			require.Equal(t, []lazaret.Header{test.shown}, letters["odd"].Message.Headers)
			require.NoError(t, replay(t, r.openOrders(), letters["odd"], "replay-1"))
			require.Equal(t, test.value, r.last(orders).Application.Get("odd"))
		})
	}
}

func byID(t *testing.T, drain *brokertest.Drain, count int) map[string]lazaret.DeadLetter {
	t.Helper()
	letters := map[string]lazaret.DeadLetter{}
	for len(letters) < count {
		letter := stored(t, drain.Next(t))
		letters[letter.Message.ID] = letter
	}
	return letters
}

func TestAReasonThatWouldPanicTheSDKIsCapturedWithItsNeighbours(t *testing.T) {
	r := newRig(t)
	r.put(ordersDead, plain("before"),
		plain("null", property(wire.DeadLetterReason, wire.Null())),
		plain("number", property(wire.DeadLetterReason, wire.Int32(42))),
		plain("after"))

	letters := byID(t, brokertest.StartDrain(t, r.openOrders(), nil), 4)

	r.awaitEmpty(ordersDead)
	require.Empty(t, letters["null"].Failure.Reason)
	require.Equal(t, []lazaret.Header{{Name: wire.DeadLetterReason, Type: lazaret.TypeNull}}, letters["null"].Message.Headers)
	require.Equal(t, "42", letters["number"].Failure.Reason)
}

func TestAMessageThatIsNotAMQPIsKeptAndSaysWhatAReplayChanges(t *testing.T) {
	broken := plain("broken")
	broken.Body = append(broken.Body, wire.Section{Code: wire.SectionData, Value: wire.Value{0xb0, 0xff}})

	letter, replayed := newRig(t).roundTrip(broken)

	require.Equal(t, "broken", letter.Message.ID)
	require.Equal(t, []byte("broken\x00\x53\x75\xb0\xff"), letter.Message.Body)
	require.Equal(t, []string{lossMalformed}, letter.Losses)
	require.Equal(t, wire.DataBody(letter.Message.Body), replayed.Body)
}

func TestAReplayKeepsWhatTheProducerSetAndDropsWhatTheBrokerDid(t *testing.T) {
	created := time.UnixMilli(1_700_000_000_000)
	produced := func() *amqp.Message {
		return &amqp.Message{
			Header:      &amqp.MessageHeader{Durable: true, Priority: 7, TTL: time.Hour},
			Annotations: amqp.Annotations{wire.AnnotationPartitionKey: "customer-7"},
			Properties: &amqp.MessageProperties{
				MessageID: amqp.UUID{1}, CorrelationID: uint64(9), UserID: []byte("alice"), To: new("to"), Subject: new("Shipped"),
				ReplyTo: new("replies"), ContentType: new("text/plain"), ContentEncoding: new("gzip"), CreationTime: &created,
				GroupID: new("customer-7"), GroupSequence: new(uint32(3)), ReplyToGroupID: new("back"),
			},
			ApplicationProperties: map[string]any{"Diagnostic-Id": "00-trace"},
			Data:                  [][]byte{[]byte("secret body")},
			Footer:                amqp.Annotations{"signature": []byte{1, 2}},
		}
	}
	dead := produced()
	dead.Header.DeliveryCount, dead.Properties.AbsoluteExpiryTime = 4, &created
	dead.DeliveryAnnotations = amqp.Annotations{"x-opt-lock-token": amqp.UUID{2}}
	dead.Annotations["x-opt-scheduled-enqueue-time"] = created
	dead.ApplicationProperties[wire.DeadLetterReason], dead.ApplicationProperties[wire.DeadLetterDescription] = "X", "why"

	letter, replayed := newRig(t).roundTrip(viaSDK(t, dead))

	require.Equal(t, "01000000-0000-0000-0000-000000000000", letter.Message.ID)
	require.Equal(t, "9", letter.Message.CorrelationID)
	require.Equal(t, "customer-7", letter.Message.OrderingKey)
	require.NotContains(t, string(letter.Message.Native), "secret body")
	replayed.Annotations = replayed.Annotations.Without(wire.AnnotationSequence, wire.AnnotationEnqueuedTime) // the new stay's
	var got amqp.Message
	require.NoError(t, got.UnmarshalBinary(replayed.Encode()))
	want := produced()
	want.ApplicationProperties[lazaret.HeaderReplayID] = "replay-1"
	require.Equal(t, want, &got)
}

func TestAMessageThatNeverExpiresIsReplayedWithNoTimeToLive(t *testing.T) {
	forever := plain("forever")
	forever.Header = wire.List{}.With(wire.HeaderTTL, wire.Uint32(math.MaxUint32))

	_, replayed := newRig(t).roundTrip(forever)

	require.True(t, replayed.Header.At(wire.HeaderTTL).IsNull())
}

func TestARewrittenBodyKeepsItsKindWhereItCan(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		was  []wire.Section
		body string
		want []wire.Section
	}{
		"text stays text":        {wire.ValueBody(wire.String("old")), "new", wire.ValueBody(wire.String("new"))},
		"bytes cannot be text":   {wire.ValueBody(wire.String("old")), "\xff", wire.DataBody([]byte("\xff"))},
		"sections become one":    {slices.Concat(wire.DataBody([]byte("a")), wire.DataBody([]byte("b"))), "cd", wire.DataBody([]byte("cd"))},
		"a number becomes bytes": {wire.ValueBody(wire.Int32(1)), "12345", wire.DataBody([]byte("12345"))},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.put(ordersDead, wire.Message{Body: test.was})
			source := r.openOrders()
			message := outgoing(r.captureOne(source), "replay-1")
			message.Rewritten, message.Message.Body = true, []byte(test.body)

			require.NoError(t, source.Publish(patient(t), resolve(t, source, message.Origin), message))
			require.Equal(t, test.want, r.last(orders).Body)
		})
	}
}

// The bytes below are what is in users' stores. They must stay readable.
func TestTheFirstVersionOfTheNativeFormIsStillReplayed(t *testing.T) {
	r := newRig(t)
	native := "servicebus/1\n" + string(fromHex(t, "c0 10 01 c0 0d 03 5077 a306737472696e67 5502"+"005373 c0 05 01 a1026d31"))
	letter := lazaret.DeadLetter{Message: lazaret.Message{Native: []byte(native), Body: []byte("hi")}}

	require.NoError(t, replay(t, r.openOrders(), letter, "replay-1"))
	require.Equal(t, wire.ValueBody(wire.String("hi")), r.last(orders).Body)
	require.Equal(t, "m1", r.last(orders).Properties.At(wire.PropertyMessageID).Text())

	letter.Message.Native = []byte("servicebus/2\n")
	require.ErrorIs(t, replay(t, r.openOrders(), letter, "replay-2"), lazaret.ErrPermanent)
}

func TestAPushedMessageKeepsTheTypesOfItsHeaders(t *testing.T) {
	r := newRig(t)
	source := r.open(config.ServiceBus{Queue: orders})
	pushed := lazaret.DeadLetter{Message: lazaret.Message{OrderingKey: "customer-7", Body: []byte("{}"), Headers: []lazaret.Header{
		{Name: "small", Type: "int8", Value: "-5"},
		{Name: "port", Type: "uint16", Value: "443"},
		{Name: "ratio", Type: "float32", Value: "0.5"},
		{Name: "raw", Type: lazaret.TypeBytes, Value: "/wA="},
		{Name: "id", Type: "uuid", Value: "01000000-0000-0000-0000-000000000000"},
		{Name: "price", Type: "decimal", Value: "19.99"},
		{Name: "nested", Type: lazaret.TypeTable, Items: []lazaret.Header{{Name: "all", Type: lazaret.TypeList, Items: []lazaret.Header{{Type: lazaret.TypeNull}}}}},
	}}}

	require.NoError(t, replay(t, source, pushed, "replay-1"))

	var got amqp.Message
	require.NoError(t, got.UnmarshalBinary(r.last(orders).Encode()))
	require.Equal(t, "customer-7", *got.Properties.GroupID)
	require.Equal(t, map[string]any{
		"small": int8(-5), "port": uint16(443), "ratio": float32(0.5), "raw": []byte{0xff, 0}, "id": amqp.UUID{1}, "price": "19.99",
		"nested": map[string]any{"all": []any{nil}}, lazaret.HeaderReplayID: "replay-1",
	}, got.ApplicationProperties)

	pushed.Message.Headers = []lazaret.Header{{Name: "count", Type: lazaret.TypeInt, Value: "a-secret"}}
	err := replay(t, source, pushed, "replay-2")
	require.ErrorIs(t, err, lazaret.ErrPermanent)
	require.NotContains(t, err.Error(), "a-secret")
}

func TestDecimalsAreShownAsNumbers(t *testing.T) {
	t.Parallel()
	for encoded, want := range map[string]string{
		"32800001": "1", "b200004b": "-7.5", "6cb8967f": "9999999", "77f8967f": "9999999e90", "31000005": "0.005",
		"31c0000000000007": "7", "0000000000000001": "1e-398", "78000000": "Inf", "7c000000": "NaN",
	} {
		require.Equal(t, want, decimalText(fromHex(t, encoded)), encoded)
	}
}
