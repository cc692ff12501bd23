package brokertest

import (
	"encoding/base64"
	"strconv"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/lazaret-dlq/lazaret"
)

// maxHeaders leaves room for the stamp on a broker that allows ten headers.
const maxHeaders = 4

// Headers generates a few headers with distinct names that every broker accepts.
func Headers(values *rapid.Generator[lazaret.Header]) *rapid.Generator[[]lazaret.Header] {
	named := rapid.Custom(func(t *rapid.T) lazaret.Header {
		header := values.Draw(t, "value")
		header.Name = rapid.StringMatching(`h[a-zA-Z0-9_-]{1,12}`).Draw(t, "name")
		return header
	})
	return rapid.SliceOfNDistinct(named, 0, maxHeaders, func(h lazaret.Header) string { return h.Name })
}

// CommonValues generates unnamed headers of the two types that every broker has.
func CommonValues() *rapid.Generator[lazaret.Header] {
	return rapid.OneOf(StringValues(), BytesValues())
}

// Values generates unnamed headers of one type, each written by format.
func Values[T any](kind lazaret.HeaderType, values *rapid.Generator[T], format func(T) string) *rapid.Generator[lazaret.Header] {
	return rapid.Map(values, func(value T) lazaret.Header {
		return lazaret.Header{Type: kind, Value: format(value)}
	})
}

// StringValues generates printable strings that are not empty.
func StringValues() *rapid.Generator[lazaret.Header] {
	return Values(lazaret.TypeString, printable(40), func(text string) string { return text })
}

// BytesValues generates bytes that are not UTF-8, so that a broker without types shows them as bytes too.
func BytesValues() *rapid.Generator[lazaret.Header] {
	return Values(lazaret.TypeBytes, rapid.SliceOfN(rapid.Byte(), 1, 40), func(raw []byte) string {
		if utf8.Valid(raw) {
			raw = append(raw, 0xFF)
		}
		return base64.StdEncoding.EncodeToString(raw)
	})
}

// BoolValues generates booleans.
func BoolValues() *rapid.Generator[lazaret.Header] {
	return Values(lazaret.TypeBool, rapid.Bool(), strconv.FormatBool)
}

// IntValues generates 64-bit integers.
func IntValues() *rapid.Generator[lazaret.Header] {
	return Values(lazaret.TypeInt, rapid.Int64(), func(n int64) string { return strconv.FormatInt(n, 10) })
}

// FloatValues generates 64-bit floats, written in the shortest 'g' format.
func FloatValues() *rapid.Generator[lazaret.Header] {
	return Values(lazaret.TypeFloat, rapid.Float64(), func(f float64) string { return strconv.FormatFloat(f, 'g', -1, 64) })
}

// TimeValues generates whole seconds between 1970 and 2106.
func TimeValues() *rapid.Generator[lazaret.Header] {
	return Values(lazaret.TypeTime, rapid.Uint32(), func(seconds uint32) string {
		return time.Unix(int64(seconds), 0).UTC().Format(time.RFC3339)
	})
}

// BinaryBodies generates any bytes, or none, but never nil.
func BinaryBodies() *rapid.Generator[[]byte] {
	return rapid.SliceOfN(rapid.Byte(), 0, 2048)
}

// TextBodies generates printable text that is not empty.
func TextBodies() *rapid.Generator[[]byte] {
	return rapid.Map(printable(512), func(text string) []byte { return []byte(text) })
}

func printable(maxRunes int) *rapid.Generator[string] {
	return rapid.StringOfN(rapid.RuneFrom([]rune(`abcXYZ019 "\<&>{}é語😀`)), 1, maxRunes, -1)
}
