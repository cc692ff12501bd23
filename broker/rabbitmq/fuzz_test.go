package rabbitmq

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzAnyPropertiesCanBeRead(f *testing.F) {
	f.Add([]byte("\x20\x00\x00\x00\x00\x12\x07x-deathA\x00\x00\x00\x05F\x00\x00\x00\x00"))
	f.Add([]byte("\xff\xfc\x04json\x00\x00\x00\x00\x07\x01aD\x02\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, properties []byte) {
		message, err := decodeNative(encodeNative("orders", "created", properties))
		require.NoError(t, err)
		require.Equal(t, []string{"orders", "created"}, []string{message.exchange, message.routingKey})
		decisiveDeath(message.properties.Headers)
	})
}
