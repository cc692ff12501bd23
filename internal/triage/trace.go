package triage

import (
	"slices"
	"strings"
)

// Bounds on the work for one failure.
const (
	maxLine = 2 << 10
	// maxEnd is read from each end of a long text, since Java prints the root cause last.
	maxEnd     = 32 << 10
	maxErrors  = 8
	maxDetails = 12
)

// A trace is a failure's text, sorted by what each line is.
type trace struct {
	// errors holds the message of each error in the chain, the root cause first.
	errors []string
	// details holds the other lines that are not frames, such as a response's body.
	details []string
	// frames holds the application's top frames, the innermost first.
	frames []frame
}

// readTrace reads texts that are plain errors, stack traces or both.
func readTrace(texts ...string) trace {
	var r traceReader
	for _, text := range texts {
		r = traceReader{trace: r.trace, messageLines: 2}
		if len(text) > 2*maxEnd {
			head := text[:maxEnd]
			if end := strings.LastIndexByte(head, '\n'); end > maxEnd-maxLine {
				head = head[:end] // half a frame would read as a message
			}
			r.read(head)
			_, text, _ = strings.Cut(text[len(text)-maxEnd:], "\n")
		}
		r.read(text)
	}
	return r.trace
}

type traceReader struct {
	trace
	// nextError and nextFrame are where the next of each belongs, as languages print in different orders.
	nextError, nextFrame int
	// messageLines is how many more lines may be part of the current error's message.
	messageLines int
	// python is set among Python's frames, which have source lines between them and the error after.
	python bool
	// inGroup is set in a Python exception group, which prints its members after itself.
	inGroup bool
	// suppressed is set in a Java exception that was thrown while cleaning up after the real one.
	suppressed bool
}

// boilerplate starts the lines that say nothing of the cause.
var boilerplate = []string{
	"...", "--- End of", "During handling of the above", "The above exception was", "[signal ", "Node.js v", "^",
}

func (r *traceReader) read(text string) {
	for goroutines := 0; text != ""; {
		var raw string
		raw, text, _ = strings.Cut(text, "\n")
		if member, ok := strings.CutPrefix(strings.TrimLeft(raw, " "), "| "); ok {
			raw, r.inGroup = member, true
		}
		line := strings.TrimSpace(clip(raw))
		if line == "" {
			continue
		}
		indented := raw[0] == ' ' || raw[0] == '\t'
		if r.suppressed = r.suppressed && indented || strings.HasPrefix(line, "Suppressed: "); r.suppressed {
			continue
		}
		if strings.HasPrefix(line, "goroutine ") && strings.HasSuffix(line, "]:") {
			if goroutines++; goroutines > 1 {
				return // the others were only running at the time
			}
		} else if location, rest, ok := cutGoLocation(text); ok {
			if text = rest; strings.HasPrefix(line, "panic(") {
				r.frames, r.nextFrame = nil, 0 // those so far only recovered
			}
			r.addFrame(goFrame(line, location))
		} else {
			r.readLine(line, indented)
		}
	}
}

func (r *traceReader) readLine(line string, indented bool) {
	if f, ok := pythonFrame(line); ok {
		at := r.nextFrame
		r.addFrame(f)
		r.python, r.nextFrame = true, at
		return
	}
	if f, ok := atFrame(line, indented); ok {
		r.addFrame(f)
		return
	}
	switch {
	case r.inGroup && strings.HasPrefix(line, "+-"):
		r.nextError, r.nextFrame = 0, 0
	case strings.HasSuffix(line, "(most recent call last):"):
		if !r.inGroup {
			r.nextFrame = len(r.frames)
		}
	case r.python && indented || hasAnyPrefix(line, boilerplate):
	case r.python:
		r.python, r.messageLines = false, 0
		r.addError(line)
	case hasAnyPrefix(line, causeMarks):
		r.nextError, r.nextFrame, r.messageLines = 0, 0, 0
		r.addError(line)
	case r.continuesMessage(line, indented):
		r.messageLines--
		r.addError(line)
	case len(r.details) < maxDetails:
		r.messageLines = 0
		r.details = append(r.details, line)
	}
}

// causeMarks start an inner error in Java, Node and .NET.
var causeMarks = []string{"Caused by:", "[cause]:", "--->"}

// continuesMessage leaves out what tends to hold data: dumps, and PostgreSQL's account of the row.
func (r *traceReader) continuesMessage(line string, indented bool) bool {
	switch {
	case r.messageLines == 0:
		return false
	case r.nextError == 0 || strings.HasSuffix(r.errors[r.nextError-1], ":"):
		return true
	}
	return !indented && isLetter(line[0]) && !startsAlike("detail", line)
}

// addError adds a line, on which .NET Framework puts the whole chain, the outermost first.
func (r *traceReader) addError(line string) {
	at := r.nextError
	for message := range strings.SplitSeq(line, " ---> ") {
		r.errors, r.nextError = insertBounded(r.errors, at, message, maxErrors), min(r.nextError+1, maxErrors)
	}
}

func (r *traceReader) addFrame(f frame) {
	r.messageLines = 0
	// Recursion repeats a frame as often as the data makes it.
	if f != (frame{}) && !slices.Contains(r.frames, f) {
		r.frames, r.nextFrame = insertBounded(r.frames, r.nextFrame, f, topFrames), min(r.nextFrame+1, topFrames)
	}
}

func insertBounded[T any](list []T, at int, item T, limit int) []T {
	list = slices.Insert(list, at, item)
	return list[:min(len(list), limit)]
}

// clip shortens a long line, at a space so as not to leave half a word.
func clip(line string) string {
	if len(line) <= maxLine {
		return line
	}
	if space := strings.LastIndexByte(line[:maxLine], ' '); space > 0 {
		return line[:space]
	}
	return line[:maxLine]
}

func hasAnyPrefix(text string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
