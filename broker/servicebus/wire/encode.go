package wire

import (
	"encoding/binary"
	"math"
	"slices"
	"time"
)

// Null returns the null value.
func Null() Value { return Value{0x40} }

// Bool encodes a boolean.
func Bool(b bool) Value {
	if b {
		return Value{0x41}
	}
	return Value{0x42}
}

// Number encodes the low bits of n as a kind that is 1 to 8 bytes wide.
func Number(kind Kind, n uint64) Value {
	code := codes[kind][0]
	width, _ := layout(code)
	return append(Value{code}, binary.BigEndian.AppendUint64(nil, n)[8-width:]...)
}

// Uint32 encodes an AMQP uint.
func Uint32(n uint32) Value { return Number(KindUint32, uint64(n)) }

// Int32 encodes an AMQP int.
func Int32(n int32) Value { return Number(KindInt32, uint64(n)) }

// Int64 encodes an AMQP long.
func Int64(n int64) Value { return Number(KindInt64, uint64(n)) }

// Timestamp encodes a time, to the millisecond.
func Timestamp(t time.Time) Value { return Number(KindTimestamp, uint64(t.UnixMilli())) }

// UUID encodes a UUID.
func UUID(id [16]byte) Value { return append(Value{codes[KindUUID][0]}, id[:]...) }

// Binary encodes bytes.
func Binary(data []byte) Value { return Sized(KindBinary, data) }

// String encodes a string, valid UTF-8 or not.
func String(text string) Value { return Sized(KindString, []byte(text)) }

// Symbol encodes a symbol.
func Symbol(text string) Value { return Sized(KindSymbol, []byte(text)) }

// Sized encodes data as a binary, a string or a symbol.
func Sized(kind Kind, data []byte) Value {
	return append(appendSize(make(Value, 0, 5+len(data)), kind, len(data)), data...)
}

func appendSize(to []byte, kind Kind, size int) []byte {
	if size <= math.MaxUint8 {
		return append(to, codes[kind][1], byte(size))
	}
	return binary.BigEndian.AppendUint32(append(to, codes[kind][0]), uint32(size))
}

// Described attaches a descriptor to a value.
func Described(descriptor, value Value) Value {
	return slices.Concat(Value{0x00}, descriptor, value)
}

// Coded attaches one of the standard's own descriptors to a value.
func Coded(code byte, value Value) Value { return Described(Value{0x53, code}, value) }

// Composite encodes a described list, such as a performative.
func Composite(code byte, fields ...Value) Value { return Coded(code, List(fields).Encode()) }

// Array encodes one or more values that share a constructor.
func Array(items ...Value) Value {
	data := []byte{items[0][0]}
	for _, item := range items {
		data = append(data, item[1:]...)
	}
	return compound(KindArray, len(items), data)
}

func compound(kind Kind, count int, data []byte) Value {
	encoded := make(Value, 0, 9+len(data))
	if len(data) < math.MaxUint8 && count <= math.MaxUint8 {
		encoded = append(encoded, codes[kind][1], byte(1+len(data)), byte(count))
	} else {
		encoded = binary.BigEndian.AppendUint32(append(encoded, codes[kind][0]), uint32(4+len(data)))
		encoded = binary.BigEndian.AppendUint32(encoded, uint32(count))
	}
	return append(encoded, data...)
}

// List is the elements of a list, or the fields of a composite.
type List []Value

// At returns a field, or nil where the list ends before it.
func (l List) At(i int) Value {
	if i >= len(l) {
		return nil
	}
	return l[i]
}

// With returns a copy in which one field is replaced.
func (l List) With(i int, value Value) List {
	if i >= len(l) && value.IsNull() {
		return l
	}
	changed := make(List, max(len(l), i+1))
	copy(changed, l)
	changed[i] = value
	return changed
}

// Encode writes the list, with a null for each absent element.
func (l List) Encode() Value { return compound(KindList, len(l), l.join()) }

func (l List) join() []byte {
	data := make([]byte, 0, 128)
	for _, item := range l {
		if item == nil {
			item = Null()
		}
		data = append(data, item...)
	}
	return data
}

// Entry is one key and value of a Map.
type Entry struct{ Key, Value Value }

// Map is a map's entries, in order.
type Map []Entry

// Get returns the value of the last string or symbol key of that name, or nil.
func (m Map) Get(name string) Value {
	for _, entry := range slices.Backward(m) {
		if entry.Key.IsText() && string(entry.Key.Data()) == name {
			return entry.Value
		}
	}
	return nil
}

// With returns a copy that ends in this entry, and has no other of its name.
func (m Map) With(key, value Value) Map {
	return append(m.Without(key.Text()), Entry{Key: key, Value: value})
}

// Without returns a copy with no entry of those names.
func (m Map) Without(names ...string) Map {
	return m.WithoutFunc(func(name string) bool { return slices.Contains(names, name) })
}

// WithoutFunc returns a copy with no entry whose name drop reports.
func (m Map) WithoutFunc(drop func(name string) bool) Map {
	return slices.DeleteFunc(slices.Clone(m), func(entry Entry) bool {
		return entry.Key.IsText() && drop(entry.Key.Text())
	})
}

// Encode writes the map.
func (m Map) Encode() Value {
	items := make(List, 0, 2*len(m))
	for _, entry := range m {
		items = append(items, entry.Key, entry.Value)
	}
	return compound(KindMap, len(items), items.join())
}
