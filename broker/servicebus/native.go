package servicebus

import (
	"bytes"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/lazaret-dlq/lazaret/broker/servicebus/wire"
)

// Message.Native is stored for years, so version 1 must stay readable. It is, in order:
//
//   - the line "servicebus/1";
//   - an AMQP list with a [descriptor code, form, length] list for each section of the body;
//   - the message as the broker delivered it, in AMQP, without those sections.
//
// Message.Body is the sections' contents, joined.
const (
	nativeFamily  = "servicebus/"
	nativeVersion = nativeFamily + "1\n"
)

// The forms in which a section's content is in Message.Body.
const (
	// formEncoded is the value's AMQP encoding, for one that is neither bytes nor text.
	formEncoded = "amqp"
	formNull    = "null"
	formBinary  = "binary"
	formString  = "string"
	formSymbol  = "symbol"
)

var (
	formsByKind = map[wire.Kind]string{
		wire.KindNull: formNull, wire.KindBinary: formBinary, wire.KindString: formString, wire.KindSymbol: formSymbol,
	}
	errNative = errors.New("the stored message is damaged, or is from a newer version of Lazaret")
)

// bodyPart is the shape of one section of a body.
type bodyPart struct {
	code   byte
	form   string
	length int
}

// splitNative returns the two forms in which a message is kept.
func splitNative(message wire.Message) (native, body []byte) {
	var shape wire.List
	for _, section := range message.Body {
		form, content := formsByKind[section.Value.Kind()], section.Value.Data()
		if form == "" {
			form, content = formEncoded, section.Value
		}
		if body == nil && form != formNull {
			body = content[:len(content):len(content)] // the usual body is not copied
		} else {
			body = append(body, content...)
		}
		part := wire.List{wire.Number(wire.KindUint8, uint64(section.Code)), wire.Symbol(form), wire.Int64(int64(len(content)))}
		shape = append(shape, part.Encode())
	}
	message.Body = nil
	return slices.Concat([]byte(nativeVersion), shape.Encode(), message.Encode()), body
}

func isNative(native []byte) bool { return bytes.HasPrefix(native, []byte(nativeFamily)) }

// parseNative returns a message with no body, and the shape that its body had.
func parseNative(native []byte) (wire.Message, []bodyPart, error) {
	rest, known := bytes.CutPrefix(native, []byte(nativeVersion))
	encodedShape, rest, err := wire.Next(rest)
	items, isList := encodedShape.Items()
	message, unread := wire.ParseMessage(rest)
	if !known || err != nil || !isList || unread != nil {
		return wire.Message{}, nil, errNative
	}
	shape := make([]bodyPart, len(items))
	for i, item := range items {
		fields, _ := item.Items()
		shape[i] = bodyPart{code: byte(fields.At(0).Uint()), form: fields.At(1).Text(), length: int(fields.At(2).Int())}
	}
	return message, shape, nil
}

// restoreBody cuts a body into the sections that it came in, or reshapes one that does not fit.
func restoreBody(shape []bodyPart, body []byte) []wire.Section {
	var sections []wire.Section
	rest := body
	for _, part := range shape {
		if part.length < 0 || part.length > len(rest) {
			return reshapeBody(shape, body)
		}
		sections, rest = append(sections, part.section(rest[:part.length])), rest[part.length:]
	}
	if len(rest) > 0 {
		return reshapeBody(shape, body)
	}
	return sections
}

// reshapeBody sends a new body as the old one was sent, if that was one piece of text or bytes.
func reshapeBody(shape []bodyPart, body []byte) []wire.Section {
	if len(shape) == 1 && (shape[0].form == formBinary || shape[0].form == formString && utf8.Valid(body)) {
		return []wire.Section{shape[0].section(body)}
	}
	return wire.DataBody(body)
}

func (p bodyPart) section(content []byte) wire.Section {
	section := wire.Section{Code: p.code}
	switch p.form {
	case formNull:
		section.Value = wire.Null()
	case formBinary:
		section.Value = wire.Binary(content)
	case formString:
		section.Value = wire.Sized(wire.KindString, content)
	case formSymbol:
		section.Value = wire.Sized(wire.KindSymbol, content)
	default:
		section.Value = content
	}
	return section
}
