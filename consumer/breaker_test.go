package consumer

import (
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheBreakerCountsEachFailingMessageOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBreaker(Breaker{Failures: 3, Window: time.Minute, Pause: time.Second}, slog.New(slog.DiscardHandler))
		failure, retried := outcome{kind: transient, cause: errors.New("away")}, History{Attempts: 4}
		for range 2 {
			for range 5 {
				require.False(t, b.record(failure, Message{ID: "a", History: retried}))
				require.False(t, b.record(failure, Message{Body: []byte("b"), History: retried}))
			}
			require.True(t, b.record(failure, Message{Body: []byte("c"), History: retried}))
			time.Sleep(2 * time.Second)
			require.False(t, b.record(outcome{kind: done}, Message{ID: "probe"}))
		}

		b.record(failure, Message{ID: "a"})
		b.record(outcome{kind: done}, Message{ID: "a"})
		require.Empty(t, b.failed)
		for i := range maxFailed + 1 {
			b.record(failure, Message{ID: fmt.Sprint(i)})
		}
		require.Len(t, b.failed, maxFailed)
	})
}
