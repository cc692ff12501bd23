package lazaret

// The headers that Lazaret adds to what it publishes. All are strings.
const (
	HeaderCaseID = "lazaret-case-id"
	// HeaderReplayID names one attempt. A dead letter that carries it returns to its case.
	HeaderReplayID   = "lazaret-replay-id"
	HeaderApprovedBy = "lazaret-approved-by"
	// HeaderReason holds the case's class, as a code.
	HeaderReason     = "lazaret-reason"
	HeaderReplayedAt = "lazaret-replayed-at"
	// HeaderOriginalID links a message that has a new id to the one that failed.
	HeaderOriginalID = "lazaret-original-message-id"
	// HeaderReplayQueue names the queue of a RabbitMQ replay whose routing key does not.
	HeaderReplayQueue = "lazaret-replay-queue"
)

// The headers in which a consumer gives its evidence. All are strings, and a replay loses them.
const (
	HeaderConsumer           = "lazaret-consumer"
	HeaderConsumerVersion    = "lazaret-consumer-version"
	HeaderFailureReason      = "lazaret-failure-reason"
	HeaderFailureDescription = "lazaret-failure-description"
	HeaderFailureStack       = "lazaret-failure-stack"
	HeaderFailureAttempts    = "lazaret-failure-attempts"
	HeaderFailureFirstAt     = "lazaret-failure-first-at"
	HeaderFailureLastAt      = "lazaret-failure-last-at"
	HeaderFailureOrigin      = "lazaret-failure-origin"
	HeaderFailurePartition   = "lazaret-failure-partition"
	HeaderFailureOffset      = "lazaret-failure-offset"
	// HeaderFailureBundle holds the others as a JSON object, on brokers that allow few headers.
	HeaderFailureBundle = "lazaret-failure-bundle"
)

// A Service Bus message whose id starts with RetryIDPrefix is a consumer's scheduled copy of the
// one that HeaderRetryOf names.
const (
	RetryIDPrefix = "lazaret-retry-"
	HeaderRetryOf = "lazaret-retry-of"
)

// HeaderType is a header's type on the wire. Beside the constants, adapters use Go's names for
// sized numbers ("int32", "uint8", "float32") and their broker's names for the rest ("uuid").
type HeaderType string

// The header types that every broker shares.
const (
	TypeString HeaderType = "string"
	// TypeBytes has a base64 value. It also stands for a string that is not valid UTF-8.
	TypeBytes HeaderType = "bytes"
	TypeBool  HeaderType = "bool"
	TypeInt   HeaderType = "int64"
	TypeFloat HeaderType = "float64"
	// TypeTime has an RFC 3339 value in UTC.
	TypeTime HeaderType = "timestamp"
	TypeNull HeaderType = "null"
	// TypeList and TypeTable have Items in place of a value.
	TypeList  HeaderType = "list"
	TypeTable HeaderType = "table"
)

// Header is one typed header, property or attribute. Names can repeat.
type Header struct {
	Name  string     `json:"name,omitempty"`
	Type  HeaderType `json:"type"`
	Value string     `json:"value,omitempty"`
	Items []Header   `json:"items,omitempty"`
}

// StringHeader returns a header of TypeString.
func StringHeader(name, value string) Header {
	return Header{Name: name, Type: TypeString, Value: value}
}
