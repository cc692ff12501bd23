package alerts

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
)

func TestWhatAnotherNodeSeesOrIsToldReachesTheOneThatKeepsTheAlerts(t *testing.T) {
	t.Parallel()
	r, ctx := rigOf(t, config.Source{Name: orders}), t.Context()
	other, err := Load(ctx, r.store, rigOf(t, config.Source{Name: orders}).sources, r.settings, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	other.sources.All()[0].ReportIntake(errors.New("the disk is full"))
	require.NoError(t, other.shareSigns(ctx))
	require.NoError(t, r.shareSigns(ctx))
	raised := r.after(0, lazaret.AlertIntakeFailed)[""]
	require.Contains(t, raised.Summary, "the disk is full")

	require.NoError(t, other.catchUp(ctx, false))
	_, err = other.Acknowledge(ctx, nil, raised.ID, "bob")
	require.NoError(t, err)
	require.NoError(t, r.catchUp(ctx, false))
	answered := r.after(24*time.Hour, lazaret.AlertIntakeFailed)[""]
	require.Equal(t, []string{raised.ID, "bob", string(lazaret.AlertFiring)}, []string{answered.ID, answered.AckedBy, string(answered.Stage)})
}
