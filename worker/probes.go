package worker

import (
	"io"
	"net/http"
)

// alive answers the liveness probe. It asks nothing of the store or Temporal, as a restart would mend neither.
func alive(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "alive\n") }

// Drain begins a shutdown: /readyz turns to 503, and no further effect is claimed. It returns once
// those already claimed have their results. Requests are served as before.
func (e *Engine) Drain() {
	e.draining.Store(true)
	e.ops.FinishEffects()
}
