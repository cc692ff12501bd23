package main

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheDemoRecoversAllFourMessages(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), t.TempDir(), &out, func(link string) {
		jar, err := cookiejar.New(nil)
		require.NoError(t, err)
		overview, err := (&http.Client{Jar: jar}).Get(link)
		require.NoError(t, err)
		defer overview.Body.Close()
		_, err = io.Copy(&out, overview.Body)
		require.NoError(t, err)
	}))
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
		"Your turn: 315 messages have died",
		"300 <small>stuck",
	} {
		require.Contains(t, out.String(), line)
	}
}
