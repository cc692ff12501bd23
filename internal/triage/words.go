package triage

import "strings"

// maxWords is how many words of a line are read.
const maxWords = 128

// A word is a name, number, path or address in a line of an error.
type word struct {
	text string
	// gap is the space and punctuation between the previous word and this one.
	gap    string
	role   role
	quoted bool
}

// wordAt returns words[i], or an empty word beyond either end.
func wordAt(words []word, i int) word {
	if i < 0 || i >= len(words) {
		return word{}
	}
	return words[i]
}

func (w word) is(r role) bool { return w.role&r != 0 }

// appendWords splits a line into words.
func appendWords(words []word, line string) []word {
	var previous word
	previousEnd, quoteEnd := 0, -1
	for i := 0; i < len(line) && len(words) < maxWords; {
		if i > quoteEnd {
			if closer := closerOf(line, i); closer != "" && !explains(previous, line[previousEnd:i]) {
				if line[i] == 'b' {
					i++
				}
				quoteEnd = endOfQuote(line, i+1, closer)
			}
		}
		end := endOfWord(line, i)
		if text := strings.TrimRight(line[i:end], ".-"); text != "" {
			previous = word{text: text, gap: line[previousEnd:i], role: roleOf(text), quoted: i < quoteEnd}
			words, previousEnd = append(words, previous), i+len(text)
		}
		i = max(end, i+1)
	}
	return words
}

// explains reports whether the quotation after a key is the error itself rather than a value, as
// in {"error": "card declined"} and reason="no stock".
func explains(key word, gap string) bool {
	return key.is(causeKey|codeKey|statusKey) && (key.quoted && strings.Contains(gap, ":") || gap == "=")
}

// closerOf returns what ends the quotation that starts at line[i], or "" if none starts there.
func closerOf(line string, i int) string {
	switch rest := line[i:]; rest[0] {
	case '"', '\'', '`':
		// An embedded JSON document is read for the error that it holds.
		if afterBoundary(line, i) && !strings.HasPrefix(rest[1:], `{"`) {
			return rest[:1]
		}
	case 'b':
		if strings.HasPrefix(rest, "b'") && afterBoundary(line, i) {
			return "'" // Python's bytes
		}
	case '(':
		if i > 0 && line[i-1] == '=' {
			return ")"
		}
	case "“"[0]:
		if strings.HasPrefix(rest, "“") {
			return "”"
		} else if strings.HasPrefix(rest, "‘") {
			return "’"
		}
	}
	return ""
}

func afterBoundary(line string, i int) bool {
	return i == 0 || strings.IndexByte(" \t=:,([{<", line[i-1]) >= 0
}

// endOfQuote passes over escaped quotes and apostrophes. A quotation left open takes the rest.
func endOfQuote(line string, from int, closer string) int {
	for {
		n := strings.Index(line[from:], closer)
		if n < 0 {
			return len(line)
		}
		at := from + n
		if from = at + len(closer); line[at-1] != '\\' && (from == len(line) || !isLetter(line[from])) {
			return at
		}
	}
}

func endOfWord(line string, start int) int {
	i := start
	// Scripts without spaces would otherwise take a whole sentence away with one number.
	for i+2 < len(line) && line[i] > generalPunctuation {
		i += 3
	}
	if i > start {
		return i
	}
	for hex, path := true, false; i < len(line); i++ {
		switch c := line[i]; {
		case isLetter(c) || isDigit(c):
			hex = hex && isHex(c)
		case c == '/' || c == '\\':
			path = true
		case c == '_' || c == '-' || c == '@' || c == '$' || c == '%' || c == '+' || c == '~':
		case i == start:
			return i
		case c == '.' || c >= 0x80 && c < generalPunctuation && !inWideRune(line, i):
		case path && strings.IndexByte("?&=#", c) >= 0:
		case c == ':' && joinsAddress(line[start:i], line[i+1:], hex, path):
		default:
			return i
		}
	}
	return i
}

// generalPunctuation is the first UTF-8 byte of dashes and curly quotes. Alphabets come before it.
const generalPunctuation = 0xE2

func inWideRune(line string, i int) bool {
	return line[i-1] >= generalPunctuation || i > 1 && line[i-2] >= generalPunctuation
}

// joinsAddress reports whether a colon is inside a URL, a time, an IPv6 address, redis:6379 or order:a17.
func joinsAddress(before, after string, hex, path bool) bool {
	switch {
	case after == "":
		return false
	case after[0] == '/' || after[0] == '\\':
		return true
	case path:
		return isLetter(after[0]) || isDigit(after[0])
	case hex && (isHex(after[0]) || after[0] == ':'):
		return true
	}
	return startsWithID(after) && !some(before, isUpper) && roleOf(before)&(codeKey|statusKey|errorKey) == 0
}

// startsWithID reports whether the first word of text has a digit.
func startsWithID(text string) bool {
	i := 0
	for i < len(text) && (isLetter(text[i]) || text[i] == '-' || text[i] == '_') {
		i++
	}
	return i < len(text) && isDigit(text[i])
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool  { return 'a' <= c && c <= 'z' }
func isLetter(c byte) bool { return isLower(c) || isUpper(c) }
func isHex(c byte) bool    { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }

func count(text string, is func(byte) bool) (n int) {
	for i := range len(text) {
		if is(text[i]) {
			n++
		}
	}
	return n
}

func some(text string, is func(byte) bool) bool { return count(text, is) > 0 }
func only(text string, is func(byte) bool) bool { return text != "" && count(text, is) == len(text) }

// lastName returns IOException of java.io.IOException.
func lastName(text string) string { return text[strings.LastIndexByte(text, '.')+1:] }

// appendFolded appends text in lower case without separators, so that status_code is statusCode.
func appendFolded(to []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; isLetter(c) || isDigit(c) {
			to = append(to, c|0x20)
		} else if c >= 0x80 {
			to = append(to, c)
		}
	}
	return to
}
