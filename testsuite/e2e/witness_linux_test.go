package e2e

import (
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/lazaret-dlq/lazaret"
)

// verifierTimeout is how long Lazaret must hear "absent" before it may send a message again.
const verifierTimeout = 3 * time.Second

// witness is the business's verifier. It can be made to misbehave, and remembers what it has said.
type witness struct {
	*business

	mu        sync.Mutex
	misbehave http.HandlerFunc
	said      map[string]testimony
}

type testimony struct {
	firstAbsent, lastAbsent time.Time
	confirmed               bool
}

func (w *witness) behave(otherwise http.HandlerFunc) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.misbehave = otherwise
}

func (w *witness) about(id string) testimony {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.said[id]
}

func (w *witness) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	var call struct {
		MessageID string `json:"message_id"`
	}
	if json.NewDecoder(r.Body).Decode(&call) != nil {
		return // The server was killed in mid-request.
	}
	w.mu.Lock()
	if misbehave := w.misbehave; misbehave != nil {
		w.mu.Unlock()
		misbehave(out, r)
		return
	}
	said, verdict := w.said[call.MessageID], lazaret.Absent
	if w.timesApplied(call.MessageID) > 0 {
		said.confirmed, verdict = true, lazaret.Confirmed
	} else if said.lastAbsent = time.Now(); said.firstAbsent.IsZero() {
		said.firstAbsent = said.lastAbsent
	}
	w.said[call.MessageID] = said
	w.mu.Unlock()
	_ = json.NewEncoder(out).Encode(lazaret.Answer{Verdict: verdict})
}

func (b *business) timesApplied(id string) (times int) {
	b.with(func() { times = b.applied[id] })
	return times
}
