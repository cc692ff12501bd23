package servicebus

import (
	"context"
	"io"
	"math"
	"net"
	"time"

	"github.com/lazaret-dlq/lazaret/broker/servicebus/wire"
)

// The descriptor codes of the composites that are not performatives.
const (
	codeError          = 0x1d
	codeAccepted       = 0x24
	codeRejected       = 0x25
	codeReleased       = 0x26
	codeModified       = 0x27
	codeSource         = 0x28
	codeSASLMechanisms = 0x40
	codeSASLInit       = 0x41
	codeSASLOutcome    = 0x44
)

const (
	maxFrameSize = 64 << 10
	// sessionWindow is so wide that only link credit holds a peer back.
	sessionWindow     = 1 << 30
	heartbeatInterval = 5 * time.Second
)

// connection is one AMQP client. Channels and link handles mirror the client's own numbers.
type connection struct {
	server    *Server
	hangUp    context.CancelFunc
	dropped   bool
	closing   bool
	frameSize int
	sessions  map[uint16]*session
	// outbox lets the server answer without waiting on a socket. Link credit bounds it.
	outbox []byte
	wake   chan struct{}
}

type session struct {
	connection     *connection
	channel        uint16
	links          map[uint64]*link
	nextIncomingID uint32
	nextOutgoingID uint32
	nextDeliveryID uint32
	unsettled      map[uint32]*lock
}

func (s *Server) serveAMQP(ctx context.Context, hangUp context.CancelFunc, socket net.Conn, reader io.Reader) {
	c := &connection{server: s, hangUp: hangUp, frameSize: maxFrameSize, sessions: map[uint16]*session{}, wake: make(chan struct{}, 1)}
	s.mu.Lock()
	s.connections[c] = struct{}{}
	s.mu.Unlock()
	s.running.Go(func() { c.write(ctx, socket) })
	for open := true; open; {
		frame, err := wire.ReadFrame(reader)
		s.mu.Lock()
		if open = err == nil && !c.dropped; open {
			c.handle(frame)
		} else {
			c.drop()
		}
		s.mu.Unlock()
	}
}

func (c *connection) write(ctx context.Context, socket net.Conn) {
	defer c.hangUp()
	heartbeat := time.NewTicker(heartbeatInterval)
	defer heartbeat.Stop()
	var batch []byte
	for closing := false; !closing; {
		select {
		case <-ctx.Done():
			return
		case <-heartbeat.C:
			batch = wire.Frame{}.Append(batch[:0])
		case <-c.wake:
			c.server.mu.Lock()
			batch, c.outbox, closing = c.outbox, batch[:0], c.closing
			c.server.mu.Unlock()
		}
		if _, err := socket.Write(batch); err != nil {
			return
		}
	}
}

