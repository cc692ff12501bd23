package jq

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzOnlyWholeJSONIsParsed(f *testing.F) {
	for _, text := range []string{`{"a": [1, 12345678901234567890, "\u00e9"]}`, `1 2`, `{}]`} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, err := Parse(text); err == nil {
			require.True(t, json.Valid(bytes.TrimPrefix(text, []byte("\xef\xbb\xbf"))))
		}
	})
}
