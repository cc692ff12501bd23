package lazaret

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzADurationReadsBackAsItself(f *testing.F) {
	for _, text := range []string{"30m", "7d", "1h0m5s", "1.5d", "999999999d"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var read, again Duration
		if read.UnmarshalText([]byte(text)) != nil {
			return
		}
		require.NoError(t, again.UnmarshalText([]byte(read.String())))
		require.Equal(t, read, again)
	})
}
