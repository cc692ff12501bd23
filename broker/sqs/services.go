package sqs

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/lazaret-dlq/lazaret"
)

// Attributes that AWS services put on the events that they give up on.
var (
	// invocationFailure is written by Lambda and by SNS.
	invocationFailure = []string{"RequestID", "ErrorCode", "ErrorMessage"}
	// eventFailure is written by EventBridge's rules and its Scheduler.
	eventFailure = []string{
		"RULE_ARN", "SCHEDULE_ARN", "TARGET_ARN", "ERROR_CODE", "ERROR_MESSAGE", "EXHAUSTED_RETRY_CONDITION",
		"RETRY_ATTEMPTS", "SCHEDULED_TIME", "EXECUTION_ID", "IS_PAYLOAD_TRUNCATED",
	}
)

// serviceFailure reads the account of a service that sent the message to the dead-letter queue,
// and names the attributes that hold it. There are none if no service did.
func (n native) serviceFailure() (failure lazaret.Failure, written []string) {
	text := func(name string) string { return n.Attributes[name].Text }
	switch {
	case n.sourceARN() != "":
		// It came through a queue, so whatever it carries is the application's.
	case text("RULE_ARN") != "" || text("SCHEDULE_ARN") != "":
		failure = lazaret.Failure{
			Reason:       text("ERROR_CODE"),
			Description:  text("ERROR_MESSAGE"),
			BrokerReason: text("EXHAUSTED_RETRY_CONDITION"),
			Consumer:     text("TARGET_ARN"),
		}
		if retries, err := strconv.Atoi(text("RETRY_ATTEMPTS")); err == nil {
			failure.Attempts = retries + 1
		}
		return failure, eventFailure
	case text("RequestID") != "" && n.Attributes["ErrorCode"].baseType() == typeNumber:
		return lazaret.Failure{
			Description:       text("ErrorMessage"),
			BrokerReason:      "LambdaInvocationFailed",
			BrokerDescription: "HTTP status " + text("ErrorCode"),
		}, invocationFailure
	case text("RequestID") != "" && text("ErrorCode") != "":
		return lazaret.Failure{
			Reason:       text("ErrorCode"),
			Description:  text("ErrorMessage"),
			BrokerReason: "SNSDeliveryFailed",
		}, invocationFailure
	}
	return lazaret.Failure{}, nil
}

// ownAttributes returns a copy of the attributes without a service's account or an earlier stamp.
func (n native) ownAttributes() attributes {
	_, written := n.serviceFailure()
	own := attributes{}
	maps.Copy(own, n.Attributes)
	maps.DeleteFunc(own, func(name string, _ attribute) bool { return slices.Contains(written, name) || isStamp(name) })
	return own
}

// isStamp leaves out the link to an original, which stays true over later replays.
func isStamp(name string) bool {
	switch name {
	case lazaret.HeaderReplayID, lazaret.HeaderCaseID, lazaret.HeaderApprovedBy, lazaret.HeaderReason, lazaret.HeaderReplayedAt:
		return true
	default:
		return false
	}
}

func (n native) isTruncated() bool {
	return strings.EqualFold(n.Attributes["IS_PAYLOAD_TRUNCATED"].Text, "true")
}

// sourceARN is the queue whose redrive policy moved the message, if one did.
func (n native) sourceARN() string {
	return n.System[types.MessageSystemAttributeNameDeadLetterQueueSourceArn]
}
