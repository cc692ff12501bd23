// Package wait lets tests wait on a condition rather than on the clock.
package wait

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience is how long a test waits. It is generous, so that a busy machine fails no test.
const Patience = 90 * time.Second

// Until reads until the value passes the test, and fails with the last value after Patience.
func Until[T any](tb testing.TB, read func() (T, error), test func(T) bool) T {
	tb.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		value, err := read()
		require.NoError(tb, err)
		if test(value) {
			return value
		}
		if time.Now().After(deadline) {
			tb.Fatalf("still waiting after %s; the last value was %.2000s", Patience, fmt.Sprintf("%+v", value))
		}
		time.Sleep(pause)
	}
}

// Equal waits until read gives that value.
func Equal[T comparable](tb testing.TB, want T, read func() T) {
	tb.Helper()
	Until(tb, func() (T, error) { return read(), nil }, func(got T) bool { return got == want })
}
