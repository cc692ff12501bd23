package frameworks

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
)

func FuzzReadingHeadersLeavesTheMessageAlone(f *testing.F) {
	names := slices.Sorted(maps.Keys(factsByHeader))
	for i := range uint16(len(names)) {
		f.Add(i, "2026-01-02 03:04:05:000006 Z", i+1, "\x00\x00\x00\x07")
	}
	f.Fuzz(func(t *testing.T, first uint16, one string, second uint16, other string) {
		headers := []lazaret.Header{
			{Name: names[int(first)%len(names)], Value: one}, {Name: names[int(second)%len(names)], Value: other},
			{Name: "NServiceBus.AmazonSQS.Headers", Value: other},
		}
		letter := lazaret.DeadLetter{Message: lazaret.Message{Headers: slices.Clone(headers), Body: []byte(one)}}
		Read(&letter)
		require.Equal(t, headers, letter.Message.Headers)
		require.Equal(t, one, string(letter.Message.Body))
	})
}
