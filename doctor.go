package lazaret

// Checkup is one page of a comparison of the store with Temporal.
type Checkup struct {
	// Cases and Plans count the open ones that were compared.
	Cases       int          `json:"cases"`
	Plans       int          `json:"plans"`
	Differences []Difference `json:"differences"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
}

// Difference is an open case or plan whose workflow is not running.
type Difference struct {
	WorkflowID string `json:"workflow_id"`
	// Found is what Temporal has instead: Missing, Terminated, TimedOut, Completed and so on.
	Found string `json:"found"`
	// Mended is set once a new workflow is due to start from the store.
	Mended bool `json:"mended"`
}

// CheckupRequest asks for a page of a Checkup.
type CheckupRequest struct {
	// DryRun only compares.
	DryRun bool `json:"dry_run,omitempty"`
	Page
}
