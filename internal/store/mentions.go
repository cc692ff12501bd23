package store

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// shortestName is the length under which an id could as well be any number in a text.
const shortestName = 4

// scrubMentions takes the cases' ids and business keys out of what people wrote on their groups and plans.
func (t *tx) scrubMentions(erasures []Event, caseIDs string) {
	const theirs = ` FROM cases WHERE id IN (SELECT value FROM json_each(?1))`
	names := column[string](t.query(`SELECT business_key`+theirs+` UNION SELECT message_id`+theirs+` UNION SELECT correlation_id`+theirs, caseIDs))
	slices.SortFunc(names, func(a, b string) int { return len(b) - len(a) })

	planIDs := column[string](t.query(`SELECT DISTINCT plan_id FROM plan_cases WHERE case_id IN (SELECT value FROM json_each(?))`, caseIDs))
	for _, e := range erasures {
		if e.PlanID != "" && !slices.Contains(planIDs, e.PlanID) {
			planIDs = append(planIDs, e.PlanID)
		}
	}
	for _, ref := range column[string](t.query(`SELECT ref FROM decisions WHERE group_id IN (SELECT group_id`+theirs+`)
		UNION SELECT ref FROM decisions WHERE plan_id IN (SELECT value FROM json_each(?2)) AND case_id = ''
		UNION SELECT evidence_ref FROM plans WHERE id IN (SELECT value FROM json_each(?2))`, caseIDs, list(planIDs))) {
		if text, changed := WithoutNames(t.text(ref), names...); changed {
			sealed, err := t.store.keyset.Seal([]byte(text), ref)
			t.fail(err)
			t.exec(`UPDATE texts SET sealed = ? WHERE id = ? AND case_id = ''`, sealed, ref)
		}
	}
	for _, id := range planIDs {
		plan, _ := t.plan(id) // A draft has no terms to show.
		var changed bool
		if plan.Evidence, changed = WithoutNames(plan.Evidence, names...); changed {
			sealed, err := sealJSON(t.store, plan.Terms, id)
			t.fail(err)
			t.exec(`UPDATE plans SET sealed_terms = ? WHERE id = ?`, sealed, id)
		}
	}
}

// WithoutNames erases each of the names where it stands in the text as a word of its own.
func WithoutNames(text string, names ...string) (_ string, changed bool) {
	inWord := func(r rune, _ int) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	for _, name := range names {
		for at := 0; len(name) >= shortestName; {
			next := strings.Index(text[at:], name)
			if next < 0 {
				break
			}
			before, after := text[:at+next], text[at+next+len(name):]
			if at += next + 1; !inWord(utf8.DecodeLastRuneInString(before)) && !inWord(utf8.DecodeRuneInString(after)) {
				text, at, changed = before+erasedText+after, len(before)+len(erasedText), true
			}
		}
	}
	return text, changed
}
