// Package storesink lets a benchmark drain a broker into the real intake path and store.
package storesink

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/worker"
)

type sink struct{ engine *worker.Engine }

// New returns a sink that classifies, encrypts and commits each dead letter, and starts no workflow.
func New(tb testing.TB) broker.Sink {
	tb.Helper()
	engine, err := worker.Open(tb.Context(), worker.Options{DataDir: tb.TempDir()})
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, engine.Close()) })
	return sink{engine}
}

func (s sink) Keep(ctx context.Context, letters []lazaret.DeadLetter) error {
	_, err := s.engine.Starter().Report(ctx, config.DefaultSource, letters...)
	return err
}

func (sink) Report(error) {}
