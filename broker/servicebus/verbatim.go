package servicebus

import (
	"errors"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/go-amqp"
)

var errResend = errors.New("the link closed before the broker answered")

// transmission is one message on its way through the SDK, which writes it at most once.
type transmission struct {
	encoded    []byte
	connection *connection
	// written is set once the bytes may have left this process.
	written bool
	// attachesBefore is the connection's count at that moment.
	attachesBefore int64
}

// sdkMessage returns a message whose encoding is exactly t.encoded.
//
// The SDK takes no bytes, but lets a value encode itself. A body value is encoded last, and is
// handed the buffer that holds the whole message.
func (t *transmission) sdkMessage() *azservicebus.AMQPAnnotatedMessage {
	return &azservicebus.AMQPAnnotatedMessage{
		Body: azservicebus.AMQPAnnotatedMessageBody{Value: newVerbatim(amqp.Null{}.Marshal, t)},
	}
}

// sameLink reports whether the SDK's answer is about the link that carried the message, and not
// about its attempt to open another.
func (t *transmission) sameLink() bool { return t.connection.attaches.Load() == t.attachesBefore }

// sendBuffer is what is needed of go-amqp's buffer, whose type is internal.
type sendBuffer interface {
	Reset()
	Append(data []byte)
}

type verbatim[B sendBuffer] struct{ *transmission }

// newVerbatim infers the buffer's type from one of go-amqp's own Marshal methods.
func newVerbatim[B sendBuffer](_ func(B) error, t *transmission) verbatim[B] { return verbatim[B]{t} }

// Marshal refuses a second call: even with retries off, the SDK sends again if a link closes.
func (v verbatim[B]) Marshal(buffer B) error {
	if v.written {
		return errResend
	}
	v.written, v.attachesBefore = true, v.connection.attaches.Load()
	buffer.Reset()
	buffer.Append(v.encoded)
	return nil
}
