package wire_test

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret/broker/servicebus/wire"
)

func encodedByGoAMQP(t *testing.T, value any) wire.Value {
	t.Helper()
	encoded, err := (&amqp.Message{Value: value}).MarshalBinary()
	require.NoError(t, err)
	message, unread := wire.ParseMessage(encoded)
	require.Empty(t, unread)
	return message.Body[0].Value
}

func TestReadsWhatAnotherCodecWrites(t *testing.T) {
	t.Parallel()
	for _, n := range []int64{0, -1, 127, -129, 1 << 40} {
		require.Equal(t, n, encodedByGoAMQP(t, n).Int())
	}
	for _, n := range []uint32{0, 255, 1 << 31} {
		require.Equal(t, uint64(n), encodedByGoAMQP(t, n).Uint())
	}
	long := strings.Repeat("é", 200)
	require.Equal(t, long, encodedByGoAMQP(t, long).Text())
	require.Equal(t, time.UnixMilli(-5).UTC(), encodedByGoAMQP(t, time.UnixMilli(-5)).Time())

	entries, ok := encodedByGoAMQP(t, map[string]any{"flags": []bool{true, false}, "half": 0.5}).Map()
	require.True(t, ok)
	require.InDelta(t, 0.5, entries.Get("half").Float(), 0)
	flags, ok := entries.Get("flags").Items()
	require.True(t, ok)
	require.Equal(t, []bool{true, false}, []bool{flags.At(0).Bool(), flags.At(1).Bool()})
}

func TestWritesWhatAnotherCodecReadsAroundTheSizeOfOneByte(t *testing.T) {
	t.Parallel()
	for size := 245; size < 260; size++ {
		text := strings.Repeat("x", size)
		var decoded amqp.Message
		require.NoError(t, decoded.UnmarshalBinary(wire.Message{Body: wire.ValueBody(wire.List{wire.String(text), nil}.Encode())}.Encode()))
		require.Equal(t, []any{text, nil}, decoded.Value)
	}
}

func TestATruncatedValueIsMalformed(t *testing.T) {
	t.Parallel()
	whole := wire.Described(wire.Symbol("name"), wire.List{wire.Int64(1), wire.Binary(make([]byte, 300))}.Encode())
	for length := range whole {
		_, _, err := wire.Next(whole[:length])
		require.ErrorIs(t, err, wire.ErrMalformed)
	}
}

func TestASectionCanBeNamedByASymbol(t *testing.T) {
	t.Parallel()
	message, unread := wire.ParseMessage(wire.Described(wire.Symbol("amqp:data:binary"), wire.Binary([]byte("hi"))))
	require.Empty(t, unread)
	require.Equal(t, wire.DataBody([]byte("hi")), message.Body)
}

func TestFramesAreReadBackAndAnotherProtocolIsRefused(t *testing.T) {
	t.Parallel()
	frames := []wire.Frame{{Protocol: []byte("AMQP\x00\x01\x00\x00")}, {}, {Channel: 3, Performative: wire.Composite(wire.Transfer), Payload: []byte("x")}}
	var stream bytes.Buffer
	for _, frame := range frames {
		stream.Write(frame.Append(nil))
	}
	for _, want := range frames {
		got, err := wire.ReadFrame(&stream)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	_, err := wire.ReadFrame(&stream)
	require.ErrorIs(t, err, io.EOF)
	_, err = wire.ReadFrame(strings.NewReader("HTTP/1.1 400 Bad Request"))
	require.ErrorIs(t, err, wire.ErrMalformed)
}
