package triage

import "github.com/lazaret-dlq/lazaret"

type brokerReason struct {
	class lazaret.Class
	why   string
}

var (
	expired    = brokerReason{lazaret.ClassTransient, "the message expired before a consumer finished it, which says nothing against the message"}
	overflowed = brokerReason{lazaret.ClassTransient, "the queue was full, which says nothing against the message"}
	exhausted  = brokerReason{lazaret.ClassUnknown, "the broker gave up after repeated deliveries, and nothing names a known cause"}
	rejected   = brokerReason{lazaret.ClassUnknown, "the consumer rejected the message, and nothing names a known cause"}
	misshapen  = brokerReason{lazaret.ClassDeterministic, "the broker cannot deliver the message as it is"}
	misrouted  = brokerReason{lazaret.ClassDeterministic, "the message was forwarded more often than the broker allows"}
)

// brokerReasons is keyed by folded text. Kafka has no reasons of its own: its clients write the
// exceptions that meanings lists.
var brokerReasons = map[string]brokerReason{
	// Service Bus
	"ttlexpiredexception":         expired,
	"maxdeliverycountexceeded":    exhausted,
	"headersizeexceeded":          misshapen,
	"sessionidisnull":             misshapen,
	"maxtransferhopcountexceeded": misrouted,
	// RabbitMQ
	"expired":       expired,
	"maxlen":        overflowed,
	"rejected":      rejected,
	"deliverylimit": exhausted,
	// SQS, and EventBridge writing to it
	"maxreceivecountexceeded":  exhausted,
	"maximumretryattempts":     exhausted,
	"maximumeventageinseconds": expired,
}

// brokerReasonOf also tries the application's reason, where a pushed record has the broker's.
func brokerReasonOf(f lazaret.Failure) (brokerReason, bool) {
	for _, text := range []string{f.BrokerReason, f.Reason} {
		var folded [32]byte
		if reason, ok := brokerReasons[string(appendFolded(folded[:0], clip(text)))]; ok {
			return reason, true
		}
	}
	return brokerReason{}, false
}
