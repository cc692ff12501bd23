package triage

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// vendorPrefixes start codes that need no key before them. Shape alone cannot tell ORA-00001 from
// an order called ORD-00001.
var vendorPrefixes = []string{"ORA-", "PLS-", "TNS-", "SQL", "AADSTS", "IDX", "AMQ", "HTTP", "HTTP_", "ERR-", "ERR_"}

// statusAt returns the HTTP status that words[i] is, or 0.
func statusAt(words []word, i int) int {
	w, before, after := words[i], wordAt(words, i-1), wordAt(words, i+1)
	if len(w.text) != 3 || !only(w.text, isDigit) {
		return 0
	}
	status, _ := strconv.Atoi(w.text)
	if status < 200 || status > 599 {
		return 0
	}
	if before.is(statusKey) || before.is(codeKey) && wordAt(words, i-2).is(statusKey|answerVerb) {
		return status
	}
	phrase := http.StatusText(status)
	if status < 400 || phrase == "" {
		return 0
	}
	named := after.text != "" && isUpper(after.text[0]) &&
		(startsAlike(phrase, after.text) || after.text == "Client" || after.text == "Server" || after.is(errorKey))
	announced := before.is(answerVerb|errorKey) || followsCodeKey(words, i) || strings.Contains(before.text, "/") ||
		isTypeName(before.text) || i == 0
	if named || announced && !counts(after) {
		return status
	}
	return 0
}

// startsAlike matches "Bad Request" with Bad, BadRequest and BAD_REQUEST.
func startsAlike(phrase, text string) bool {
	first, _, _ := strings.Cut(phrase, " ")
	return len(text) >= len(first) && strings.EqualFold(text[:len(first)], first)
}

// counts reports whether the word makes a quantity of the number before it: 500 rows, 503 ms.
func counts(w word) bool {
	plural := strings.HasSuffix(w.text, "s") && !w.is(statusKey) && isLower(w.text[0])
	return w.gap == " " && (plural || w.is(unit) || w.text == "of")
}

func followsCodeKey(words []word, i int) bool {
	key, before := wordAt(words, i-1), wordAt(words, i-2)
	if key.is(codeKey) {
		return !before.is(dataKind) || key.gap != " "
	}
	return key.is(statusKey) || before.is(errorKey) && strings.EqualFold(key.text, "number") ||
		strings.EqualFold(before.text, "sql") && strings.EqualFold(key.text, "state")
}

// isCode reports whether words[i] is a status or an error code, which tells causes apart although
// it may look like a value.
func isCode(words []word, i int) bool {
	if status := statusAt(words, i); status != 0 {
		return status >= http.StatusMultipleChoices // one success is as good as another
	}
	w, before, after := words[i], wordAt(words, i-1), wordAt(words, i+1)
	digits := count(w.text, isDigit)
	switch {
	case digits == 0:
		return followsCodeKey(words, i) && strings.ContainsAny(w.gap, ":=") && !looksVariable(w.text)
	case len(w.text) == len("0x80004005") && strings.HasPrefix(w.text, "0x8"):
		return followsCodeKey(words, i) || before.is(errorKey) || isTypeName(before.text)
	case digits > 6 || strings.ContainsAny(w.text, ".:/@") || strings.HasPrefix(w.text, "0x") && w.gap != " ":
		return false
	case followsCodeKey(words, i):
		return !counts(after)
	case before.is(errorKey):
		// "Error 1062" and "error: 1062" name a code. "Error: 3 orders failed" and "error: A17 is gone" do not.
		numeric := only(strings.TrimPrefix(w.text, "-"), isDigit)
		return w.gap == " " && !some(w.text, isLower) && !counts(after) || numeric && after.gap != " "
	}
	return digits >= 3 && slices.Contains(vendorPrefixes, strings.TrimRight(w.text, "0123456789"))
}
