package frameworks

import (
	"cmp"
	"strconv"
	"time"

	"github.com/lazaret-dlq/lazaret"
)

// field is a part of a dead letter that a header can tell.
type field int

const (
	reason field = iota
	description
	exceptionType
	stackTrace
	consumer
	consumerVersion
	attempts      // decimal
	failedAt      // RFC 3339
	firstFailedAt // RFC 3339
	address
	partition // decimal
	offset    // decimal
	messageID
	idScope
	messageType
	contract
	contentType
	correlationID
	causationID
	fieldCount
)

// values holds the text that was found for each field.
type values [fieldCount]string

func (v *values) complete(letter *lazaret.DeadLetter) {
	message, failure := &letter.Message, &letter.Failure
	for field, target := range [fieldCount]*string{
		reason:          &failure.Reason,
		description:     &failure.Description,
		exceptionType:   &failure.ExceptionType,
		stackTrace:      &failure.StackTrace,
		consumer:        &failure.Consumer,
		consumerVersion: &failure.ConsumerVersion,
		address:         &letter.Origin.Address,
		messageID:       &message.ID,
		idScope:         &message.IDScope,
		messageType:     &message.Type,
		contract:        &message.Contract,
		contentType:     &message.ContentType,
		correlationID:   &message.CorrelationID,
		causationID:     &message.CausationID,
	} {
		if target != nil {
			*target = cmp.Or(*target, v[field])
		}
	}

	if count, ok := v.number(attempts, 32); ok {
		failure.Attempts = max(failure.Attempts, int(count))
	}
	v.completeTimes(failure)
	// The adapter's position is the dead letter's own. The original's replaces it, unless the broker
	// named another origin than the headers do.
	if letter.Origin.Address == v[address] {
		v.completePosition(&letter.Origin)
	}
}

func (v *values) completeTimes(failure *lazaret.Failure) {
	for _, of := range []field{firstFailedAt, failedAt} {
		at, err := time.Parse(time.RFC3339, v[of])
		if at = at.UTC(); err != nil || at.Year() < 1970 || at.Year() > 9999 {
			continue
		}
		if of == failedAt {
			failure.LastFailedAt = at
		}
		if failure.FirstFailedAt.IsZero() || failure.FirstFailedAt.After(at) {
			failure.FirstFailedAt = at
		}
	}
}

func (v *values) completePosition(origin *lazaret.Origin) {
	if number, ok := v.number(partition, 32); ok {
		origin.Partition = new(int32(number)) //nolint:gosec // Parsed as 32 bits.
	}
	if number, ok := v.number(offset, 64); ok {
		origin.Sequence = &number
	}
}

// number refuses a negative one, which frameworks write for "unknown".
func (v *values) number(of field, bits int) (int64, bool) {
	number, err := strconv.ParseInt(v[of], 10, bits)
	return number, err == nil && number >= 0
}
