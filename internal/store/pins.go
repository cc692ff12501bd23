package store

import "context"

// PinTemporal names the pin of the Temporal that has this store's workflows.
const PinTemporal = "temporal"

// Pin keeps the first value that any node gives under a name, or with replace this one, and returns
// the value that stands.
func (s *Store) Pin(ctx context.Context, name, value string, replace bool) (string, error) {
	return change(ctx, s, func(t *tx) (pinned string, _ error) {
		t.exec(`INSERT INTO pins (name, value) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2 WHERE ?3 = 1`, name, value, replace)
		return t.pinned(name), nil
	})
}

// Pinned returns the value under a name, or nothing.
func (s *Store) Pinned(ctx context.Context, name string) (string, error) {
	return read(ctx, s, func(r *session) (string, error) { return r.pinned(name), nil })
}

func (s *session) pinned(name string) (value string) {
	s.query(`SELECT value FROM pins WHERE name = ?`, name).one(&value)
	return value
}
