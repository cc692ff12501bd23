package sqs

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/smithy-go"
)

var sizeComplaint = regexp.MustCompile(`Message must be shorter than \d+ bytes`)

// permanentCodes are further refusals that the same request would meet again. Some have two
// spellings, from SQS's two protocols.
var permanentCodes = []string{
	"InvalidAddress", "UnsupportedOperation", "InvalidSecurity",
	"InvalidMessageContents", "InvalidParameterValue", "InvalidParameterValueException", "InvalidAttributeValue",
	"MissingParameter", "MissingRequiredParameterException",
	"KmsDisabled", "KMS.DisabledException", "KmsNotFound", "KMS.NotFoundException",
}

// refusal is an error that SQS answered with. It keeps little of the text, which can quote a
// message's values or a session token.
type refusal struct {
	code string
	// tooLong is SQS's reason, if it was the message's size.
	tooLong string
}

func (r *refusal) Error() string {
	if r.tooLong != "" {
		return r.code + ": " + r.tooLong
	}
	return r.code
}

// failed describes a failed request in words that are safe to log.
func failed(action string, url queueURL, err error) error {
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		err = &refusal{
			code:    strings.TrimPrefix(answer.ErrorCode(), "AWS.SimpleQueueService."),
			tooLong: sizeComplaint.FindString(answer.ErrorMessage()),
		}
	} else if _, ok := errors.AsType[*smithy.DeserializationError](err); ok {
		err = errors.New("the answer could not be read")
	}
	return fmt.Errorf("%s queue %s: %w", action, url.name, err)
}

// refusalIn returns an empty refusal if SQS gave none.
func refusalIn(err error) *refusal {
	if found, ok := errors.AsType[*refusal](err); ok {
		return found
	}
	return &refusal{}
}

func (r *refusal) isDenial() bool { return strings.Contains(r.code, "AccessDenied") }

func (r *refusal) isMissingQueue() bool {
	return r.code == "QueueDoesNotExist" || r.code == "NonExistentQueue"
}

func (r *refusal) isPermanent() bool {
	return r.isDenial() || r.isMissingQueue() || slices.Contains(permanentCodes, r.code)
}
