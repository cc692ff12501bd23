package consumer

import (
	"errors"
	"fmt"
	"regexp"
	"time"
)

// The reasons that this package gives. Lazaret knows the class of each.
const (
	ReasonMalformed           = "malformed_message"
	ReasonUnsupportedContract = "unsupported_contract"
	ReasonStale               = "stale_version"
	ReasonUncertain           = "uncertain_effect"
	ReasonTransient           = "transient_failure"
	ReasonUnauthorized        = "unauthorized"
	ReasonTimeout             = "handler_timeout"
	ReasonPanic               = "handler_panic"
	ReasonUnknown             = "unknown_error"
	// ReasonPermanent stands in for a reason that is not a stable code.
	ReasonPermanent = "permanent_failure"
)

type kind int

const (
	unknown kind = iota
	done
	stale
	transient
	unauthorized
	permanent
	uncertain
)

// mayHeal reports whether the same message could succeed later.
func (k kind) mayHeal() bool { return k == unknown || k == transient || k == unauthorized }

// outcome is how one attempt ended. As an error, it is a handler's mark on its cause.
type outcome struct {
	kind       kind
	reason     string
	retryAfter time.Duration
	cause      error
	stack      string
}

func (o outcome) Error() string {
	if o.cause == nil {
		return o.reason
	}
	return o.cause.Error()
}

func (o outcome) Unwrap() error { return o.cause }

// Transient marks a failure that may heal. The message is tried again later.
func Transient(cause error) error { return RetryAfter(0, cause) }

// RetryAfter is Transient, with the least time to wait.
func RetryAfter(wait time.Duration, cause error) error {
	return outcome{kind: transient, reason: ReasonTransient, retryAfter: wait, cause: cause}
}

// stableCode allows a status or a version in a reason, but no id.
var stableCode = regexp.MustCompile(`^[A-Za-z][A-Za-z_. -]{0,60}\d{0,3}$`)

// Permanent marks a message that can never succeed as it is. It is dead-lettered at once. The
// reason is a code such as ReasonMalformed; one that is long or holds an id goes in the description.
func Permanent(reason string, cause error) error {
	marked := outcome{kind: permanent, reason: reason, cause: cause}
	if !stableCode.MatchString(reason) {
		return outcome{kind: permanent, reason: ReasonPermanent, cause: fmt.Errorf("%s: %w", reason, marked)}
	}
	return marked
}

// Stale marks a message that a newer one has overtaken. Options.Stale says what becomes of it.
func Stale(cause error) error { return outcome{kind: stale, reason: ReasonStale, cause: cause} }

// Duplicate marks a message whose work is already done. It is completed.
func Duplicate(cause error) error { return outcome{kind: done, reason: "duplicate", cause: cause} }

// Uncertain marks an outside effect that may or may not have happened. The message is
// dead-lettered at once, to be reconciled.
func Uncertain(cause error) error {
	return outcome{kind: uncertain, reason: ReasonUncertain, cause: cause}
}

// Unauthorized marks a refusal of the consumer's own credentials. It pauses the consumer.
func Unauthorized(cause error) error {
	return outcome{kind: unauthorized, reason: ReasonUnauthorized, cause: cause}
}

// outcomeOf finds the outermost mark, and keeps the whole error's text.
func outcomeOf(err error, timedOut bool) outcome {
	if err == nil {
		return outcome{kind: done}
	}
	result, marked := errors.AsType[outcome](err)
	switch {
	case marked:
	case timedOut:
		result.reason = ReasonTimeout
	default:
		result.reason = ReasonUnknown
	}
	result.cause = err
	return result
}
