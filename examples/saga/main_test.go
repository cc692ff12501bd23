package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASagaWaitsUntilItsCaseCloses(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), t.TempDir(), &out))
	require.Equal(t, "order-1: manual_review, then reconcile, then shipping\norder-2: manual_review, then discard, then cancelled\n", out.String())
}
