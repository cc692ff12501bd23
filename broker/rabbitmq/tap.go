package rabbitmq

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
)

// The parts of an AMQP 0-9-1 frame.
const (
	contentHeaderFrame = 2
	// framePrefixSize covers the type, the channel and the payload's size.
	framePrefixSize = 7
	// contentPrefixSize covers the class, the weight and the body's size, which precede the properties.
	contentPrefixSize = 12
	// maxContentHeader is far above any real frame, and only bounds an allocation.
	maxContentHeader = 64 << 20
)

// headerTap takes each delivery's properties off the wire, and shows the client a message with none.
//
// The client drops the whole connection at properties that RabbitMQ accepts: a frame that x-death has
// pushed past frame_max, a deep table, a long array. One such message would block its queue, and
// use up the delivery limit of those around it. The tap also gives us the exact bytes to keep.
//
// It suits a connection with one channel that only consumes: there, the nth content header
// belongs to delivery tag n.
type headerTap struct {
	net.Conn

	wire *bufio.Reader
	// replacement is what is left of the frame that stands in for a content header.
	replacement bytes.Buffer
	// passing counts the bytes left of a frame that goes through unchanged.
	passing int

	mutex      sync.Mutex
	lastTag    uint64
	properties map[uint64][]byte
}

func (t *headerTap) wrap(socket net.Conn) net.Conn {
	t.Conn, t.wire, t.properties = socket, bufio.NewReaderSize(socket, 64<<10), map[uint64][]byte{}
	return t
}

// take returns the encoded properties of a delivery, once.
func (t *headerTap) take(deliveryTag uint64) ([]byte, bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	encoded, ok := t.properties[deliveryTag]
	delete(t.properties, deliveryTag)
	return encoded, ok
}

func (t *headerTap) Read(into []byte) (int, error) {
	if t.passing == 0 && t.replacement.Len() == 0 {
		if err := t.nextFrame(); err != nil {
			return 0, err
		}
	}
	if t.replacement.Len() > 0 {
		return t.replacement.Read(into)
	}
	count, err := t.wire.Read(into[:min(len(into), t.passing)])
	t.passing -= count
	return count, err
}

func (t *headerTap) nextFrame() error {
	prefix, err := t.wire.Peek(framePrefixSize)
	if err != nil {
		return err
	}
	size := int(binary.BigEndian.Uint32(prefix[3:]))
	if prefix[0] != contentHeaderFrame {
		t.passing = framePrefixSize + size + 1
		return nil
	}
	if size < contentPrefixSize || size > maxContentHeader {
		return errors.New("a content header has an impossible size")
	}
	frame := make([]byte, framePrefixSize+size+1)
	if _, err := io.ReadFull(t.wire, frame); err != nil {
		return err
	}
	const propertiesStart = framePrefixSize + contentPrefixSize
	end := len(frame) - 1

	t.mutex.Lock()
	t.lastTag++
	t.properties[t.lastTag] = frame[propertiesStart:end]
	t.mutex.Unlock()

	noProperties := []byte{0, 0, frame[end]}
	binary.BigEndian.PutUint32(frame[3:], contentPrefixSize+2)
	t.replacement.Write(frame[:propertiesStart])
	t.replacement.Write(noProperties)
	return nil
}
