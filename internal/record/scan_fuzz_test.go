package record

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
)

func FuzzAFileIsReadOrRefused(f *testing.F) {
	const one = `{"failed_message": {"payload": {"a": "]"}}, "failure": {"reason": "r"}}`
	for _, text := range []string{one, one + "\r\n" + one, "\xef\xbb\xbf[" + one + ",\n" + one + "]"} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if err := Scan(bytes.NewReader(text), func(lazaret.DeadLetter) error { return nil }); err != nil {
			require.ErrorAs(t, err, new(*lazaret.Refusal))
		}
	})
}

func TestAFileThatIsCutShortAnywhereIsRefused(t *testing.T) {
	t.Parallel()
	const one = `{"failed_message": {"payload": {"a": "]", "a": 1}}}`
	for _, whole := range []string{one, "[ " + one + " ,\n" + one + " ]"} {
		for end := 1; end <= len(whole); end++ {
			err := Scan(iotest.OneByteReader(strings.NewReader(whole[:end])), func(lazaret.DeadLetter) error { return nil })
			require.Equal(t, end < len(whole), errors.Is(err, lazaret.ErrInvalid), "%s: %v", whole[:end], err)
		}
	}
	for _, broken := range []string{"[" + one + ",]", "[" + one + one + "]", "[" + one + "}", one + "]", one + "," + one} {
		require.ErrorContains(t, Scan(strings.NewReader("\n"+broken), func(lazaret.DeadLetter) error { return nil }), "line 2: invalid JSON", broken)
	}
}
