package triage

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/lazaret-dlq/lazaret"
)

// A weight is how far a sign can be trusted over others.
type weight int

const (
	// hint decides only when there is nothing better.
	hint weight = iota
	// firm decides unless an earlier line has a firm sign too.
	firm
	// overriding decides from any line, as it marks a message that a replay does not suit.
	overriding
)

// A fate is what a sign says became of the request that failed.
type fate int

const (
	unanswered fate = 1 << iota
	// cutOff is a vague network error.
	cutOff
	// refused explains cutOff, but not unanswered, which must have been another attempt.
	refused
	// connecting explains a timeout: it came before anything was sent.
	connecting
)

// A meaning is a row of the table of what errors mean. Its lists are separated by commas.
type meaning struct {
	class   lazaret.Class
	weight  weight
	request fate
	// says is the first half of the sentence that explains the class.
	says string
	// phrases match whole words in any case, joined or apart: "timed out" is also TimedOut and TIMED_OUT.
	phrases string
	// exceptions match a type's name exactly, without its package.
	exceptions string
	// codes match where the text presents them as a code.
	codes string
	// statuses are HTTP's.
	statuses []int
}

// A sign is one entry of a meaning.
type sign struct {
	*meaning
	// order is the meaning's place in the table.
	order int
	why   string
}

var phraseSigns, exceptionSigns, codeSigns, statusSigns = indexMeanings()

// indexMeanings also lists the first words of each phrase, with no sign, so that a search knows to go on.
func indexMeanings() (phrases, exceptions, codes map[string]*sign, statuses map[int]*sign) {
	phrases, exceptions, codes, statuses = map[string]*sign{}, map[string]*sign{}, map[string]*sign{}, map[int]*sign{}
	for order := range meanings {
		m := &meanings[order]
		signOf := func(entry string) *sign { return &sign{m, order, fmt.Sprintf("%s (%s)", m.says, entry)} }
		for _, phrase := range entries(m.phrases) {
			var key []byte
			for part := range strings.FieldsSeq(phrase) {
				key = appendFolded(key, part)
				if _, listed := phrases[string(key)]; !listed {
					phrases[string(key)] = nil
				}
			}
			phrases[string(key)] = signOf(phrase)
		}
		for _, name := range entries(m.exceptions) {
			exceptions[name] = signOf(name)
		}
		for _, code := range entries(m.codes) {
			codes[code] = signOf("code " + code)
		}
		for _, status := range m.statuses {
			statuses[status] = signOf("HTTP " + strconv.Itoa(status))
		}
	}
	return phrases, exceptions, codes, statuses
}

func entries(list string) []string {
	items := strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	return items
}
