package store

import "context"

// KeepText seals a text with a case's key, and returns the reference.
func (s *Store) KeepText(ctx context.Context, caseID, text string) (string, error) {
	return change(ctx, s, func(t *tx) (string, error) { return t.keepText(caseID, text), nil })
}

// keepText seals what history must hold by reference, and returns the reference. No text, no reference.
func (t *tx) keepText(caseID, text string) string {
	if text == "" {
		return ""
	}
	ref, key := newID("t-"), t.keyOf(caseID)
	if t.err != nil || key.IsZero() {
		return ""
	}
	sealed, err := key.Seal([]byte(text), ref)
	t.fail(err)
	t.exec(`INSERT INTO texts (id, case_id, sealed) VALUES (?, ?, ?)`, ref, caseID, sealed)
	return ref
}

// Text returns what a reference stands for, or says that it is erased.
func (s *Store) Text(ctx context.Context, ref string) (string, error) {
	return read(ctx, s, func(r *session) (string, error) { return r.text(ref), nil })
}

func (s *session) text(ref string) string {
	var (
		caseID string
		sealed []byte
	)
	if ref == "" {
		return ""
	}
	if !s.query(`SELECT case_id, sealed FROM texts WHERE id = ?`, ref).one(&caseID, &sealed) {
		return erasedText
	}
	key := s.keyOf(caseID)
	if s.err != nil || key.IsZero() {
		return erasedText
	}
	text, err := key.Open(sealed, ref)
	s.fail(err)
	return string(text)
}
