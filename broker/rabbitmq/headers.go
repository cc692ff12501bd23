package rabbitmq

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lazaret-dlq/lazaret"
)

// typeDecimal has a value such as "1999e-2": the digits, and how many follow the point.
const typeDecimal lazaret.HeaderType = "decimal"

// showTable returns the readable view of a table, sorted by name.
func showTable(table amqp.Table) []lazaret.Header {
	var headers []lazaret.Header
	for _, name := range slices.Sorted(maps.Keys(table)) {
		header := showValue(table[name])
		header.Name = readable(name)
		headers = append(headers, header)
	}
	return headers
}

func showValue(value any) lazaret.Header {
	switch value := value.(type) {
	case nil:
		return lazaret.Header{Type: lazaret.TypeNull}
	case string:
		if !utf8.ValidString(value) {
			return showValue([]byte(value))
		}
		return lazaret.Header{Type: lazaret.TypeString, Value: value}
	case []byte:
		return lazaret.Header{Type: lazaret.TypeBytes, Value: base64.StdEncoding.EncodeToString(value)}
	case time.Time:
		return lazaret.Header{Type: lazaret.TypeTime, Value: value.UTC().Format(time.RFC3339)}
	case amqp.Decimal:
		return lazaret.Header{Type: typeDecimal, Value: fmt.Sprintf("%de-%d", value.Value, value.Scale)}
	case amqp.Table:
		return lazaret.Header{Type: lazaret.TypeTable, Items: showTable(value)}
	case []any:
		list := lazaret.Header{Type: lazaret.TypeList}
		for _, item := range value {
			list.Items = append(list.Items, showValue(item))
		}
		return list
	default: // A boolean or a sized number, which goes by Go's name for it.
		return lazaret.Header{Type: lazaret.HeaderType(fmt.Sprintf("%T", value)), Value: fmt.Sprint(value)}
	}
}

// readable makes text of a short string, which may hold any bytes.
func readable(text string) string {
	return strings.ToValidUTF8(text, "\uFFFD")
}

// buildTable is the reverse of showTable, for a message that has no native form.
func buildTable(headers []lazaret.Header) amqp.Table {
	table := make(amqp.Table, len(headers))
	for _, header := range headers {
		table[header.Name] = buildValue(header)
	}
	return table
}

// buildValue gives the header's text where AMQP has no such type, or the text does not fit it.
func buildValue(header lazaret.Header) any {
	switch header.Type {
	case lazaret.TypeNull:
		return nil
	case lazaret.TypeTable:
		return buildTable(header.Items)
	case lazaret.TypeList:
		items := make([]any, len(header.Items))
		for i, item := range header.Items {
			items[i] = buildValue(item)
		}
		return items
	default:
		if parse, known := scalarParsers[header.Type]; known {
			if value, err := parse(header.Value); err == nil {
				return value
			}
		}
		return header.Value
	}
}

var scalarParsers = map[lazaret.HeaderType]func(string) (any, error){
	lazaret.TypeBytes: func(text string) (any, error) { return base64.StdEncoding.DecodeString(text) },
	lazaret.TypeBool:  func(text string) (any, error) { return strconv.ParseBool(text) },
	lazaret.TypeTime:  func(text string) (any, error) { return time.Parse(time.RFC3339, text) },
	lazaret.TypeFloat: func(text string) (any, error) { return strconv.ParseFloat(text, 64) },
	lazaret.TypeInt:   parseInteger[int64],
	"int32":           parseInteger[int32],
	"int16":           parseInteger[int16],
	"int8":            parseInteger[int8],
	"uint32":          parseInteger[uint32],
	"uint16":          parseInteger[uint16],
	"uint8":           parseInteger[uint8],
	"float32": func(text string) (any, error) {
		number, err := strconv.ParseFloat(text, 32)
		return float32(number), err
	},
	typeDecimal: func(text string) (any, error) {
		var decimal amqp.Decimal
		_, err := fmt.Sscanf(text, "%de-%d", &decimal.Value, &decimal.Scale)
		return decimal, err
	},
}

func parseInteger[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32](text string) (any, error) {
	number, err := strconv.ParseInt(text, 10, 64)
	if err == nil && int64(T(number)) != number {
		err = strconv.ErrRange
	}
	return T(number), err
}
