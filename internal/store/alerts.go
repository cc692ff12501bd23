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
	// Answer is the last that AnswerAlert recorded.
	Answer Answer `json:"-"`
}

// Answer is an acknowledgement.
type Answer struct {
	By string
	At time.Time
}

// NewAlertID returns an id that sorts by time.
func NewAlertID() string { return newID("a-") }

// SaveAlerts stores the alerts as they now are, and with them the episodes that they have come to cover.
func (s *Store) SaveAlerts(ctx context.Context, alerts []Alert, announced Announced) error {
	return s.write(ctx, func(t *tx) error {
		if err := t.requireLead(); err != nil {
			return err
		}
		for group, since := range announced {
			t.exec(`UPDATE groups SET announced = ? WHERE id = ?`, micros(since), group)
		}
		for _, alert := range alerts {
			t.saveAlert(alert)
		}
		return nil
	})
}

func (t *tx) saveAlert(alert Alert) {
	text, err := json.Marshal(alert)
	t.fail(err)
	t.exec(`INSERT INTO alerts (id, source, subject, finished, alert) VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (id) DO UPDATE SET finished = ?4, alert = ?5`,
		alert.ID, alert.Source, alert.Subject, alert.Finished, text)
}

// AnswerAlert records an acknowledgement apart from the alert, which only the leading node writes.
func (s *Store) AnswerAlert(ctx context.Context, id, person string) error {
	return s.write(ctx, func(t *tx) error {
		t.exec(`UPDATE alerts SET answered_by = ?, answered_at = ? WHERE id = ?`, person, micros(t.now), id)
		return nil
	})
}

// TakeAnswer has the alert acknowledged by that answer, unless a renewal has come since.
func (a *Alert) TakeAnswer(answer Answer) (changed bool) {
	if changed = a.AckedBy == "" && a.Stage != lazaret.AlertResolved && answer.At.After(a.UnackedAt); changed {
		a.AckedBy = answer.By
	}
	return changed
}

// UnfinishedAlerts returns the alerts that are open, or whose end some receiver has yet to hear.
func (s *Store) UnfinishedAlerts(ctx context.Context) ([]Alert, error) {
	return read(ctx, s, func(r *session) ([]Alert, error) { return r.alerts(` WHERE finished = 0 ORDER BY id`), nil })
}

// Alerts returns a page of all alerts, newest first.
func (s *Store) Alerts(ctx context.Context, reach lazaret.SourceSet, before string, limit int) ([]Alert, error) {
	where := &conditions{}
	where.add(before != "", `id < ?`, before)
	where.within("source", reach)
	return read(ctx, s, func(r *session) ([]Alert, error) {
		return r.alerts(where.String()+` ORDER BY id DESC LIMIT ?`, append(where.args, limit)...), nil
	})
}

func (s *session) alerts(which string, args ...any) (alerts []Alert) {
	var (
		text []byte
		row  Alert
	)
	s.query(`SELECT alert, finished, answered_by, answered_at FROM alerts`+which, args...).
		each([]any{&text, &row.Finished, &row.Answer.By, timeIn{&row.Answer.At}}, func() {
			alert := row
			s.fail(json.Unmarshal(text, &alert))
			alert.TakeAnswer(alert.Answer)
			alerts = append(alerts, alert)
		})
	return alerts
}
