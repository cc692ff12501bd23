// Package triage says what kind of failure a dead letter had, and which others had the same.
package triage

import (
	"regexp"
	"strings"

	"github.com/lazaret-dlq/lazaret"
)

// examined is how many bytes of an error's text are looked at.
const examined = 1024

// A sign is wording that marks a class. The first that matches wins, so the classes in which a
// replay could do harm come first. why goes into workflow history, and so never quotes the error.
var signs = []struct {
	class   lazaret.Class
	why     string
	phrases []string
}{
	{lazaret.ClassUncertainEffect, "the error says that an outside effect may have happened", []string{
		"uncertain", "outcome unknown", "unknown outcome", "may have been", "may have succeeded", "ambiguous", "in doubt", "indeterminate",
	}},
	{lazaret.ClassObsolete, "the error says that a newer fact has replaced the message", []string{
		"obsolete", "superseded", "stale version", "stale event", "stale message", "out of date",
	}},
	{lazaret.ClassBusinessState, "the error says that the business object was not in the expected state", []string{
		"invalid state", "unexpected state", "invalid transition", "already cancel", "already ship", "already refund",
		"insufficient", "out of stock", "half done", "partial", "status 404", "status 409", "status 410",
	}},
	{lazaret.ClassConsumerDefect, "the error is a fault in the consumer's code", []string{
		"panic", "nullreference", "nullpointer", "nil pointer", "index out of", "indexoutof", "outofbounds", "typeerror",
		"attributeerror", "keyerror", "classcast", "invalidcast", "divide by zero", "division by zero", "notimplemented",
	}},
	{lazaret.ClassTransient, "the error says that a dependency was away, slow or busy", []string{
		"timeout", "timed out", "deadline exceeded", "unavailable", "connection refused", "connection reset", "econn", "broken pipe",
		"deadlock", "throttl", "rate limit", "too many requests", "temporar", "transient", "status 408", "status 429", "status 502",
		"status 503", "status 504",
	}},
	{lazaret.ClassDeterministic, "the consumer cannot read or accept this message as it is", []string{
		"unsupported", "schema", "decode", "deserializ", "unmarshal", "malformed", "parse", "validation", "invalid", "unknown type",
		"status 400", "status 415", "status 422",
	}},
}

var httpStatus = regexp.MustCompile(`\b(?:https?(?:/[\d.]+)?|status(?: ?code)?|code|returned|responded|answered)\W{0,3}(\d{3})\b`)

// Classify returns the failure's class, and why it has it.
func Classify(f lazaret.Failure) (class lazaret.Class, why string) {
	// The reason is the consumer's own summary, so it outranks a word in the error's text.
	for _, text := range []string{f.Reason, f.ExceptionType + " " + head(f.Description)} {
		text = strings.NewReplacer("_", " ", "-", " ").Replace(strings.ToLower(text))
		if status := httpStatus.FindStringSubmatch(text); status != nil {
			text += " status " + status[1]
		}
		for _, sign := range signs {
			for _, phrase := range sign.phrases {
				if strings.Contains(text, phrase) {
					return sign.class, sign.why
				}
			}
		}
	}
	switch strings.ToLower(f.BrokerReason) {
	case "expired", "ttlexpiredexception", "maxlen":
		return lazaret.ClassTransient, "the message expired or overflowed its queue before any consumer took it"
	}
	return lazaret.ClassUnknown, "nothing in the failure names a known kind of cause"
}

func head(text string) string { return text[:min(len(text), examined)] }
