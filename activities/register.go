package activities

import (
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"

	"github.com/lazaret-dlq/lazaret"
)

// Register adds the activities to a worker. Their names are in open histories, and never change.
func (a *Activities) Register(registry worker.ActivityRegistry) {
	registry.RegisterActivityWithOptions(localOnly(a.Investigate), activity.RegisterOptions{Name: "Investigate"})
	registry.RegisterActivity(a.AskInvestigator)
	registry.RegisterActivityWithOptions(localOnly(a.ReadDecisions), activity.RegisterOptions{Name: "ReadDecisions"})
	registry.RegisterActivityWithOptions(localOnly(a.AcceptPlan), activity.RegisterOptions{Name: "AcceptPlan"})
	registry.RegisterActivity(a.Rehearse)
	registry.RegisterActivityWithOptions(localOnly(a.Verify), activity.RegisterOptions{Name: "Verify"})
	registry.RegisterActivityWithOptions(localOnly(a.Conclude), activity.RegisterOptions{Name: "Conclude"})
	registry.RegisterActivity(a.TellClosed)
	registry.RegisterActivity(a.RehearsePlan)
	registry.RegisterActivity(a.RunWave)
	registry.RegisterActivityWithOptions(localOnly(a.FinishPlan), activity.RegisterOptions{Name: "FinishPlan"})
	for _, route := range lazaret.Routes() {
		if !route.GivesUp() {
			registry.RegisterActivityWithOptions(a.Act, activity.RegisterOptions{Name: EffectName(route)})
		}
	}
}
