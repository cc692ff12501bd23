package jq

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	json "github.com/go-json-experiment/json/v1" // encoding/json, and several times as fast.
)

var plainPath = regexp.MustCompile(`^(\.[A-Za-z_]\w*)+$`)

func pathOf(program string) []string {
	if !plainPath.MatchString(program) {
		return nil
	}
	return strings.Split(program[1:], ".")
}

// MayRead reports whether the program could read any of those fields of its input.
func (p *Program) MayRead(fields ...string) bool {
	return p.path == nil || slices.Contains(fields, p.path[0])
}

// ParseFor is Parse for the input of those programs, of which any may be nil. Parsed JSON takes
// many times its size and much time, so it leaves out what they are known not to read.
func ParseFor(text []byte, programs ...*Program) (Value, error) {
	var paths [][]string
	for _, p := range programs {
		if p == nil {
			continue
		}
		if p.path == nil {
			return Parse(text)
		}
		paths = append(paths, p.path)
	}
	if text = bytes.TrimPrefix(text, []byte("\uFEFF")); !utf8.Valid(text) || !json.Valid(text) {
		return Value{}, ErrNotJSON
	}
	return Value{pruned(text, paths)}, nil
}

// inPlace is a value's JSON where it lies in the input.
type inPlace []byte

func (v *inPlace) UnmarshalJSON(within []byte) error {
	*v = within
	return nil
}

// pruned returns as much of valid JSON as the paths lead to.
func pruned(text []byte, paths [][]string) any {
	below := map[string][][]string{}
	for _, path := range paths {
		if len(path) == 0 {
			whole, _ := Parse(text)
			return whole.value
		}
		below[path[0]] = append(below[path[0]], path[1:])
	}
	var fields map[string]inPlace
	if json.Unmarshal(text, &fields) != nil {
		return "" // A path fails on it, as it would on any value but an object or null.
	}
	object := map[string]any{}
	for name, rest := range below {
		if field, found := fields[name]; found {
			object[name] = pruned(field, rest)
		}
	}
	return object
}
