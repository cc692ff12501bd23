package servicebus

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker/servicebus/wire"
	"github.com/lazaret-dlq/lazaret/testsuite/brokertest"
)

// values generates every AMQP type, with any bits at all in each.
func values(depth int) *rapid.Generator[wire.Value] {
	return rapid.Custom(func(t *rapid.T) wire.Value {
		shapes := 3
		if depth > 0 {
			shapes = 7
		}
		switch rapid.IntRange(1, shapes).Draw(t, "shape") {
		case 1:
			return numbers(rapid.SampledFrom(numberKinds).Draw(t, "kind")).Draw(t, "number")
		case 2:
			kind := rapid.SampledFrom([]wire.Kind{wire.KindBinary, wire.KindString, wire.KindSymbol}).Draw(t, "kind")
			return wire.Sized(kind, rapid.SliceOfN(rapid.Byte(), 0, 300).Draw(t, "bytes"))
		case 3:
			wide := rapid.SliceOfN(rapid.Byte(), 16, 16).Draw(t, "bits")
			const decimal128 = 0x94
			return rapid.SampledFrom([]wire.Value{wire.Null(), wire.Bool(true), wire.UUID([16]byte(wide)), append(wire.Value{decimal128}, wide...)}).Draw(t, "other")
		case 4:
			return wire.List(rapid.SliceOfN(values(depth-1), 0, 4).Draw(t, "list")).Encode()
		case 5:
			return properties(depth-1).Draw(t, "map").Encode()
		case 6:
			return wire.Array(rapid.SliceOfN(numbers(rapid.SampledFrom(numberKinds).Draw(t, "kind")), 1, 4).Draw(t, "array")...)
		default:
			return wire.Described(wire.Symbol("com.example:thing"), values(depth-1).Draw(t, "described"))
		}
	})
}

var numberKinds = []wire.Kind{
	wire.KindUint8, wire.KindUint16, wire.KindUint32, wire.KindUint64, wire.KindInt8, wire.KindInt16, wire.KindInt32, wire.KindInt64,
	wire.KindFloat32, wire.KindFloat64, wire.KindDecimal32, wire.KindDecimal64, wire.KindChar, wire.KindTimestamp,
}

func numbers(kind wire.Kind) *rapid.Generator[wire.Value] {
	return rapid.Map(rapid.Uint64(), func(bits uint64) wire.Value { return wire.Number(kind, bits) })
}

func properties(depth int) *rapid.Generator[wire.Map] {
	return rapid.Custom(func(t *rapid.T) wire.Map {
		entries := wire.Map{}
		for _, name := range rapid.SliceOfNDistinct(rapid.StringN(1, 8, -1), 0, 6, rapid.ID).Draw(t, "names") {
			entries = append(entries, property(name, values(depth).Draw(t, "value")))
		}
		return entries
	})
}

func bodies() *rapid.Generator[[]wire.Section] {
	data := rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, 600), func(data []byte) wire.Section { return wire.DataBody(data)[0] })
	sequence := rapid.Map(rapid.SliceOfN(values(1), 0, 3), func(items []wire.Value) wire.Section {
		return wire.Section{Code: wire.SectionSequence, Value: wire.List(items).Encode()}
	})
	return rapid.OneOf(rapid.SliceOfN(data, 1, 3), rapid.SliceOfN(sequence, 1, 3), rapid.Map(values(2), wire.ValueBody))
}

func TestRandomMessagesSurviveCaptureStorageAndReplayByteForByte(t *testing.T) {
	r := newRig(t)
	messages := rapid.Custom(func(t *rapid.T) wire.Message {
		return wire.Message{Application: properties(2).Draw(t, "properties"), Body: bodies().Draw(t, "body")}
	})
	sent := make([]wire.Message, 500)
	for seed := range sent {
		sent[seed] = messages.Example(seed)
	}
	r.put(ordersDead, sent...)
	drain, restarted := brokertest.StartDrain(t, r.openOrders(), nil), r.openOrders()

	for range sent {
		letter := drain.Next(t)
		seed := *letter.Origin.Sequence - 1
		require.Equal(t, letter.Message.Headers, stored(t, letter).Message.Headers, "seed %d", seed)
		require.NoError(t, replay(t, restarted, stored(t, letter), "replay-1"), "seed %d", seed)

		got := r.last(orders)
		require.Equal(t, sent[seed].Body, got.Body, "seed %d", seed)
		require.Equal(t, slices.Concat(sent[seed].Application, wire.Map{property(lazaret.HeaderReplayID, wire.String("replay-1"))}), got.Application, "seed %d", seed)
	}
}

func FuzzCaptureTakesAnyBytes(f *testing.F) {
	for seed := range 50 {
		encoded := wire.Message{Annotations: properties(1).Example(seed), Application: properties(2).Example(seed), Body: bodies().Example(seed)}.Encode()
		f.Add(encoded)
		f.Add(encoded[:len(encoded)*seed/50])
	}
	source := &bus{namespace: &namespace{}}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		sealPeeked(encoded)
		letter, _ := source.capture(encoded)
		message, err := fromNative(outgoing(stored(t, letter), "replay-1"))
		require.NoError(t, err)
		again, _ := source.capture(message.Encode())
		require.Equal(t, letter.Message.Headers, again.Message.Headers)
		require.Equal(t, string(letter.Message.Body), string(again.Message.Body))
	})
}
