package embedded

import (
	"context"
	"log/slog"
	"os"
	"sync/atomic"

	"go.temporal.io/server/common/log/tag"
)

// quietOnStop drops what is logged during a shutdown, when every open call fails on purpose.
func quietOnStop(logger *slog.Logger, stopping *atomic.Bool) *slog.Logger {
	return slog.New(untilStop{logger.Handler(), stopping})
}

type untilStop struct {
	slog.Handler
	stopping *atomic.Bool
}

func (h untilStop) Enabled(ctx context.Context, level slog.Level) bool {
	return !h.stopping.Load() && h.Handler.Enabled(ctx, level)
}

// serverLogger passes on the server's errors. Its warnings are routine, and show at debug level.
type serverLogger struct{ to *slog.Logger }

func (serverLogger) Debug(string, ...tag.Tag)                 {}
func (serverLogger) Info(string, ...tag.Tag)                  {}
func (l serverLogger) Warn(message string, tags ...tag.Tag)   { l.log(slog.LevelDebug, message, tags) }
func (l serverLogger) Error(message string, tags ...tag.Tag)  { l.log(slog.LevelWarn, message, tags) }
func (l serverLogger) DPanic(message string, tags ...tag.Tag) { l.log(slog.LevelError, message, tags) }

func (l serverLogger) Panic(message string, tags ...tag.Tag) {
	l.log(slog.LevelError, message, tags)
	panic(message)
}

// Fatal must not return: the server goes on to use what it has just failed to make.
func (l serverLogger) Fatal(message string, tags ...tag.Tag) {
	l.log(slog.LevelError, message, tags)
	os.Exit(1)
}

func (l serverLogger) log(level slog.Level, message string, tags []tag.Tag) {
	ctx := context.Background()
	if !l.to.Enabled(ctx, level) {
		return
	}
	attributes := make([]slog.Attr, len(tags))
	for i, t := range tags {
		attributes[i] = slog.Any(t.Key(), t.Value())
	}
	l.to.LogAttrs(ctx, level, "temporal: "+message, attributes...)
}
