package alerts

import (
	"fmt"
	"time"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/sources"
	"github.com/lazaret-dlq/lazaret/internal/store"
)

// refusedRequests is a subject of its own, so that a sender's slip hides no failure of the store.
const refusedRequests = "refused requests"

// Refused records that a person's request to a source was refused, and with which kind of refusal.
func (w *Watcher) Refused(source, person string, kind error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refusals[store.SignKey{Source: source, Kind: store.SignRefused}] = store.Sign{
		At: time.Now(), Detail: fmt.Sprintf("a request from %s was refused: %v", person, kind),
	}
}

func (s *survey) sign(source *sources.Source, kind store.SignKind) store.Sign {
	return s.seen[store.SignKey{Source: source.Name, Kind: kind}]
}

func (s *survey) checkIntake(source *sources.Source) {
	failed, refused := s.sign(source, store.SignFailed), s.sign(source, store.SignRefused)
	recent := func(at time.Time) bool { return !at.IsZero() && !s.lasted(at, source.Alerts.Window) }

	// One write's success says little of the next, so the alert lasts for a whole window.
	s.raise(recent(failed.At), lazaret.AlertIntakeFailed, source, "", "a dead letter could not be kept: %s", failed.Detail)
	s.keep(!s.sign(source, store.SignKept).At.After(failed.At), lazaret.AlertIntakeFailed, source, "")

	s.raise(recent(refused.At), lazaret.AlertIntakeFailed, source, refusedRequests, "%s", refused.Detail)
	// A restart forgets the last refusal, which may have come just before it.
	s.keep(recent(s.began), lazaret.AlertIntakeFailed, source, refusedRequests)
}
