package store

import "context"

// PostDue reports whether the outbox holds anything for a plan's own workflow.
func (s *Store) PostDue(ctx context.Context, planID string) (bool, error) {
	return read(ctx, s, func(r *session) (bool, error) {
		return r.query(`SELECT 1 FROM outbox WHERE plan_id = ? AND case_id = '' LIMIT 1`, planID).one(new(int)), nil
	})
}

// Repost has a plan's workflow started again and told of the last decision, on which it reads them all.
func (s *Store) Repost(ctx context.Context, planID string) error {
	return s.write(ctx, func(t *tx) error {
		t.repost(planID)
		return nil
	})
}

func (t *tx) repost(planID string) {
	last := Decision{}
	last.PlanID = planID
	t.query(decisionColumns+`WHERE plan_id = ? AND case_id = '' ORDER BY seq DESC LIMIT 1`, planID).one(decisionFields(&last)...)
	t.announce(last)
}
