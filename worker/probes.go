package worker

import (
	"io"
	"net/http"
	"time"
)

// alive answers the liveness probe. It asks nothing of the store or Temporal, as a restart would mend neither.
func alive(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "alive\n") }

// effectPatience is how long a stopping node keeps its other work while it waits for its effects.
const effectPatience = 3 * time.Second

// Drain begins a shutdown: /readyz turns to 503, no further effect is claimed, and all other work
// passes to another node or the next start. It returns once the effects already claimed have their
// results. Requests are served as before.
func (e *Engine) Drain() {
	e.draining.Store(true)
	if e.handOver == nil {
		return
	}
	early := time.AfterFunc(effectPatience, e.handOver)
	e.ops.FinishEffects()
	early.Stop()
	e.handOver()
}
