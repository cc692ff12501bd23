package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/lazaret-dlq/lazaret"
)

// Event is a part of the audit trail that no workflow takes part in.
type Event struct {
	Step                           lazaret.Step
	Person, Source, CaseID, PlanID string
	Summary                        string
	// Text is sealed, and erased with its case.
	Text string
	// Digest is that of an exported file.
	Digest string
}

func (t *tx) record(e Event) {
	t.exec(`INSERT INTO events (id, step, person, source, case_id, plan_id, at, summary, ref, digest) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		newID("e-"), e.Step, e.Person, e.Source, e.CaseID, e.PlanID, micros(t.now), e.Summary, t.keepText(e.CaseID, e.Text), e.Digest)
}

// sameLook is how long a repeat, such as a page that refreshes, counts as the event before it.
const sameLook = time.Minute

// RecordEvents adds to the audit trail.
func (s *Store) RecordEvents(ctx context.Context, events ...Event) error {
	return s.write(ctx, func(t *tx) error {
		for _, e := range events {
			repeated := e.CaseID != "" && e.Text == "" && t.query(`SELECT 1 FROM events WHERE case_id = ? AND at > ? AND summary = ? LIMIT 1`,
				e.CaseID, micros(t.now.Add(-sameLook)), e.Summary).one(new(int))
			if !repeated {
				t.record(e)
			}
		}
		return nil
	})
}

const eventColumns = `SELECT at, step, summary, person, plan_id, ref, case_id FROM events `

func eventFields(e *lazaret.AuditEntry) []any {
	return []any{timeIn{&e.At}, &e.Step, &e.Summary, &e.Person, &e.Plan, &e.Ref, &e.Case}
}

// EventsOf returns the events of a case or of a plan, oldest first.
func (s *Store) EventsOf(ctx context.Context, id string) ([]lazaret.AuditEntry, error) {
	query := eventColumns + `WHERE case_id = ? ORDER BY at`
	if lazaret.IsPlanID(id) {
		query = eventColumns + `WHERE plan_id = ? AND plan_id <> '' ORDER BY at`
	}
	return read(ctx, s, func(r *session) ([]lazaret.AuditEntry, error) { return all(r.query(query, id), eventFields), nil })
}

// ExportOf returns the first export of a file with that digest.
func (s *Store) ExportOf(ctx context.Context, digest string) (lazaret.AuditEntry, error) {
	return read(ctx, s, func(r *session) (e lazaret.AuditEntry, err error) {
		if !r.query(eventColumns+`WHERE digest = ? AND digest <> '' ORDER BY at LIMIT 1`, digest).one(eventFields(&e)...) {
			err = lazaret.Refuse(lazaret.ErrNotFound, "this server exported no file with these bytes: it has been changed, or came from elsewhere")
		}
		return e, err
	})
}

// Setting is one aspect of a source's settings, such as its verifier, or with no source of the server's.
type Setting struct{ Source, Aspect, Value string }

func (s Setting) name() string {
	if s.Source == "" {
		return "the " + s.Aspect
	}
	return "the " + s.Aspect + " of source " + s.Source
}

// RecordSettings adds to the audit trail how the settings differ from those of the last start.
func (s *Store) RecordSettings(ctx context.Context, settings []Setting) error {
	return s.write(ctx, func(t *tx) error {
		earlier := map[string]Setting{}
		for _, was := range all(t.query(`DELETE FROM settings RETURNING source, aspect, value`), func(s *Setting) []any { return []any{&s.Source, &s.Aspect, &s.Value} }) {
			earlier[was.name()] = was
		}
		firstStart := len(earlier) == 0
		for _, now := range settings {
			t.exec(`INSERT INTO settings (source, aspect, value) VALUES (?, ?, ?)`, now.Source, now.Aspect, now.Value)
			switch was, known := earlier[now.name()]; {
			case known && was != now:
				t.record(Event{Step: lazaret.StepChanged, Source: now.Source, Summary: now.name() + " changed", Text: "was " + was.Value + "\nnow " + now.Value})
			case !known && !firstStart:
				t.record(Event{Step: lazaret.StepChanged, Source: now.Source, Summary: now.name() + " was added", Text: now.Value})
			}
			delete(earlier, now.name())
		}
		for _, name := range slices.Sorted(maps.Keys(earlier)) {
			t.record(Event{Step: lazaret.StepChanged, Source: earlier[name].Source, Summary: name + " was removed", Text: earlier[name].Value})
		}
		return nil
	})
}
