package servicebus

import (
	"encoding/base64"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker/servicebus/wire"
)

const (
	// typeEncoded shows a value as its AMQP encoding in base64, where it has no readable form.
	typeEncoded lazaret.HeaderType = "amqp"
	// typeMillis shows a timestamp that RFC 3339 cannot, as milliseconds since 1970.
	typeMillis lazaret.HeaderType = "timestamp-ms"
	// maxDepth is how deep the readable view goes.
	maxDepth = 16
)

// readHeaders returns the readable view of a map.
func readHeaders(entries wire.Map, depth int) []lazaret.Header {
	var headers []lazaret.Header
	for _, entry := range entries {
		header := readHeader(entry.Value, depth)
		header.Name = readText(entry.Key)
		headers = append(headers, header)
	}
	return headers
}

// readText shows an id or a key, of whatever type, as valid UTF-8.
func readText(value wire.Value) string { return readHeader(value, maxDepth).Value }

func readHeader(value wire.Value, depth int) lazaret.Header {
	kind := value.Kind()
	header := lazaret.Header{Type: lazaret.HeaderType(kind)}
	switch kind {
	case wire.KindNull:
	case wire.KindBool:
		header.Value = strconv.FormatBool(value.Bool())
	case wire.KindUint8, wire.KindUint16, wire.KindUint32, wire.KindUint64:
		header.Value = strconv.FormatUint(value.Uint(), 10)
	case wire.KindInt8, wire.KindInt16, wire.KindInt32, wire.KindInt64:
		header.Value = strconv.FormatInt(value.Int(), 10)
	case wire.KindFloat32, wire.KindFloat64:
		header.Value = strconv.FormatFloat(value.Float(), 'g', -1, 8*len(value.Data()))
	case wire.KindDecimal32, wire.KindDecimal64, wire.KindDecimal128:
		header.Value = decimalText(value.Data())
	case wire.KindChar:
		header.Value = string(rune(value.Uint()))
	case wire.KindUUID:
		header.Value = uuid.UUID(value.Data()).String()
	case wire.KindTimestamp:
		return readTimestamp(value)
	case wire.KindString, wire.KindSymbol, wire.KindBinary:
		if kind == wire.KindBinary || !utf8.Valid(value.Data()) {
			return lazaret.Header{Type: lazaret.TypeBytes, Value: base64.StdEncoding.EncodeToString(value.Data())}
		}
		header.Value = value.Text()
	default:
		return readNested(value, depth)
	}
	return header
}

func readTimestamp(value wire.Value) lazaret.Header {
	if text, err := value.Time().MarshalText(); err == nil {
		return lazaret.Header{Type: lazaret.TypeTime, Value: string(text)}
	}
	return lazaret.Header{Type: typeMillis, Value: strconv.FormatInt(value.Int(), 10)}
}

func readNested(value wire.Value, depth int) lazaret.Header {
	if depth < maxDepth {
		if entries, ok := value.Map(); ok {
			return lazaret.Header{Type: lazaret.TypeTable, Items: readHeaders(entries, depth+1)}
		}
		if descriptor, inner := value.Described(); descriptor != nil {
			return lazaret.Header{Type: lazaret.HeaderType(wire.KindDescribed), Items: readHeaders(wire.Map{{Key: descriptor, Value: inner}}, depth+1)}
		}
		if items, ok := value.Items(); ok && value.Kind() != wire.KindMap {
			list := lazaret.Header{Type: lazaret.TypeList}
			for _, item := range items {
				list.Items = append(list.Items, readHeader(item, depth+1))
			}
			return list
		}
	}
	return lazaret.Header{Type: typeEncoded, Value: base64.StdEncoding.EncodeToString(value)}
}

var errHeaderValue = errors.New("a header's value does not fit its type")

// writeHeaders encodes the headers of a message that has no native form. Of two with one name
// the last counts, and a type that Service Bus lacks becomes a string.
func writeHeaders(headers []lazaret.Header) (wire.Map, error) {
	var entries wire.Map
	for _, header := range headers {
		value, err := writeHeader(header)
		if err != nil {
			return nil, errHeaderValue // a parser's own error quotes the value
		}
		entries = entries.With(wire.String(header.Name), value)
	}
	return entries, nil
}

func writeHeader(header lazaret.Header) (wire.Value, error) {
	switch header.Type {
	case lazaret.TypeNull:
		return wire.Null(), nil
	case lazaret.TypeBool:
		b, err := strconv.ParseBool(header.Value)
		return wire.Bool(b), err
	case lazaret.TypeBytes:
		data, err := base64.StdEncoding.DecodeString(header.Value)
		return wire.Binary(data), err
	case lazaret.TypeTime:
		at, err := time.Parse(time.RFC3339, header.Value)
		return wire.Timestamp(at), err
	case lazaret.TypeTable:
		entries, err := writeHeaders(header.Items)
		return entries.Encode(), err
	case lazaret.TypeList:
		return writeList(header.Items)
	default:
		return writeScalar(wire.Kind(header.Type), header.Value)
	}
}

func writeList(items []lazaret.Header) (wire.Value, error) {
	list := make(wire.List, len(items))
	for i, item := range items {
		var err error
		if list[i], err = writeHeader(item); err != nil {
			return nil, err
		}
	}
	return list.Encode(), nil
}

func writeScalar(kind wire.Kind, text string) (wire.Value, error) {
	bits, _ := strconv.Atoi(strings.TrimLeft(string(kind), "uint"))
	switch kind {
	case wire.KindUint8, wire.KindUint16, wire.KindUint32, wire.KindUint64:
		n, err := strconv.ParseUint(text, 10, bits)
		return wire.Number(kind, n), err
	case wire.KindInt8, wire.KindInt16, wire.KindInt32, wire.KindInt64:
		n, err := strconv.ParseInt(text, 10, bits)
		return wire.Number(kind, uint64(n)), err
	case wire.KindFloat32:
		f, err := strconv.ParseFloat(text, 32)
		return wire.Number(kind, uint64(math.Float32bits(float32(f)))), err
	case wire.KindFloat64:
		f, err := strconv.ParseFloat(text, 64)
		return wire.Number(kind, math.Float64bits(f)), err
	case wire.KindUUID:
		id, err := uuid.Parse(text)
		return wire.UUID(id), err
	case wire.KindSymbol:
		return wire.Symbol(text), nil
	default:
		return wire.String(text), nil
	}
}
