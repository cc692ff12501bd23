package telemetry

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
)

func TestOneSourceCannotUseUpAnothersLabelsAndIDsMakeNone(t *testing.T) {
	t.Parallel()
	m := New()
	for i := range 300 {
		m.Arrived("noisy", fmt.Sprint("E", i), "Order", lazaret.Opened)
		m.Arrived("orders", fmt.Sprintf("order %d of u%d@example.com failed", i, i), fmt.Sprintf("orders/v2/%d", 100_000+i), lazaret.Opened)
	}
	require.Len(t, m.causes["noisy"], maxCauses+1)
	require.Equal(t, [][2]string{{"order … of … failed", "orders/v2/…"}}, slices.Collect(maps.Keys(m.causes["orders"])))
}
