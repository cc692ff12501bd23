// Package frameworks reads what messaging frameworks write in the headers of a failed message, and
// knows which of those headers a replay must lose. All that it knows is in one table.
package frameworks

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/lazaret-dlq/lazaret"
)

// fact says that a header holds the value of a field.
type fact struct {
	header string
	field  field
	// format turns the header's bytes into the field's text. The default takes them as they are.
	format format
	// write turns a new id or type into the header's text. The default takes it as it is.
	write func(string) string
	// with names a header that must be present too.
	with string
	// withEmpty names a header that must be present and empty.
	withEmpty string
}

// rankedFact remembers a fact's place in the table.
type rankedFact struct {
	fact

	rank      int
	framework string
}

var factsByHeader = indexFacts()

// Read completes a dead letter from its headers. Of a repeated header it takes the last. It keeps
// what the adapter found, except that a framework knows better how often and when the message
// failed, and where it stood in its original partition.
func Read(letter *lazaret.DeadLetter) {
	var present []rankedFact
	message := unbundled(letter.Message)
	for _, header := range message.Headers {
		present = append(present, factsByHeader[header.Name]...)
	}
	if len(present) == 0 {
		return
	}
	slices.SortFunc(present, func(a, b rankedFact) int { return cmp.Compare(a.rank, b.rank) })

	var found values
	var placedBy string
	for _, fact := range slices.CompactFunc(present, func(a, b rankedFact) bool { return a.rank == b.rank }) {
		// A position means something only beside the topic that the same framework named.
		isPosition := fact.field == partition || fact.field == offset
		if found[fact.field] != "" || isPosition && fact.framework != placedBy {
			continue
		}
		found[fact.field] = fact.read(message)
		if fact.field == address && found[address] != "" {
			placedBy = fact.framework
		}
	}
	found.complete(letter)
}

// Strip returns the test for the headers that would send a replay of the message straight back, or
// make it grow with each failure.
func Strip(message lazaret.Message) func(name string) bool {
	has := func(name string) bool { _, present := message.Header(name); return present }
	var strip, keep patterns
	for _, framework := range table {
		if framework.signs == nil || slices.ContainsFunc(framework.signs, has) {
			strip, keep = append(strip, framework.strip...), append(keep, framework.keep...)
		}
	}
	return func(name string) bool { return strip.match(name) && !keep.match(name) }
}

// unbundled returns the message with the content of any bundle among its headers.
func unbundled(message lazaret.Message) lazaret.Message {
	for i := range table {
		if table[i].bundle == "" {
			continue
		}
		bundle, present := message.Header(table[i].bundle)
		if !present {
			continue
		}
		var bundled map[string]string
		_ = json.Unmarshal([]byte(bundle.Value), &bundled) // Whatever could be read is of use.
		message.Headers = slices.Clip(message.Headers)
		for name, value := range bundled {
			message.Headers = append(message.Headers, lazaret.StringHeader(name, value))
		}
	}
	return message
}

// read returns the field's text, or nothing.
func (f fact) read(message lazaret.Message) string {
	if _, present := message.Header(f.with); f.with != "" && !present {
		return ""
	}
	if other, present := message.Header(f.withEmpty); f.withEmpty != "" && (!present || other.Value != "") {
		return ""
	}
	header, _ := message.Header(f.header)
	if header.Type == lazaret.TypeBytes {
		raw, err := base64.StdEncoding.DecodeString(header.Value)
		if err != nil {
			return ""
		}
		header.Value = string(raw)
	}
	if f.format != nil {
		header.Value = f.format(header)
	}
	return strings.ToValidUTF8(header.Value, "\uFFFD")
}

func indexFacts() map[string][]rankedFact {
	index, rank := map[string][]rankedFact{}, 0
	for _, framework := range table {
		for _, fact := range framework.facts {
			index[fact.header] = append(index[fact.header], rankedFact{fact, rank, framework.name})
			rank++
		}
	}
	return index
}

// patterns are header names, and prefixes that end in "*".
type patterns []string

func (p patterns) match(name string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		prefix, isPrefix := strings.CutSuffix(pattern, "*")
		return name == pattern || isPrefix && strings.HasPrefix(name, prefix)
	})
}
