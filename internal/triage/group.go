// Package triage says what kind of failure a dead letter had, and which others had the same.
//
// [Classify] and [Group] are pure functions, safe for concurrent use, whose work is bounded
// however long the error is.
package triage

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strings"

	"github.com/lazaret-dlq/lazaret"
)

// topFrames is enough to tell apart the callers of a shared helper.
const topFrames = 3

// Group returns the id that a source's dead letters of one cause share. Ids, times, addresses,
// quoted values and line numbers do not split a group; status and error codes do.
//
// Ids are stored, so a change that gives a known failure another id splits its group on upgrade.
func Group(source string, letter lazaret.DeadLetter) string {
	f := letter.Failure
	cause := make([]byte, 0, 512)
	for _, name := range []string{source, letter.Message.Type, letter.Message.Contract, f.BrokerReason, f.ExceptionType} {
		name = clip(name)
		cause = append(binary.AppendUvarint(cause, uint64(len(name))), name...)
	}
	if isReasonCode(f.Reason) {
		cause = append(cause, f.Reason...)
	} else {
		cause = appendWording(cause, clip(f.Reason))
	}

	trace := readTrace(cmp.Or(f.Description, f.BrokerDescription), f.StackTrace)
	for _, line := range trace.errors {
		cause = appendWording(append(cause, '\n'), line)
	}
	for _, line := range trace.details {
		cause = appendCodes(cause, line)
	}
	for _, frame := range trace.frames {
		cause = frame.appendName(append(cause, '\t'))
	}
	digest := sha256.Sum256(cause)
	return "g-" + hex.EncodeToString(digest[:6])
}

// isReasonCode reports whether a reason is a code such as E1042, whose digits are its meaning.
func isReasonCode(reason string) bool {
	return len(reason) <= 64 && !strings.ContainsAny(reason, " \t\n:=/@") && count(reason, isDigit) <= 5
}
