package ops

import (
	"context"
	"errors"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/store"
)

var mayMend = permission{"compare the store with Temporal", admins}

// Doctor compares a page of the open cases with Temporal, and with the first page the open plans.
// One whose workflow is not running gets a new one from the store. It closes nothing and approves nothing.
func (s Session) Doctor(ctx context.Context, request lazaret.CheckupRequest) (out lazaret.Checkup, _ error) {
	token, err := s.require(ctx, mayMend)
	if err != nil {
		return out, err
	}
	cases, err := paged(request.Page, func(c store.Case) string { return c.ID }, func(limit int) ([]store.Case, error) {
		return s.ops.Store.Cases(ctx, lazaret.Filter{Open: true}, request.After, limit)
	})
	if err != nil {
		return out, err
	}
	d := &doctor{s.ops, request.DryRun, lazaret.Checkup{Cases: len(cases.Items), Differences: []lazaret.Difference{}, Next: cases.Next}}
	for _, c := range cases.Items {
		if err := d.examineCase(ctx, c); err != nil {
			return out, err
		}
	}
	if request.After == "" {
		err = d.examinePlans(ctx)
	}
	for _, difference := range d.Differences {
		d.Log.Warn("a workflow is not running", "workflow", difference.WorkflowID, "found", difference.Found, "mended", difference.Mended, "person", token.Person)
	}
	return d.Checkup, err
}

type doctor struct {
	*Ops
	dryRun bool
	lazaret.Checkup
}

// insteadOfRunning returns what has become of a workflow, or nothing while it runs.
func (d *doctor) insteadOfRunning(ctx context.Context, workflowID string) (string, error) {
	description, err := d.Temporal.DescribeWorkflowExecution(ctx, workflowID, "")
	if _, missing := errors.AsType[*serviceerror.NotFound](err); missing {
		return "Missing", nil
	} else if err != nil {
		return "", temporalAway(err)
	}
	if status := description.GetWorkflowExecutionInfo().GetStatus(); status != enums.WORKFLOW_EXECUTION_STATUS_RUNNING {
		return status.String(), nil
	}
	return "", nil
}

func (d *doctor) examineCase(ctx context.Context, c store.Case) error {
	if !c.Started {
		return nil // It is in the relay's backlog.
	}
	found, err := d.insteadOfRunning(ctx, c.WorkflowID)
	if found == "" {
		return err
	}
	// It may have closed, or reopened, while Temporal was asked.
	if now, err := d.Store.Case(ctx, c.ID); err != nil || now.State.Closed() || now.Generation != c.Generation {
		return err
	}
	if !d.dryRun {
		_, err = d.Store.Regenerate(ctx, c)
	}
	d.Differences = append(d.Differences, lazaret.Difference{WorkflowID: c.WorkflowID, Found: found, Mended: !d.dryRun && err == nil})
	return err
}

func (d *doctor) examinePlans(ctx context.Context) error {
	plans, err := d.Store.UnsettledPlans(ctx)
	for _, plan := range plans {
		if err == nil && (plan.State.Live() || plan.NeedsReview) {
			d.Plans++
			err = d.examinePlan(ctx, plan)
		}
	}
	return err
}

func (d *doctor) examinePlan(ctx context.Context, plan store.Plan) error {
	if due, err := d.Store.PostDue(ctx, plan.ID); err != nil || due {
		return err // The relay starts whatever it has a post for.
	}
	found, err := d.insteadOfRunning(ctx, plan.WorkflowID)
	if found == "" {
		return err
	}
	if now, err := d.Store.Plan(ctx, plan.ID); err != nil || !now.State.Live() && !now.NeedsReview {
		return err
	}
	if !d.dryRun {
		err = d.Store.Repost(ctx, plan.ID)
	}
	d.Differences = append(d.Differences, lazaret.Difference{WorkflowID: plan.WorkflowID, Found: found, Mended: !d.dryRun && err == nil})
	return err
}
