package kafka

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
)

func TestAMessageWithNoNativeFormKeepsItsKeysBytes(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"order-1", "\x00\x00\x00\x07", "\xff", "base64:AA=="} {
		record, err := recordFromFields(lazaret.Message{OrderingKey: readableKey([]byte(key))})
		require.NoError(t, err)
		require.Equal(t, key, string(record.Key))
	}
}
