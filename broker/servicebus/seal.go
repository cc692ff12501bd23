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
	unread   net.Buffers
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
		payload := c.payload(frame)
		c.unread = append(net.Buffers{frame.AppendHead(nil, sizeOf(payload))}, payload...)
	}
	n, _ := c.unread.Read(into) // its only error is the end of this frame
	return n, nil
}

// payload returns, in pieces, the payload that the SDK is to find in a frame.
func (c *sealingConn) payload(frame wire.Frame) [][]byte {
	const settleSecond = 1
	switch code, fields := frame.Performative.Composite(); code {
	case wire.Attach:
		c.attaches.Add(1)
		c.links[linkID{frame.Channel, fields.At(wire.AttachHandle).Uint()}] = &incomingLink{
			locksMessages: fields.At(wire.AttachReceiverSettleMode).Uint() == settleSecond,
		}
	case wire.Transfer:
		if link := c.links[linkID{frame.Channel, fields.At(wire.TransferHandle).Uint()}]; link != nil {
			return link.gather(fields, frame.Payload)
		}
	}
	return [][]byte{frame.Payload}
}

// gather moves a whole transfer into its last frame. The others go on empty, since flow control
// counts frames.
func (l *incomingLink) gather(transfer wire.List, part []byte) [][]byte {
	l.parts = append(l.parts, part)
	aborted := transfer.At(wire.TransferAborted).Bool()
	if transfer.At(wire.TransferMore).Bool() && !aborted {
		return nil
	}
	parts := l.parts
	l.parts = nil
	switch {
	case aborted:
		return nil
	case l.locksMessages:
		return seal(parts...)
	default:
		return [][]byte{sealPeeked(slices.Concat(parts...))}
	}
}

func seal(parts ...[]byte) [][]byte {
	return append([][]byte{wire.AppendDataPrefix(nil, sizeOf(parts))}, parts...)
}

func sizeOf(parts [][]byte) (size int) {
	for _, part := range parts {
		size += len(part)
	}
	return size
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
		sealed := slices.Concat(seal(entry.Get("message").Data())...)
		page[i] = entry.With(wire.String("message"), wire.Binary(sealed)).Encode()
	}
	reply.Body = wire.ValueBody(result.With(wire.String("messages"), page.Encode()).Encode())
	return reply.Encode()
}