func (c *connection) send(frame wire.Frame) {
	if c.dropped {
		return
	}
	c.outbox = frame.Append(c.outbox)
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// drop ends the connection with no goodbye.
func (c *connection) drop() {
	c.dropped = true
	c.endSessions()
	delete(c.server.connections, c)
	c.hangUp()
}

func (c *connection) endSessions() {
	for _, session := range c.sessions {
		session.end()
	}
}

func (c *connection) handle(frame wire.Frame) {
	if frame.Protocol != nil {
		c.greet(frame)
		return
	}
	switch code, fields := frame.Performative.Composite(); code {
	case codeSASLInit:
		c.send(wire.Frame{SASL: true, Performative: wire.Composite(codeSASLOutcome, wire.Number(wire.KindUint8, 0))})
	case wire.Open:
		const peerFrameSize, smallestAllowed = 2, 512
		if size := fields.At(peerFrameSize).Uint(); size >= smallestAllowed {
			c.frameSize = int(min(size, maxFrameSize))
		}
		c.send(wire.Frame{Performative: wire.Composite(wire.Open,
			wire.String("servicebus-double"), nil, wire.Uint32(maxFrameSize), wire.Number(wire.KindUint16, math.MaxUint16))})
	case wire.Begin:
		c.begin(frame.Channel, fields)
	case wire.Close:
		c.endSessions()
		c.closing = true
		c.send(wire.Frame{Performative: wire.Composite(wire.Close)})
	default:
		if session := c.sessions[frame.Channel]; session != nil {
			session.handle(code, fields, frame.Payload)
		}
	}
}

func (c *connection) greet(header wire.Frame) {
	const protocolID, sasl = 4, 3
	c.send(header)
	if header.Protocol[protocolID] == sasl {
		mechanisms := wire.Array(wire.Symbol("ANONYMOUS"), wire.Symbol("PLAIN"), wire.Symbol("MSSBCBS"))
		c.send(wire.Frame{SASL: true, Performative: wire.Composite(codeSASLMechanisms, mechanisms)})
	}
}

func (c *connection) begin(channel uint16, fields wire.List) {
	const nextOutgoingID = 1
	s := &session{
		connection: c, channel: channel, links: map[uint64]*link{}, unsettled: map[uint32]*lock{},
		nextIncomingID: uint32(fields.At(nextOutgoingID).Uint()),
	}
	c.sessions[channel] = s
	s.send(wire.Begin, wire.Number(wire.KindUint16, uint64(channel)),
		wire.Uint32(0), wire.Uint32(sessionWindow), wire.Uint32(sessionWindow), wire.Uint32(math.MaxUint16))
}

func (s *session) send(code byte, fields ...wire.Value) {
	s.connection.send(wire.Frame{Channel: s.channel, Performative: wire.Composite(code, fields...)})
}

func (s *session) end() {
	for _, link := range s.links {
		link.release()
	}
	delete(s.connection.sessions, s.channel)
}

func (s *session) handle(code uint64, fields wire.List, payload []byte) {
	switch code {
	case wire.Attach:
		s.attach(fields)
	case wire.Flow:
		if link := s.link(fields.At(flowHandle)); link != nil {
			link.onFlow(fields)
		}
	case wire.Transfer:
		s.nextIncomingID++
		if link := s.link(fields.At(wire.TransferHandle)); link != nil {
			link.onTransfer(fields, payload)
		}
	case wire.Disposition:
		s.onDisposition(fields)
	case wire.Detach:
		if link := s.link(fields.At(0)); link != nil {
			link.detach(nil)
		}
	case wire.End:
		s.end()
		s.send(wire.End)
	}
}

// link finds a link that is still attached.
func (s *session) link(handle wire.Value) *link {
	if handle.IsNull() {
		return nil
	}
	return s.links[handle.Uint()]
}

// The positions of a disposition's fields.
const (
	dispositionIsReceiver = iota
	dispositionFirst
	dispositionLast
	dispositionSettled
	dispositionState
)

func (s *session) onDisposition(fields wire.List) {
	if !fields.At(dispositionIsReceiver).Bool() {
		return
	}
	first := uint32(fields.At(dispositionFirst).Uint())
	last := max(first, uint32(fields.At(dispositionLast).Uint()))
	result, properties := readOutcome(fields.At(dispositionState))
	for id := first; id <= last && id < s.nextDeliveryID; id++ {
		held := s.unsettled[id]
		if held == nil {
			continue
		}
		delete(s.unsettled, id)
		apply := func() *refusal { return held.holder.queue.settle(held.token, result, properties) }
		answer := func(refused *refusal) {
			if !fields.At(dispositionSettled).Bool() {
				s.settle(false, id, refused)
			}
		}
		if result == completed {
			held.holder.perform(OnComplete, apply, answer)
		} else {
			answer(apply())
		}
	}
}

// readOutcome returns a receiver's decision, and the application properties that it sets.
func readOutcome(state wire.Value) (outcome, wire.Map) {
	const errorInfo, undeliverableHere, annotations = 2, 1, 2
	switch code, fields := state.Composite(); {
	case code == codeAccepted:
		return completed, nil
	case code == codeReleased:
		return released, nil
	case code == codeRejected:
		_, cause := fields.At(0).Composite()
		properties, _ := cause.At(errorInfo).Map()
		return deadLettered, properties
	case code == codeModified && !fields.At(undeliverableHere).Bool():
		properties, _ := fields.At(annotations).Map()
		return abandoned, properties
	default:
		return unsupported, nil
	}
}

// settle gives the server's last word on a delivery.
func (s *session) settle(asReceiver bool, deliveryID uint32, refused *refusal) {
	state := wire.Composite(codeAccepted)
	if refused != nil {
		state = wire.Composite(codeRejected, refused.encode())
	}
	s.send(wire.Disposition, wire.Bool(asReceiver), wire.Uint32(deliveryID), nil, wire.Bool(true), state)
}
