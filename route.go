package lazaret

import "slices"

// Route is how a plan recovers its cases.
type Route string

// The routes.
const (
	// Replay publishes the message unchanged.
	Replay Route = "replay"
	// Transform publishes a new message, made from the original and linked to it.
	Transform Route = "transform"
	// Correct publishes a corrective event.
	Correct Route = "correct"
	// Reconcile, Compensate, Repair and Rebuild call the source's hook of that name.
	Reconcile  Route = "reconcile"
	Compensate Route = "compensate"
	Repair     Route = "repair"
	Rebuild    Route = "rebuild"
	// Manual assigns a person, calls the hook if there is one, and waits for verification.
	Manual Route = "manual"
	// Discard gives the work up.
	Discard Route = "discard"
	// Retain gives the work up and puts the evidence under legal hold.
	Retain Route = "retain"
)

// Routes lists every route.
func Routes() []Route {
	return []Route{Replay, Transform, Correct, Reconcile, Compensate, Repair, Rebuild, Manual, Discard, Retain}
}

// Valid reports whether r is one of Routes.
func (r Route) Valid() bool { return slices.Contains(Routes(), r) }

// Publishes reports whether r sends a message to a consumer.
func (r Route) Publishes() bool { return r == Replay || r.Rewrites() }

// Rewrites reports whether r publishes a new message in place of the original.
func (r Route) Rewrites() bool { return r == Transform || r == Correct }

// GivesUp reports whether r has no effect and ends in Discarded.
func (r Route) GivesUp() bool { return r == Discard || r == Retain }
