package store

import (
	"context"
	"encoding/json"
	"time"

	"github.com/lazaret-dlq/lazaret"
)

// Alert is an alert with the last stage of it that each receiver has been told.
type Alert struct {
	lazaret.Alert
	Told map[string]lazaret.AlertStage `json:"told"`
	// ToldCases is how many open cases its group had when it was opened or last renewed.
	ToldCases int `json:"told_cases,omitempty"`
	// UnackedAt is when a renewal last took an acknowledgement back.
	UnackedAt time.Time `json:"unacked_at,omitzero"`
	// Finished means closed, and told to all.
	Finished bool `json:"-"`
}

// NewAlertID returns an id that sorts by time.
func NewAlertID() string { return newID("a-") }

// SaveAlerts stores the alerts as they now are, and with them the episodes that they have come to cover.
func (s *Store) SaveAlerts(ctx context.Context, alerts []Alert, announced Announced) error {
	return s.write(ctx, func(t *tx) error {
		for group, since := range announced {
			t.exec(`UPDATE groups SET announced = ? WHERE id = ?`, micros(since), group)
		}
		for _, alert := range alerts {
			text, err := json.Marshal(alert)
			t.fail(err)
			t.exec(`INSERT OR REPLACE INTO alerts (id, finished, alert) VALUES (?, ?, ?)`, alert.ID, alert.Finished, text)
		}
		return nil
	})
}

// UnfinishedAlerts returns the alerts that are open, or whose end some receiver has yet to hear.
func (s *Store) UnfinishedAlerts(ctx context.Context) ([]Alert, error) {
	return s.alerts(ctx, `SELECT alert FROM alerts WHERE finished = 0 ORDER BY id`)
}

// Alerts returns a page of all alerts, newest first.
func (s *Store) Alerts(ctx context.Context, reach lazaret.SourceSet, before string, limit int) ([]Alert, error) {
	where := &conditions{}
	where.add(before != "", `id < ?`, before)
	where.within(`json_extract(CAST(alert AS TEXT), '$.source')`, reach)
	return s.alerts(ctx, `SELECT alert FROM alerts`+where.String()+` ORDER BY id DESC LIMIT ?`, append(where.args, limit)...)
}

func (s *Store) alerts(ctx context.Context, query string, args ...any) ([]Alert, error) {
	return read(ctx, s, func(r *session) (alerts []Alert, _ error) {
		for _, text := range column[[]byte](r.query(query, args...)) {
			var alert Alert
			r.fail(json.Unmarshal(text, &alert))
			alerts = append(alerts, alert)
		}
		return alerts, nil
	})
}
