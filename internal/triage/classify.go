package triage

import (
	"slices"
	"strings"

	"github.com/lazaret-dlq/lazaret"
)

const (
	whyUnanswered = "a request that changes something outside got no clear answer, so it may have taken effect"
	whyUnknown    = "nothing in the failure names a known kind of cause"
)

// Classify returns the failure's class, and why it has it. why goes into workflow history, which
// cannot be erased, so it is made only of this package's own words and never quotes the error.
func Classify(f lazaret.Failure) (class lazaret.Class, why string) {
	var e evidence
	// The reason is the consumer's own summary. After it, the root cause comes before what wrapped it.
	e.read(clip(f.Reason), true)
	trace := readTrace(f.Description, f.StackTrace)
	for _, line := range trace.errors {
		e.read(line, false)
	}
	for _, line := range trace.details {
		e.read(line, false)
	}
	e.read(clip(f.ExceptionType), true)

	if e.mayHaveArrived() && (e.effect || slices.ContainsFunc(trace.frames, frame.makesEffect)) {
		return lazaret.ClassUncertainEffect, whyUnanswered
	}
	broker, known := brokerReasonOf(f)
	switch {
	case e.best != nil && (!known || broker.class == lazaret.ClassUnknown || e.best.weight > hint):
		return e.best.class, e.best.why
	case known:
		return broker.class, broker.why
	}
	if e.read(clip(f.BrokerDescription), false); e.best != nil {
		return e.best.class, e.best.why
	}
	return lazaret.ClassUnknown, whyUnknown
}

// evidence is what the lines of a failure have shown so far.
type evidence struct {
	best *sign
	// line counts the lines read, and bestLine is the one that had best.
	line, bestLine int
	// fates and effect gather what any line has shown.
	fates  fate
	effect bool
}

func (e *evidence) mayHaveArrived() bool {
	return e.fates&connecting == 0 && (e.fates&unanswered != 0 || e.fates == cutOff)
}

// read looks for signs in a line. With names set, every word is taken for an identifier.
func (e *evidence) read(line string, names bool) {
	e.line++
	words := appendWords(make([]word, 0, 32), line)
	for i, w := range words {
		e.readPhrases(words, i)
		e.readCode(words, i)
		e.effect = e.effect || namesEffect(w.text)
		if w.quoted {
			continue
		}
		name := lastName(w.text)
		if s := exceptionSigns[name]; s != nil {
			e.note(s)
		} else if names || isTypeName(w.text) || isSymbol(name) {
			// An application's own OrderAlreadyShippedException says what it is in its name.
			parts := appendNameParts(make([]word, 0, 8), name)
			for j := range parts {
				e.readPhrases(parts, j)
				e.readCode(parts, j)
			}
		}
	}
}

// isSymbol reports whether text is a constant such as ORDER_ALREADY_SHIPPED.
func isSymbol(text string) bool { return strings.Contains(text, "_") && !some(text, isLower) }

// readPhrases notes each phrase that starts at words[start] and ends where a word ends.
func (e *evidence) readPhrases(words []word, start int) {
	if isNegation(wordAt(words, start-1).text) && words[start].gap == " " {
		return
	}
	var buffer [64]byte
	key := buffer[:0]
	for i := start; i < len(words) && len(words[i].text) < len(buffer); i++ {
		w := words[i]
		key = appendFolded(key, w.text)
		s, more := phraseSigns[string(key)]
		if !more || strings.ContainsAny(w.text, "/.") {
			return
		}
		// One word alone may be a field's name: "timeout" is missing, timeout=30.
		isField := w.quoted && !isCode(words, i) || strings.HasPrefix(wordAt(words, i+1).gap, "=")
		if s != nil && (i > start || !isField) {
			e.note(s)
		}
	}
}

func isNegation(text string) bool {
	return strings.EqualFold(text, "not") || strings.EqualFold(text, "non") || strings.EqualFold(text, "no")
}

func (e *evidence) readCode(words []word, i int) {
	if status := statusAt(words, i); status != 0 {
		e.note(statusSigns[status])
	} else if name := lastName(words[i].text); codeSigns[name] != nil && (isCode(words, i) || only(name, isUpper)) {
		e.note(codeSigns[name])
	}
}

func (e *evidence) note(s *sign) {
	if s == nil {
		return
	}
	e.fates |= s.request
	if e.best == nil || s.weight > e.best.weight ||
		s.weight == e.best.weight && (e.line == e.bestLine || s.weight == overriding) && s.order < e.best.order {
		e.best, e.bestLine = s, e.line
	}
}

func (f frame) makesEffect() bool { return namesEffect(f.function) }

// namesEffect reports whether a word, or a part of a name or URL, is one of effectWords.
func namesEffect(text string) bool {
	for start, end := nextNamePart(text, 0); start < end; start, end = nextNamePart(text, end) {
		var buffer [16]byte
		if part := text[start:end]; len(part) <= len(buffer) && effectWords[string(appendFolded(buffer[:0], part))] {
			return true
		}
	}
	return false
}

func appendNameParts(parts []word, name string) []word {
	for start, end := nextNamePart(name, 0); start < end && len(parts) < 16; start, end = nextNamePart(name, end) {
		parts = append(parts, word{text: name[start:end], gap: " ", role: roleOf(name[start:end])})
	}
	return parts
}

// nextNamePart finds HTTP, Timeout and 504 in turn in HTTPTimeout_504.
func nextNamePart(name string, from int) (start, end int) {
	for start = from; start < len(name) && !isLetter(name[start]) && !isDigit(name[start]); {
		start++
	}
	for end = min(start+1, len(name)); end < len(name); end++ {
		c, previous := name[end], name[end-1]
		inAcronym := isUpper(c) && isUpper(previous) && (end+1 == len(name) || !isLower(name[end+1]))
		if continues := isLower(c) && isLetter(previous) || isDigit(c) && isDigit(previous) || inAcronym; !continues {
			break
		}
	}
	return start, end
}
