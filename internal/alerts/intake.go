package alerts

import (
	"time"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/sources"
)

// refusedRequests is a subject of its own, so that a sender's slip hides no failure of the store.
const refusedRequests = "refused requests"

type refusal struct {
	person string
	kind   error
	at     time.Time
}

// Refused records that a person's request to a source was refused, and with which kind of refusal.
func (w *Watcher) Refused(source, person string, kind error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refusals[source] = refusal{person, kind, time.Now()}
}

func (s *survey) checkIntake(source *sources.Source) {
	health, window := source.Health(), source.Alerts.Window
	recent := func(at time.Time) bool { return !at.IsZero() && !s.lasted(at, window) }

	// One write's success says little of the next, so the alert lasts for a whole window.
	s.raise(recent(health.IntakeFailedAt), lazaret.AlertIntakeFailed, source, "", "a dead letter could not be kept: %s", brief(health.IntakeFailure))
	s.keep(!health.LastKept.After(health.IntakeFailedAt), lazaret.AlertIntakeFailed, source, "")

	s.mu.Lock()
	last := s.refusals[source.Name]
	s.mu.Unlock()
	s.raise(recent(last.at), lazaret.AlertIntakeFailed, source, refusedRequests, "a request from %s was refused: %v", last.person, last.kind)
	// A restart forgets the last refusal, which may have come just before it.
	s.keep(recent(s.began), lazaret.AlertIntakeFailed, source, refusedRequests)
}
