package console

import (
	"slices"
	"time"

	"github.com/lazaret-dlq/lazaret"
)

// chart is a trend as bars in a box that is 100 high, and one wide for each step.
type chart struct {
	Steps                    []step
	Highest, Arrived, Closed int
	From                     time.Time
	Step                     lazaret.Duration
}

type step struct{ Arrived, Closed bar }

type bar struct{ Count, Top, Height int }

func chartOf(trend lazaret.Trend) chart {
	c := chart{Highest: slices.Max(slices.Concat(trend.Arrived, trend.Closed)), From: trend.From, Step: trend.Step}
	scale := func(count int) bar {
		height := 0
		if count > 0 {
			height = max(2, 100*count/c.Highest) // A single case stays visible beside a flood.
		}
		return bar{count, 100 - height, height}
	}
	for i, arrived := range trend.Arrived {
		closed := trend.Closed[i]
		c.Steps, c.Arrived, c.Closed = append(c.Steps, step{scale(arrived), scale(closed)}), c.Arrived+arrived, c.Closed+closed
	}
	return c
}
