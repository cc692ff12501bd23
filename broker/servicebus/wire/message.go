package wire

// The descriptor codes of a message's sections.
const (
	sectionHeader              = 0x70
	sectionDeliveryAnnotations = 0x71
	sectionAnnotations         = 0x72
	sectionProperties          = 0x73
	sectionApplication         = 0x74
	// SectionData, SectionSequence and SectionValue are the three kinds of body.
	SectionData     = 0x75
	SectionSequence = 0x76
	SectionValue    = 0x77
	sectionFooter   = 0x78
)

var sectionsByName = map[string]uint64{
	"amqp:header:list": sectionHeader, "amqp:delivery-annotations:map": sectionDeliveryAnnotations,
	"amqp:message-annotations:map": sectionAnnotations, "amqp:properties:list": sectionProperties,
	"amqp:application-properties:map": sectionApplication, "amqp:data:binary": SectionData,
	"amqp:amqp-sequence:list": SectionSequence, "amqp:amqp-value:*": SectionValue, "amqp:footer:map": sectionFooter,
}

// The positions of fields in Message.Header.
const (
	HeaderTTL           = 2
	HeaderFirstAcquirer = 3
	HeaderDeliveryCount = 4
)

// The positions of fields in Message.Properties.
const (
	PropertyMessageID      = 0
	PropertySubject        = 3
	PropertyReplyTo        = 4
	PropertyCorrelationID  = 5
	PropertyContentType    = 6
	PropertyAbsoluteExpiry = 8
	PropertyGroupID        = 10
)

// The annotations, application properties and reasons that Service Bus gives a meaning.
const (
	AnnotationSequence         = "x-opt-sequence-number"
	AnnotationEnqueuedTime     = "x-opt-enqueued-time"
	AnnotationLockedUntil      = "x-opt-locked-until"
	AnnotationPartitionKey     = "x-opt-partition-key"
	AnnotationDeadLetterSource = "x-opt-deadletter-source"

	DeadLetterReason      = "DeadLetterReason"
	DeadLetterDescription = "DeadLetterErrorDescription"

	ReasonMaxDeliveries = "MaxDeliveryCountExceeded"
	ReasonExpired       = "TTLExpiredException"
	ReasonNoSession     = "Session ID is null."
)

// Message is an AMQP message, split into its sections. A nil section is absent.
type Message struct {
	Header              List
	DeliveryAnnotations Map
	Annotations         Map
	Properties          List
	Application         Map
	Body                []Section
	Footer              Map
}

// Section is one section of a body.
type Section struct {
	Code  byte
	Value Value
}

// DataBody returns the usual body: one data section.
func DataBody(data []byte) []Section { return []Section{{Code: SectionData, Value: Binary(data)}} }

// ValueBody returns a body of one AMQP value.
func ValueBody(value Value) []Section { return []Section{{Code: SectionValue, Value: value}} }

// ParseMessage reads sections for as long as they are well formed, and returns what it could not
// read. The message shares memory with data.
func ParseMessage(data []byte) (message Message, unread []byte) {
	for len(data) > 0 {
		section, rest, err := Next(data)
		if err != nil || !message.add(section) {
			return message, data
		}
		data = rest
	}
	return message, nil
}

func (m *Message) add(section Value) bool {
	descriptor, value := section.Described()
	code := descriptor.Uint()
	if descriptor.IsText() {
		code = sectionsByName[descriptor.Text()]
	}
	switch code {
	case sectionHeader:
		return setList(&m.Header, value)
	case sectionDeliveryAnnotations:
		return setMap(&m.DeliveryAnnotations, value)
	case sectionAnnotations:
		return setMap(&m.Annotations, value)
	case sectionProperties:
		return setList(&m.Properties, value)
	case sectionApplication:
		return setMap(&m.Application, value)
	case sectionFooter:
		return setMap(&m.Footer, value)
	case SectionData, SectionSequence, SectionValue:
		m.Body = append(m.Body, Section{Code: byte(code), Value: value})
		return true
	default:
		return false
	}
}

func setList(section *List, value Value) bool {
	fields, ok := value.Items()
	if !ok || value.Kind() != KindList || *section != nil {
		return value.IsNull()
	}
	*section = fields
	return true
}

func setMap(section *Map, value Value) bool {
	entries, ok := value.Map()
	if !ok || *section != nil {
		return value.IsNull()
	}
	*section = entries
	return true
}

// Encode writes the message.
func (m Message) Encode() []byte {
	size := 512
	for _, section := range m.Body {
		size += 3 + len(section.Value)
	}
	encoded := make([]byte, 0, size)
	write := func(present bool, code byte, encode func() Value) {
		if present {
			encoded = append(append(encoded, 0x00, 0x53, code), encode()...)
		}
	}
	write(m.Header != nil, sectionHeader, m.Header.Encode)
	write(m.DeliveryAnnotations != nil, sectionDeliveryAnnotations, m.DeliveryAnnotations.Encode)
	write(m.Annotations != nil, sectionAnnotations, m.Annotations.Encode)
	write(m.Properties != nil, sectionProperties, m.Properties.Encode)
	write(m.Application != nil, sectionApplication, m.Application.Encode)
	for _, section := range m.Body {
		write(true, section.Code, func() Value { return section.Value })
	}
	write(m.Footer != nil, sectionFooter, m.Footer.Encode)
	return encoded
}

// BodyMap reads a body that is one map, as management requests and replies have.
func (m Message) BodyMap() Map {
	if len(m.Body) != 1 {
		return nil
	}
	entries, _ := m.Body[0].Value.Map()
	return entries
}

// AppendDataPrefix appends what precedes size bytes in a data section.
func AppendDataPrefix(to []byte, size int) []byte {
	return appendSize(append(to, 0x00, 0x53, SectionData), KindBinary, size)
}
