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
	if ref := newID("t-"); t.keepSealed(caseID, ref, ref, []byte(text)) {
		return ref
	}
	return ""
}

// keepSealed adds a row that opens with the case's key and the label. A wholly erased case keeps nothing.
func (t *tx) keepSealed(caseID, id, label string, content []byte) (kept bool) {
	key := t.keyOf(caseID)
	if t.err != nil || key.IsZero() {
		return false
	}
	sealed, err := key.Seal(content, label)
	t.fail(err)
	t.exec(`INSERT INTO texts (id, case_id, sealed) VALUES (?, ?, ?)`, id, caseID, sealed)
	return true
}

// Text returns what a reference stands for, or says that it is erased.
func (s *Store) Text(ctx context.Context, ref string) (string, error) {
	return read(ctx, s, func(r *session) (string, error) { return r.text(ref), nil })
}

func (s *session) text(ref string) string {
	if ref == "" {
		return ""
	}
	text, found := s.openSealed(ref, ref)
	if !found {
		return erasedText
	}
	return string(text)
}

// openSealed finds nothing once the row or its case's key is erased.
func (s *session) openSealed(id, label string) (content []byte, found bool) {
	var (
		caseID string
		sealed []byte
	)
	if !s.query(`SELECT case_id, sealed FROM texts WHERE id = ?`, id).one(&caseID, &sealed) {
		return nil, false
	}
	key := s.keyOf(caseID)
	if s.err != nil || key.IsZero() {
		return nil, false
	}
	content, err := key.Open(sealed, label)
	s.fail(err)
	return content, true
}
