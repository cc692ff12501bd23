package starter

import (
	"context"

	"go.temporal.io/api/enums/v1"

	"github.com/lazaret-dlq/lazaret/internal/history"
	"github.com/lazaret-dlq/lazaret/internal/store"
)

// reusePolicyOf lets a plan that was terminated or lost start again from the store. One whose
// workflow completed stays closed, unless the store still has work for it, as after a restore.
func (r *Relay) reusePolicyOf(ctx context.Context, plan store.Plan) enums.WorkflowIdReusePolicy {
	// The store is read second, since a plan ends there before its workflow does.
	if closed, _ := history.Closed(ctx, r.temporal, plan.WorkflowID); closed {
		if now, err := r.starter.store.Plan(ctx, plan.ID); err == nil && (now.State.Live() || now.NeedsReview) {
			return enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE
		}
	}
	return enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE_FAILED_ONLY
}
