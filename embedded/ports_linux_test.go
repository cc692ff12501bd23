package embedded

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAReservedPortGoesToNobodyElseBeforeTheServerBindsIt(t *testing.T) {
	reserved, err := reserve(anyLoopbackPort)
	require.NoError(t, err)
	ours := []string{reserved.frontend.String(), reserved.history.String(), reserved.matching.String()}
	for range 20_000 {
		other, err := net.Listen("tcp", anyLoopbackPort)
		require.NoError(t, err)
		require.NoError(t, other.Close())
		require.NotContains(t, ours, other.Addr().String())
	}
	for _, address := range ours {
		server, err := net.Listen("tcp", address)
		require.NoError(t, err)
		require.NoError(t, server.Close())
	}
}
