package servicebus

import (
	"bufio"
	"net"
	"slices"
	"sync/atomic"

	"github.com/lazaret-dlq/lazaret/broker/servicebus/wire"
)

// sealingConn hands each message that the broker sends to the SDK sealed: as the one data section
// of another message. The SDK would close the link on a decimal or a char, panic on a
// DeadLetterReason that is no string, and turn symbols into strings.
type sealingConn struct {
	net.Conn

	source   *bufio.Reader
	attaches *atomic.Int64
	links    map[linkID]*incomingLink
	buffer   []byte
	unread   []byte
}

type linkID struct {
	channel uint16
	handle  uint64
}

type incomingLink struct {
	// locksMessages tells a receiver from a link that carries replies to requests.
	locksMessages bool
	// parts are the payloads of a transfer whose last frame is still to come.
	parts [][]byte
}

func newSealingConn(socket net.Conn, attaches *atomic.Int64) *sealingConn {
	return &sealingConn{Conn: socket, source: bufio.NewReaderSize(socket, 32<<10), attaches: attaches, links: map[linkID]*incomingLink{}}
}

func (c *sealingConn) Read(into []byte) (int, error) {
	if len(c.unread) == 0 {
		frame, err := wire.ReadFrame(c.source)
		if err != nil {
			return 0, err
		}
		c.buffer = c.rewrite(frame).Append(c.buffer[:0])
		c.unread = c.buffer
	}
	n := copy(into, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *sealingConn) rewrite(frame wire.Frame) wire.Frame {
	const settleSecond = 1
	switch code, fields := frame.Performative.Composite(); code {
	case wire.Attach:
		c.attaches.Add(1)
		c.links[linkID{frame.Channel, fields.At(wire.AttachHandle).Uint()}] = &incomingLink{
			locksMessages: fields.At(wire.AttachReceiverSettleMode).Uint() == settleSecond,
		}
	case wire.Transfer:
		if link := c.links[linkID{frame.Channel, fields.At(wire.TransferHandle).Uint()}]; link != nil {
			frame.Payload = link.payload(fields, frame.Payload)
		}
	}
	return frame
}

// payload moves a whole transfer into its last frame. The others go on empty, since flow control
// counts frames.
func (l *incomingLink) payload(transfer wire.List, part []byte) []byte {
	parts := append(l.parts, part)
	l.parts = nil
	switch {
	case transfer.At(wire.TransferAborted).Bool():
		return nil
	case transfer.At(wire.TransferMore).Bool():
		l.parts = parts
		return nil
	case l.locksMessages:
		return seal(parts...)
	default:
		return sealPeeked(slices.Concat(parts...))
	}
}

func seal(parts ...[]byte) []byte {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	return slices.Concat(append([][]byte{wire.AppendDataPrefix(nil, size)}, parts...)...)
}

// sealPeeked seals the messages in the reply to a peek, and leaves any other reply as it is.
func sealPeeked(encoded []byte) []byte {
	reply, _ := wire.ParseMessage(encoded)
	result := reply.BodyMap()
	page, isPeek := result.Get("messages").Items()
	if !isPeek {
		return encoded
	}
	for i, item := range page {
		entry, _ := item.Map()
		page[i] = entry.With(wire.String("message"), wire.Binary(seal(entry.Get("message").Data()))).Encode()
	}
	reply.Body = wire.ValueBody(result.With(wire.String("messages"), page.Encode()).Encode())
	return reply.Encode()
}
