package alerts

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/internal/mask"
	"github.com/lazaret-dlq/lazaret/internal/notify"
	"github.com/lazaret-dlq/lazaret/internal/store"
)

// courier brings one receiver up to date, and tries again at each turn until it is.
type courier struct {
	*Watcher
	receiver  config.Receiver
	refreshed time.Time
}

// concerns reports whether the alert is for that receiver. The source's owner hears of all its alerts.
func (w *Watcher) concerns(receiver config.Receiver, alert *store.Alert) bool {
	if receiver.Escalation && alert.EscalatedAt.IsZero() {
		return false
	}
	if len(receiver.Teams) == 0 || slices.Contains(receiver.Teams, alert.Team) {
		return true
	}
	source, err := w.sources.Get(alert.Source)
	return err == nil && slices.Contains(receiver.Teams, source.Owner)
}

func (w *Watcher) owes(receiver config.Receiver, alert *store.Alert) bool {
	return alert.Told[receiver.Name] != alert.Stage && w.concerns(receiver, alert)
}

func (c *courier) deliver(ctx context.Context) {
	refresh := c.receiver.Alertmanager != "" && time.Since(c.refreshed) >= notify.Refresh
	bySource := map[string][]lazaret.Alert{}
	c.each(func(alert *store.Alert) (changed bool) {
		if c.owes(c.receiver, alert) || refresh && alert.Stage != lazaret.AlertResolved && c.concerns(c.receiver, alert) {
			bySource[alert.Source] = append(bySource[alert.Source], alert.Alert)
		}
		return false
	})
	for _, source := range slices.Sorted(maps.Keys(bySource)) {
		news := bySource[source]
		if err := notify.Send(ctx, c.sources.Caller(), c.receiver, news); c.noteProblem(ctx, err) {
			return
		}
		c.mu.Lock()
		for _, told := range news {
			if alert := c.alerts[told.ID]; alert != nil && alert.Told[c.receiver.Name] != told.Stage {
				alert.Told[c.receiver.Name], c.unsaved[told.ID] = told.Stage, true
			}
		}
		c.mu.Unlock()
		_ = c.save(ctx) // What is left unsaved is saved at the next look.
	}
	if refresh {
		c.refreshed = time.Now()
	}
}

func (c *courier) noteProblem(ctx context.Context, err error) (failed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		delete(c.problems, c.receiver.Name)
		return false
	}
	if _, known := c.problems[c.receiver.Name]; !known && ctx.Err() == nil {
		c.log.Warn("a receiver of alerts cannot be reached; its alerts are kept", "receiver", c.receiver.Name)
	}
	c.problems[c.receiver.Name] = fmt.Sprintf("receiver %s: %s", c.receiver.Name, brief(mask.Text(err.Error())))
	return true
}
