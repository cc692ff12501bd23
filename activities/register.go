package activities

import (
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"

	"github.com/lazaret-dlq/lazaret"
)

// Register adds the activities to a worker. Their names are in open histories, and never change.
func (a *Activities) Register(registry worker.ActivityRegistry) {
	registry.RegisterActivity(a.Investigate)
	registry.RegisterActivity(a.AskInvestigator)
	registry.RegisterActivity(a.ReadDecisions)
	registry.RegisterActivity(a.AcceptPlan)
	registry.RegisterActivity(a.Rehearse)
	registry.RegisterActivity(a.Verify)
	registry.RegisterActivity(a.Conclude)
	registry.RegisterActivity(a.TellClosed)
	registry.RegisterActivity(a.RehearsePlan)
	registry.RegisterActivity(a.RunWave)
	registry.RegisterActivity(a.FinishPlan)
	for _, route := range lazaret.Routes() {
		if !route.GivesUp() {
			registry.RegisterActivityWithOptions(a.Act, activity.RegisterOptions{Name: EffectName(route)})
		}
	}
}
