package console

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/lazaret-dlq/lazaret/internal/present"
)

// A page holds no more of a body than a browser lays out at once.
const (
	maxShown    = 128 << 10
	maxShownHex = 16 << 10
)

// body is a message's body as a page shows it.
type body struct {
	// Format is JSON, XML, text or hex.
	Format string
	Spans  []span
	// Cut is set where the page has only the beginning.
	Cut bool
}

// span is text with the name of its colour, or none.
type span struct{ Kind, Text string }

// The names of the groups are those of the colours.
var (
	jsonParts = regexp.MustCompile(`(?P<key>"(?:[^"\\]|\\.)*")\s*:|(?P<string>"(?:[^"\\]|\\.)*")|(?P<number>-?\d[\d.eE+-]*|true|false|null)`)
	xmlParts  = regexp.MustCompile(`(?P<aside><!--(?s:.*?)-->)|(?P<key></?[\w:.?-]+|[/?]?>)|=(?P<string>"[^"<]*")`)
	diffParts = regexp.MustCompile(`(?m)(?P<aside>^(?:@@|--- |\+\+\+ ).*)|(?P<added>^\+.*)|(?P<removed>^-.*)`)
)

// showBody never parses a value, so that digits stay as they were sent.
func showBody(whole []byte, view string) body {
	if view == "hex" || !utf8.Valid(whole) {
		return body{"hex", []span{{Text: hex.Dump(whole[:min(len(whole), maxShownHex)])}}, len(whole) > maxShownHex}
	}
	text, format, parts := whole, "text", (*regexp.Regexp)(nil)
	var indented bytes.Buffer
	switch small := len(whole) <= maxShown; {
	case view == "text":
	case small && json.Valid(whole) && nesting(whole) < 64 && json.Indent(&indented, bytes.TrimSpace(whole), "", "  ") == nil:
		text, format, parts = indented.Bytes(), "JSON", jsonParts
	case bytes.HasPrefix(bytes.TrimLeft(whole, "\uFEFF \t\r\n"), []byte("<")):
		format, parts = "XML", xmlParts
	}
	return body{format, colour(strings.ToValidUTF8(string(text[:min(len(text), maxShown)]), ""), parts), len(text) > maxShown}
}

// nesting is at least how deep JSON nests, as indenting grows with the square of that.
func nesting(text []byte) (deepest int) {
	depth := 0
	for _, b := range text {
		switch b {
		case '[', '{':
			depth++
			deepest = max(deepest, depth)
		case ']', '}':
			depth = max(0, depth-1)
		}
	}
	return deepest
}

// colour splits text by the named groups of parts. Characters that would hide or reorder others are spelled out.
func colour(text string, parts *regexp.Regexp) (spans []span) {
	text = present.Safe(text)
	done := 0
	if parts != nil {
		for _, match := range parts.FindAllStringSubmatchIndex(text, -1) {
			for i, kind := range parts.SubexpNames() {
				if from, to := match[2*i], match[2*i+1]; kind != "" && from >= 0 {
					spans, done = append(spans, span{Text: text[done:from]}, span{kind, text[from:to]}), to
				}
			}
		}
	}
	return append(spans, span{Text: text[done:]})
}
