package consumer

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheBreakerCountsEachFailingMessageOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBreaker(Breaker{Failures: 3, Window: time.Minute, Pause: time.Second}, slog.New(slog.DiscardHandler))
		record := func(result outcome, message Message) bool { return b.record(&result, &message, b.now()) != running }
		failure, retried := outcome{kind: transient, cause: errors.New("away")}, History{Attempts: 4}
		for range 2 {
			for range 5 {
				require.False(t, record(failure, Message{ID: "a", History: retried}))
				require.False(t, record(failure, Message{Body: []byte("b"), History: retried}))
			}
			require.True(t, record(failure, Message{Body: []byte("c"), History: retried}))
			time.Sleep(2 * time.Second)
			require.False(t, record(outcome{kind: done}, Message{ID: "probe"}))
		}

		record(failure, Message{ID: "a"})
		record(outcome{kind: done}, Message{ID: "a"})
		require.Empty(t, b.failed)
		for i := range maxFailed + 1 {
			record(failure, Message{ID: fmt.Sprint(i)})
		}
		require.Len(t, b.failed, maxFailed)
	})
}

func TestAPauseGivesUpOneProbe(t *testing.T) {
	for kind, probe := range map[kind]int{unknown: 1, transient: 10, unauthorized: 10} {
		synctest.Test(t, func(t *testing.T) {
			b := newBreaker(Options{Breaker: Breaker{Failures: 1}}.withDefaults().Breaker, slog.New(slog.DiscardHandler))
			for range 2 {
				var standings []standing
				for range 20 {
					b.admit(t.Context())
					standings = append(standings, b.record(&outcome{kind: kind}, &Message{ID: "a"}, b.now()))
				}
				want := slices.Repeat([]standing{paused}, 20)
				want[probe] = pausedTooLong
				require.Equal(t, want, standings)

				require.Equal(t, paused, b.record(&outcome{kind: done}, &Message{ID: "in flight"}, b.now()))
				require.True(t, b.admit(t.Context()))
				require.Equal(t, running, b.record(&outcome{kind: done}, &Message{ID: "probe"}, b.now()))
			}
		})
	}
}

func TestMostOfAWindowFailingPausesAndLessDoesNot(t *testing.T) {
	for pattern, want := range map[string]standing{"xx.xx": paused, "x.x.x..x": running, "xx.x|x.x": running} {
		b := newBreaker(Breaker{Failures: 4, Window: time.Minute}, slog.New(slog.DiscardHandler))
		var got standing
		now := b.now()
		for i, step := range pattern {
			if step == '|' {
				now += 2 * time.Minute
				continue
			}
			got = b.record(&outcome{kind: map[rune]kind{'x': transient, '.': done}[step]}, &Message{ID: fmt.Sprint(i)}, now)
		}
		require.Equal(t, want, got, pattern)
	}
}
