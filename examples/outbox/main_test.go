package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARefusedRowHoldsNoneUpAndIsPublishedOnceAfterItsRepair(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), t.TempDir(), &out))
	require.Equal(t, `published {"order":1}
refused {"order":2}
published {"order":3}
published {"order":2}
cases resolved: 1
`, out.String())
}
