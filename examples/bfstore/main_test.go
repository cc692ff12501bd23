package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheDemoRecoversAllFourMessages(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), t.TempDir(), &out))
	for _, line := range []string{
		"OrderConfirmed event-44 (order-5001) dies in notifications 1.7.2: unsupported schema version",
		"refused: alice proposed plan",
		"alice proposes to replay, bob approves; the verifier says confirmed, and the case is resolved",
		"notification jobs for order-5001: 1\n",
		"classed uncertain_effect",
		"alice proposes to reconcile, bob approves; the verifier says confirmed, and the case is resolved",
		"charges at the provider: 1; payments recorded: 1\n",
		"alice proposes to compensate, bob approves; the verifier says confirmed, and the case is resolved",
		"items reserved: 1 before, 0 after",
		"alice proposes to discard, bob approves; the verifier says superseded, and the case is discarded",
		"resolved on the verifier's word",
	} {
		require.Contains(t, out.String(), line)
	}
}
