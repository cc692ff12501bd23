package jq

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret/internal/memory"
)

func TestAProgramGetsTheSameFromAPrunedInput(t *testing.T) {
	t.Parallel()
	filler := `"` + strings.Repeat("x", memory.Large) + `"`
	for _, text := range []string{`{"rest": ` + filler + `, "a": {"b": 1.10, "B": 2, "c": null}, "d": [1]}`, `[` + filler + `]`} {
		whole, err := Parse([]byte(text))
		require.NoError(t, err)
		for _, source := range []string{".a", ".a.b", ".a.c.e", ".a.b.e", ".d.e", ".missing.e", ".d[0]", "length"} {
			program, err := Compile(source)
			require.NoError(t, err)
			part, err := ParseFor([]byte(text), nil, program)
			require.NoError(t, err)
			want, wantErr := program.Run(t.Context(), whole, 1)
			got, err := program.Run(t.Context(), part, 1)
			require.Equal(t, want, got, source)
			require.Equal(t, wantErr == nil, err == nil, source)
			require.Equal(t, program.path == nil, len(part.JSON()) > memory.Large, source)
		}
	}
}
