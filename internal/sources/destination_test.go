package sources

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAHooksPathIsHiddenButAChangeOfItIsSeen(t *testing.T) {
	t.Parallel()
	shown := endpoint("https://user:password@hooks.example/services/token?key=1", "")

	require.Equal(t, "https://hooks.example", shown.Name)
	require.NotEqual(t, shown, endpoint("https://hooks.example/services/other?key=1", ""))
	require.NotEqual(t, shown, endpoint("https://hooks.example/services/token?key=2", ""))
}
