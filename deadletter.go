package lazaret

import "time"

// DeadLetter is a message that could not be processed, with all that is known of its failure.
type DeadLetter struct {
	Message Message `json:"message"`
	Failure Failure `json:"failure"`
	Origin  Origin  `json:"origin"`
	// Losses says, a sentence each, what a replay cannot reproduce. Approvers see it.
	Losses []string `json:"losses,omitempty"`
	// Record is the failure record as it was reported, kept when it has fields of its own.
	Record string `json:"record,omitempty"`
	// Envelope is the broker's message that had the failure record for its body.
	Envelope *Message `json:"envelope,omitempty"`
}

// Message is what the producer sent.
type Message struct {
	// ID is the application's id, never one that a broker assigns to a delivery.
	ID string `json:"id,omitempty"`
	// IDScope names the producer within which ID is unique, where the format has one. Two messages
	// are the same only if both agree.
	IDScope string `json:"id_scope,omitempty"`
	Type    string `json:"type,omitempty"`
	// Contract names the schema and its version, such as "order.confirmed.v2".
	Contract      string `json:"contract,omitempty"`
	ContentType   string `json:"content_type,omitempty"`
	CorrelationID string `json:"correlation_id,omitempty"`
	CausationID   string `json:"causation_id,omitempty"`
	// OrderingKey is the session, FIFO group or record key: messages that share it keep their order.
	OrderingKey string   `json:"ordering_key,omitempty"`
	Headers     []Header `json:"headers,omitempty"`
	// Body is exact. Nil (a tombstone) and empty are different bodies.
	Body []byte `json:"body,omitzero"`
	// Native is the adapter's own lossless encoding of all but the body. The fields above are a
	// readable view of it; a replay is built from this. Pushed messages have none.
	Native []byte `json:"native,omitempty"`
}

// Header returns the last header of that name, as frameworks append theirs at each failure.
func (m Message) Header(name string) (Header, bool) {
	for i := len(m.Headers) - 1; i >= 0; i-- {
		if m.Headers[i].Name == name {
			return m.Headers[i], true
		}
	}
	return Header{}, false
}

// Failure is why a message was dead-lettered. The broker's account is kept apart from the
// application's, since "MaxDeliveryCountExceeded" says nothing of the cause.
type Failure struct {
	// Reason is the application's short code or phrase.
	Reason string `json:"reason,omitempty"`
	// Description is the text of the application's error.
	Description       string    `json:"description,omitempty"`
	ExceptionType     string    `json:"exception_type,omitempty"`
	StackTrace        string    `json:"stack_trace,omitempty"`
	BrokerReason      string    `json:"broker_reason,omitempty"`
	BrokerDescription string    `json:"broker_description,omitempty"`
	Consumer          string    `json:"consumer,omitempty"`
	ConsumerVersion   string    `json:"consumer_version,omitempty"`
	Attempts          int       `json:"attempts,omitempty"`
	FirstFailedAt     time.Time `json:"first_failed_at,omitzero"`
	LastFailedAt      time.Time `json:"last_failed_at,omitzero"`
}

// Origin is where a message failed.
type Origin struct {
	// Broker is the kind of adapter that captured the message. It is empty for a pushed one,
	// whose address is the sender's word and so never chooses where a replay goes.
	Broker string `json:"broker,omitempty"`
	// Address is the queue, topic or subscription that the failed consumer reads.
	Address string `json:"address,omitempty"`
	// Assumed is set where the address is the default from the settings, not the broker's word.
	Assumed   bool   `json:"assumed,omitempty"`
	Partition *int32 `json:"partition,omitempty"`
	// Sequence is the offset or sequence number, which orders messages within a partition.
	Sequence *int64 `json:"sequence,omitempty,string"`
	// Stream names what Sequence counts in while Partition is unknown, such as one partition of a
	// dead-letter topic. It never chooses where a replay goes.
	Stream string `json:"stream,omitempty"`
	// DeliveryID is equal only when the very same dead letter is delivered again. It is empty
	// where the broker has no such thing.
	DeliveryID string `json:"delivery_id,omitempty"`
	// Redelivered is set by a broker that has no DeliveryID when Lazaret may have seen this before.
	Redelivered bool `json:"redelivered,omitempty"`
	// NoRoomForStamp is set when the message is so full that, were it Lazaret's own replay, it
	// would not carry HeaderReplayID.
	NoRoomForStamp bool `json:"no_room_for_stamp,omitempty"`
	// EnqueuedAt is when the producer's message reached the broker.
	EnqueuedAt time.Time `json:"enqueued_at,omitzero"`
}
