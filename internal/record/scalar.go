package record

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// scalar is text that a sender may have written as a number, such as an id or a version.
type scalar string

func (s *scalar) UnmarshalJSON(raw []byte) error {
	switch raw[0] {
	case '"', 'n':
		return json.Unmarshal(raw, (*string)(s))
	case '{', '[', 't', 'f':
		kind := map[byte]string{'{': "object", '[': "array", 't': "boolean", 'f': "boolean"}[raw[0]]
		return &json.UnmarshalTypeError{Value: kind, Type: reflect.TypeFor[string]()}
	}
	*s = scalar(raw)
	return nil
}

// number is a whole number that a sender may have written as text, as sequence numbers need.
type number scalar

func (n *number) UnmarshalJSON(raw []byte) error { return (*scalar)(n).UnmarshalJSON(raw) }
func (n number) MarshalJSON() ([]byte, error)    { return []byte(n), nil }

func parseNumber[T int32 | int64](field string, text number) (*T, error) {
	if text == "" {
		return nil, nil
	}
	// A data frame writes whole numbers as 5.0.
	value, err := strconv.ParseInt(strings.TrimSuffix(string(text), ".0"), 10, reflect.TypeFor[T]().Bits())
	if err != nil {
		return nil, fmt.Errorf("%s: %.40q is not a whole number in range", field, text)
	}
	return new(T(value)), nil
}

func formatNumber[T int | int32 | int64](value *T) number {
	if value == nil {
		return ""
	}
	return number(strconv.FormatInt(int64(*value), 10))
}
