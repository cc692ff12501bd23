package starter

import (
	"context"
	"log/slog"
	"time"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/sources"
	"github.com/lazaret-dlq/lazaret/internal/store"
)

// Drain takes a source's dead letters from its broker until ctx ends, and reconnects as needed.
func (s *Starter) Drain(ctx context.Context, source *sources.Source, log *slog.Logger) {
	sink := &sink{s, source, log.With("source", source.Name)}
	var pause backoff
	for ctx.Err() == nil {
		began := time.Now()
		if err := source.Broker.Drain(ctx, sink); ctx.Err() == nil {
			sink.Report(err)
		}
		if time.Since(began) > time.Minute {
			pause = 0
		}
		_ = pause.wait(ctx)
	}
}

type sink struct {
	starter *Starter
	source  *sources.Source
	log     *slog.Logger
}

// Keep holds on to messages that it cannot store: handing them back would spend their deliveries.
func (s *sink) Keep(ctx context.Context, letters []lazaret.DeadLetter) error {
	for pause := backoff(0); ; {
		_, err := s.starter.Report(ctx, s.source.Name, letters...)
		if err == nil {
			if pause > 0 {
				s.Report(nil)
			}
			return nil
		}
		if ctx.Err() == nil {
			s.Report(err)
		}
		if err := pause.wait(ctx); err != nil {
			return err
		}
	}
}

func (s *sink) Report(problem error) {
	if !s.source.Report(problem) {
		return
	}
	if problem != nil {
		s.log.Warn("the source has a problem", "cause", s.source.Status().Problem)
	} else {
		s.log.Info("the source is sound again")
	}
}

// backoff doubles from a tenth of a second to ten.
type backoff time.Duration

func (b *backoff) wait(ctx context.Context) error {
	*b = min(max(2**b, backoff(100*time.Millisecond)), backoff(10*time.Second))
	return store.Sleep(ctx, time.Duration(*b))
}
