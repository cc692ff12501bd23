package record

import (
	"bytes"
	"testing"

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
