package memory

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestABufferWaitsUntilTheOneInItsWayIsDropped(t *testing.T) {
	t.Parallel()
	budget := NewBudget(3 * Large)
	held, err := budget.Allocate(t.Context(), 4*Large)
	require.NoError(t, err)
	require.Len(t, held, 4*Large)

	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err = budget.Allocate(brief, 2*Large)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	_, err = budget.Allocate(brief, Large)
	require.NoError(t, err, "a small one never waits")
	runtime.KeepAlive(held)

	patient, cancel := context.WithTimeout(t.Context(), longestHold/2)
	defer cancel()
	_, err = budget.Allocate(patient, 2*Large)
	require.NoError(t, err)
}
