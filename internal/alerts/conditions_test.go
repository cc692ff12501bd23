package alerts

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
)

func TestARefusalEndsWithItsWindowAndAStoreFailureOnlyWithGoodNews(t *testing.T) {
	t.Parallel()
	r := rigOf(t)
	source, err := r.sources.Get(orders)
	require.NoError(t, err)
	source.ReportIntake(errors.New("disk full"))
	r.Refused(orders, "mailer", lazaret.ErrInvalid)
	open := r.after(0, lazaret.AlertIntakeFailed)
	require.Equal(t, "a dead letter could not be kept: disk full", open[""].Summary)
	require.Equal(t, "a request from mailer was refused: invalid request", open[refusedRequests].Summary)

	r.restart()
	require.Len(t, r.after(0, lazaret.AlertIntakeFailed), 2)
	open = r.after(pastWindow, lazaret.AlertIntakeFailed)
	require.Len(t, open, 1)
	require.Contains(t, open, "")
	source.ReportIntake(nil)
	require.Empty(t, r.after(pastWindow, lazaret.AlertIntakeFailed))
}

func TestAThresholdsAlertLastsUntilTheCountIsWellBelowIt(t *testing.T) {
	t.Parallel()
	r := rigOf(t, config.Source{Name: orders, Alerts: config.Thresholds{Unresolved: 10}})
	ids := r.arrive(orders, "a", 9)
	require.Empty(t, r.after(0, lazaret.AlertUnresolved))
	r.arrive(orders, "a", 1)
	require.Len(t, r.after(0, lazaret.AlertUnresolved), 1)
	r.resolve(ids[:2]...)
	require.Len(t, r.after(0, lazaret.AlertUnresolved), 1)
	r.resolve(ids[2])
	require.Empty(t, r.after(0, lazaret.AlertUnresolved))
}

func TestRatesJustBelowTheirThresholdKeepAnAlertButOpenNone(t *testing.T) {
	t.Parallel()
	r := rigOf(t, config.Source{Name: orders, Alerts: config.Thresholds{Arrivals: 10, Repeats: 10}})
	source, err := r.sources.Get(orders)
	require.NoError(t, err)
	r.arrive(orders, "a", 8)
	for _, kind := range []lazaret.AlertKind{lazaret.AlertArrivalRate, lazaret.AlertRepeats} {
		// Moving the threshold stands in for arrivals that leave the window.
		for _, step := range []struct{ threshold, open int }{{10, 0}, {8, 1}, {10, 1}, {12, 0}} {
			source.Alerts.Arrivals, source.Alerts.Repeats = step.threshold, step.threshold
			require.Len(t, r.after(0, kind), step.open, "%s at %d", kind, step.threshold)
		}
	}
}

func TestARepeatThatOthersOutnumberKeepsItsAlert(t *testing.T) {
	t.Parallel()
	r := rigOf(t, config.Source{Name: orders, Alerts: config.Thresholds{Repeats: 1}})
	r.arrive(orders, "first", 1)
	first := r.after(0, lazaret.AlertRepeats)["type first"]
	require.NotEmpty(t, first.ID)
	for i := range maxRepeats {
		r.arrive(orders, fmt.Sprint("later", i), 2)
	}
	require.Equal(t, first.ID, r.after(0, lazaret.AlertRepeats)["type first"].ID)
	require.Empty(t, r.after(time.Hour, lazaret.AlertRepeats))
}
