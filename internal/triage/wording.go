package triage

import "strings"

// maxWording is how many fixed words of a line count. A limit in bytes would fall at a different
// word whenever an id was longer.
const maxWording = 32

// appendWording appends what stays the same in a line each time that its cause recurs. Values leave
// no placeholder, so that a list of three ids reads like a list of one.
func appendWording(to []byte, line string) []byte {
	words := appendWords(make([]word, 0, 32), line)
	for i, kept := 0, 0; i < len(words) && kept < maxWording; i++ {
		if isCode(words, i) || !isValue(words, i) {
			// "1 item" and "2 items" are one wording.
			to = append(append(to, strings.TrimSuffix(words[i].text, "s")...), ' ')
			kept++
		}
	}
	return to
}

// appendCodes appends only the status and error codes of a line.
func appendCodes(to []byte, line string) []byte {
	words := appendWords(make([]word, 0, 32), line)
	for i, w := range words {
		if isCode(words, i) {
			to = append(append(to, w.text...), ' ')
		}
	}
	return to
}

// isValue reports whether words[i] is data, by its place in the line or else by its shape.
func isValue(words []word, i int) bool {
	w, before, after := words[i], wordAt(words, i-1), wordAt(words, i+1)
	switch {
	case w.quoted:
		return !w.is(httpMethod) || !strings.Contains(after.text, "/")
	case w.is(calendar) && isUpper(w.text[0]):
		return true
	case w.is(unit) && some(before.text, isDigit):
		return true
	case isAssigned(w, after) && !before.is(causeKey):
		return true
	case before.is(namedThing) && w.gap == " " && (wordAt(words, i-2).is(preposition) || after.is(predicate)):
		return true
	}
	return looksVariable(w.text)
}

// isAssigned reports whether w is the value of key=value, and not the key after an empty value.
func isAssigned(w, after word) bool {
	return w.gap == "=" || strings.TrimSpace(w.gap) == "=" && !strings.HasPrefix(after.gap, "=")
}

// looksVariable reports whether text has the shape of an id, number, time, path, address or host.
func looksVariable(text string) bool {
	var digits, upper, lower, hex, dots, dashes int
	for i := range len(text) {
		switch c := text[i]; {
		case c == '/' || c == '\\' || c == '@' || c == ':':
			return true
		case c == '.':
			dots++
		case c == '-':
			dashes++
		case isDigit(c):
			digits++
		case isUpper(c):
			upper++
		case isLower(c):
			lower++
		}
		if isHex(text[i]) {
			hex++
		}
	}
	switch {
	case isTypeName(text):
		return false
	case digits > 0 || hex >= 6 && hex+dashes == len(text):
		return true
	case dots > 0:
		return upper == 0 || dashes > 0 // a host or a file, and not Order.Total
	}
	// A random token that happens to have no digit has far more capitals than a name has.
	return len(text) >= 12 && lower > 0 && upper*4 > len(text)
}

// isTypeName reports whether text names an exception: IOException, psycopg2.errors.UniqueViolation.
func isTypeName(text string) bool {
	name := lastName(text)
	if len(name) <= len("Error") || !isUpper(name[0]) {
		return false
	}
	return strings.HasSuffix(name, "Exception") || strings.HasSuffix(name, "Error") ||
		len(name) < len(text) && (strings.Contains(text, ".errors.") || strings.Contains(text, ".exceptions."))
}
