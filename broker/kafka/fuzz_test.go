package kafka

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzAStoredRecordKeepsItsKeyAndHeaders(f *testing.F) {
	f.Add(`{"key": "aw==", "headers": [{"name": "/w==", "value": null}], "timestamp_ms": 5}`)
	f.Fuzz(func(t *testing.T, fields string) {
		record, err := decodeNative([]byte(nativeVersion + fields))
		if err != nil {
			return
		}
		again, err := decodeNative(encodeNative(record))
		require.NoError(t, err)
		require.Equal(t, record.Key, again.Key)
		require.Equal(t, record.Headers, again.Headers)
	})
}
