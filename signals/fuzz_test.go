package signals

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
)

func FuzzASignalsInputCannotChooseItsKindOrTarget(f *testing.F) {
	for _, input := range []string{"", `{"digest": "0a1b2c3d"}`, `{"kind": "cancel", "target": "p-2"}`, `{"rate": 5} {}`, `{}]`} {
		f.Add([]byte(input))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		request, err := Parse("plan/p-1", "approve", input)
		if err != nil {
			require.ErrorIs(t, err, lazaret.ErrInvalid)
			return
		}
		require.Equal(t, lazaret.Approve, request.Kind)
		require.Equal(t, "plan/p-1", request.Target)
		require.True(t, json.Valid(bytes.TrimSpace(input)) || len(bytes.TrimSpace(input)) == 0, "only part of the input was read")
	})
}
