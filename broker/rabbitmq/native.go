package rabbitmq

import (
	"encoding/binary"
	"errors"
	"math"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// nativeVersion starts every Message.Native. Version 1 goes on with the delivery's exchange and
	// routing key as AMQP short strings, and then its property flags and properties as they were on the wire.
	nativeVersion = 1

	maxShortString = math.MaxUint8
	// maxDepth keeps a header's readable view within what JSON libraries will nest.
	maxDepth = 100
)

// native is a decoded Message.Native.
type native struct {
	exchange   string
	routingKey string
	properties amqp.Publishing
	// repeatedNames means that a table had a name twice. The last value is in properties.
	repeatedNames bool
	// unreadable means that some header is missing from properties.
	unreadable bool
}

func encodeNative(exchange, routingKey string, properties []byte) []byte {
	encoded := append(make([]byte, 0, 3+len(exchange)+len(routingKey)+len(properties)), nativeVersion)
	for _, text := range []string{exchange, routingKey} {
		encoded = append(append(encoded, byte(len(text))), text...) //nolint:gosec // Both came as short strings.
	}
	return append(encoded, properties...)
}

func decodeNative(encoded []byte) (native, error) {
	if len(encoded) == 0 || encoded[0] != nativeVersion {
		return native{}, errors.New("the message was stored in a form that this version of Lazaret does not know")
	}
	var message native
	in := &decoder{rest: encoded[1:], message: &message}
	message.exchange, message.routingKey = in.shortString(), in.shortString()

	to := &message.properties
	flags := in.unsigned(2)
	for i, property := range []any{
		&to.ContentType, &to.ContentEncoding, &to.Headers, &to.DeliveryMode, &to.Priority, &to.CorrelationId,
		&to.ReplyTo, &to.Expiration, &to.MessageId, &to.Timestamp, &to.Type, &to.UserId, &to.AppId,
	} {
		if flags&(0x8000>>i) == 0 {
			continue
		}
		switch property := property.(type) {
		case *string:
			*property = in.shortString()
		case *uint8:
			*property = in.octet()
		case *time.Time:
			*property = in.timestamp()
		case *amqp.Table:
			*property = in.nested().table()
		}
	}
	return message, nil
}

// decoder reads AMQP 0-9-1 values, as RabbitMQ's errata define them, into the client's Go types.
// It never fails: it marks the message, and skips the rest of the table or array that it is in.
type decoder struct {
	rest    []byte
	depth   int
	failed  bool
	message *native
}

func (d *decoder) fail() {
	d.rest, d.failed, d.message.unreadable = nil, true, true
}

func (d *decoder) bytes(count uint64) []byte {
	if count > uint64(len(d.rest)) {
		d.fail()
		return nil
	}
	taken := d.rest[:count:count]
	d.rest = d.rest[count:]
	return taken
}

func (d *decoder) unsigned(size uint64) uint64 {
	var padded [8]byte
	copy(padded[8-size:], d.bytes(size))
	return binary.BigEndian.Uint64(padded[:])
}

func (d *decoder) octet() uint8        { return uint8(d.unsigned(1)) } //nolint:gosec // One byte.
func (d *decoder) shortString() string { return string(d.bytes(d.unsigned(1))) }
func (d *decoder) longString() []byte  { return d.bytes(d.unsigned(4)) }

func (d *decoder) timestamp() time.Time {
	return time.Unix(int64(d.unsigned(8)), 0).UTC() //nolint:gosec // The client writes the same bits back.
}

func (d *decoder) nested() *decoder {
	inner := &decoder{rest: d.longString(), depth: d.depth + 1, message: d.message}
	if inner.depth > maxDepth {
		inner.fail()
	}
	return inner
}

func (d *decoder) table() amqp.Table {
	table := amqp.Table{}
	for len(d.rest) > 0 {
		name := d.shortString()
		if _, repeated := table[name]; repeated {
			d.message.repeatedNames = true
		}
		if value := d.value(); !d.failed {
			table[name] = value
		}
	}
	return table
}

func (d *decoder) array() []any {
	var items []any
	for len(d.rest) > 0 {
		if value := d.value(); !d.failed {
			items = append(items, value)
		}
	}
	return items
}

//nolint:gosec // Each conversion is from as many bytes as its type has.
func (d *decoder) value() any {
	switch d.octet() {
	case 'S':
		return string(d.longString())
	case 'x':
		return d.longString()
	case 't':
		return d.octet() != 0
	case 'b':
		return int8(d.octet())
	case 'B':
		return d.octet()
	case 's':
		return int16(d.unsigned(2))
	case 'u':
		return uint16(d.unsigned(2))
	case 'I':
		return int32(d.unsigned(4))
	case 'i':
		return uint32(d.unsigned(4))
	case 'l', 'L':
		return int64(d.unsigned(8))
	case 'f':
		return math.Float32frombits(uint32(d.unsigned(4)))
	case 'd':
		return math.Float64frombits(d.unsigned(8))
	case 'D':
		return amqp.Decimal{Scale: d.octet(), Value: int32(d.unsigned(4))}
	case 'T':
		return d.timestamp()
	case 'F':
		return d.nested().table()
	case 'A':
		return d.nested().array()
	case 'V':
		return nil
	default:
		d.fail()
		return nil
	}
}
