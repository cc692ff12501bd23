package wire

import (
	"encoding/binary"
	"io"
)

// The descriptor codes of the performatives.
const (
	Open        = 0x10
	Begin       = 0x11
	Attach      = 0x12
	Flow        = 0x13
	Transfer    = 0x14
	Disposition = 0x15
	Detach      = 0x16
	End         = 0x17
	Close       = 0x18
)

// The positions of an attach's fields.
const (
	AttachName = iota
	AttachHandle
	AttachIsReceiver
	AttachSenderSettleMode
	AttachReceiverSettleMode
	AttachSource
	AttachTarget
)

// The positions of a transfer's fields.
const (
	TransferHandle  = 0
	TransferID      = 1
	TransferFormat  = 3
	TransferSettled = 4
	TransferMore    = 5
	TransferAborted = 9
)

const (
	frameHeaderSize = 8
	// maxFrameSize is far above what any peer negotiates. It keeps another protocol's first bytes
	// from being read as a size.
	maxFrameSize = 16 << 20
)

// Frame is one frame, or the protocol header that opens a layer.
type Frame struct {
	// Protocol holds the eight bytes of a protocol header. The other fields are then zero.
	Protocol []byte
	SASL     bool
	Channel  uint16
	// Performative is nil in a heartbeat.
	Performative Value
	Payload      []byte
}

// ReadFrame reads the next frame or protocol header.
func ReadFrame(from io.Reader) (Frame, error) {
	header := make([]byte, frameHeaderSize)
	if _, err := io.ReadFull(from, header); err != nil {
		return Frame{}, err
	}
	if string(header[:4]) == "AMQP" {
		return Frame{Protocol: header}, nil
	}
	size, bodyOffset := int(binary.BigEndian.Uint32(header)), 4*int(header[4])
	if size > maxFrameSize || bodyOffset < frameHeaderSize || bodyOffset > size {
		return Frame{}, ErrMalformed
	}
	rest := make([]byte, size-frameHeaderSize)
	if _, err := io.ReadFull(from, rest); err != nil {
		return Frame{}, err
	}
	frame := Frame{SASL: header[5] == 1, Channel: binary.BigEndian.Uint16(header[6:])}
	var err error
	if body := rest[bodyOffset-frameHeaderSize:]; len(body) > 0 {
		frame.Performative, frame.Payload, err = Next(body)
	}
	return frame, err
}

// Append appends the encoded frame.
func (f Frame) Append(to []byte) []byte {
	return append(f.AppendHead(to, len(f.Payload)), f.Payload...)
}

// AppendHead appends all of the frame that precedes a payload of that size.
func (f Frame) AppendHead(to []byte, payloadSize int) []byte {
	if f.Protocol != nil {
		return append(to, f.Protocol...)
	}
	var frameType byte
	if f.SASL {
		frameType = 1
	}
	to = binary.BigEndian.AppendUint32(to, uint32(frameHeaderSize+len(f.Performative)+payloadSize))
	to = binary.BigEndian.AppendUint16(append(to, frameHeaderSize/4, frameType), f.Channel)
	return append(to, f.Performative...)
}
