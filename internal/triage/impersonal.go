package triage

import "strings"

// Wording returns an error's first line with "…" for each value that [Group] passes over: ids,
// addresses, times and quotations.
func Wording(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	line = clip(line)
	words := appendWords(make([]word, 0, 32), line)
	var wording strings.Builder
	end, blank := 0, false
	for i, w := range words {
		end += len(w.gap) + len(w.text)
		value := !isCode(words, i) && isValue(words, i)
		if !value {
			wording.WriteString(w.gap + w.text)
		} else if !blank || w.gap != " " {
			wording.WriteString(w.gap + "…")
		}
		blank = value
	}
	if len(words) < maxWords {
		wording.WriteString(line[end:]) // Only punctuation is left.
	}
	return wording.String()
}

// ReasonWording is [Wording] for a reason, which may be a code whose digits are its meaning.
func ReasonWording(reason string) string {
	if isReasonCode(reason) {
		return reason
	}
	return Wording(reason)
}
