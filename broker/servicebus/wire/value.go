// Package wire reads and writes AMQP 1.0 values, messages and frames without converting them to
// Go types, so that whatever is not changed keeps its exact bytes. It serves the Service Bus
// adapter and its test double, and tests that need a message which no Go client can build.
package wire

import (
	"encoding/binary"
	"errors"
	"math"
	"time"
)

// ErrMalformed means that bytes are not the AMQP encoding that was expected.
var ErrMalformed = errors.New("malformed AMQP encoding")

// Value is one encoded AMQP value, from its constructor on. A nil Value is an absent one. Its
// readers return the zero value when it has another kind.
type Value []byte

// Kind is an AMQP type, whichever of its encodings a value uses.
type Kind string

// The kinds. Numbers have Go's names.
const (
	KindNull       Kind = "null"
	KindBool       Kind = "bool"
	KindUint8      Kind = "uint8"
	KindUint16     Kind = "uint16"
	KindUint32     Kind = "uint32"
	KindUint64     Kind = "uint64"
	KindInt8       Kind = "int8"
	KindInt16      Kind = "int16"
	KindInt32      Kind = "int32"
	KindInt64      Kind = "int64"
	KindFloat32    Kind = "float32"
	KindFloat64    Kind = "float64"
	KindDecimal32  Kind = "decimal32"
	KindDecimal64  Kind = "decimal64"
	KindDecimal128 Kind = "decimal128"
	KindChar       Kind = "char"
	KindTimestamp  Kind = "timestamp"
	KindUUID       Kind = "uuid"
	KindBinary     Kind = "binary"
	KindString     Kind = "string"
	KindSymbol     Kind = "symbol"
	KindList       Kind = "list"
	KindMap        Kind = "map"
	KindArray      Kind = "array"
	KindDescribed  Kind = "described"
	KindUnknown    Kind = "unknown"
)

// codes lists each kind's constructors, the widest first.
var codes = map[Kind][]byte{
	KindDescribed: {0x00}, KindNull: {0x40}, KindBool: {0x56, 0x41, 0x42},
	KindUint8: {0x50}, KindUint16: {0x60}, KindUint32: {0x70, 0x52, 0x43}, KindUint64: {0x80, 0x53, 0x44},
	KindInt8: {0x51}, KindInt16: {0x61}, KindInt32: {0x71, 0x54}, KindInt64: {0x81, 0x55},
	KindFloat32: {0x72}, KindFloat64: {0x82},
	KindDecimal32: {0x74}, KindDecimal64: {0x84}, KindDecimal128: {0x94},
	KindChar: {0x73}, KindTimestamp: {0x83}, KindUUID: {0x98},
	KindBinary: {0xb0, 0xa0}, KindString: {0xb1, 0xa1}, KindSymbol: {0xb3, 0xa3},
	KindList: {0xd0, 0xc0, 0x45}, KindMap: {0xd1, 0xc1}, KindArray: {0xf0, 0xe0},
}

var kinds = func() (byCode [256]Kind) {
	for code := range byCode {
		byCode[code] = KindUnknown
	}
	for kind, constructors := range codes {
		for _, code := range constructors {
			byCode[code] = kind
		}
	}
	return byCode
}()

// layout gives what a constructor's upper four bits say: a fixed width, or the width of a size.
func layout(code byte) (fixed, sizeWidth int) {
	switch category := code >> 4; {
	case category <= 0x4:
		return 0, 0
	case category <= 0x9:
		return 1 << (category - 0x5), 0
	case category%2 == 0:
		return 0, 1
	default:
		return 0, 4
	}
}

// dataLength measures what follows the constructor code at the start of data.
func dataLength(code byte, data []byte) (length int, ok bool) {
	fixed, sizeWidth := layout(code)
	if code < 0x40 || len(data) < fixed+sizeWidth {
		return 0, false
	}
	size := bigEndian(data[:sizeWidth])
	if size > uint64(len(data)-sizeWidth) {
		return 0, false
	}
	return fixed + sizeWidth + int(size), true
}

// Next splits the first value from data. It does not look inside lists, maps or arrays.
func Next(data []byte) (value Value, rest []byte, err error) {
	end := 0
	for wanted := 1; wanted > 0; {
		if end == len(data) {
			return nil, data, ErrMalformed
		}
		code := data[end]
		end++
		if kinds[code] == KindDescribed {
			wanted++ // a descriptor comes before the value
			continue
		}
		length, ok := dataLength(code, data[end:])
		if !ok {
			return nil, data, ErrMalformed
		}
		end += length
		wanted--
	}
	return Value(data[:end:end]), data[end:], nil
}

// Kind returns the value's type. An absent value is null.
func (v Value) Kind() Kind {
	if len(v) == 0 {
		return KindNull
	}
	return kinds[v[0]]
}

// IsNull reports whether the value is null or absent.
func (v Value) IsNull() bool { return v.Kind() == KindNull }

// Data returns what follows the constructor and the size: the bytes of a string, say.
func (v Value) Data() []byte {
	if len(v) == 0 {
		return nil
	}
	_, sizeWidth := layout(v[0])
	return v[1+sizeWidth:]
}

// IsText reports whether the value is a string or a symbol.
func (v Value) IsText() bool { return v.Kind() == KindString || v.Kind() == KindSymbol }

// Text reads a string or a symbol, which may not be valid UTF-8.
func (v Value) Text() string {
	if !v.IsText() {
		return ""
	}
	return string(v.Data())
}

// Bool reads a boolean.
func (v Value) Bool() bool {
	return v.Kind() == KindBool && (v[0] == 0x41 || bigEndian(v.Data()) != 0)
}

// Uint reads an unsigned integer of any width.
func (v Value) Uint() uint64 {
	switch v.Kind() {
	case KindUint8, KindUint16, KindUint32, KindUint64, KindChar:
		return bigEndian(v.Data())
	default:
		return 0
	}
}

// Int reads a signed integer of any width, or a timestamp's milliseconds.
func (v Value) Int() int64 {
	switch v.Kind() {
	case KindInt8, KindInt16, KindInt32, KindInt64, KindTimestamp:
		unused := 64 - 8*len(v.Data())
		return int64(bigEndian(v.Data())) << unused >> unused
	default:
		return 0
	}
}

// Float reads a floating-point number of either width.
func (v Value) Float() float64 {
	switch v.Kind() {
	case KindFloat32:
		return float64(math.Float32frombits(binary.BigEndian.Uint32(v.Data())))
	case KindFloat64:
		return math.Float64frombits(binary.BigEndian.Uint64(v.Data()))
	default:
		return 0
	}
}

// Time reads a timestamp, in UTC.
func (v Value) Time() time.Time {
	if v.Kind() != KindTimestamp {
		return time.Time{}
	}
	return time.UnixMilli(v.Int()).UTC()
}

func bigEndian(data []byte) (n uint64) {
	for _, b := range data {
		n = n<<8 | uint64(b)
	}
	return n
}
