package record

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/memory"
)

// Document is JSON whose large bodies are encoded as they are read, and so are never copied whole.
type Document struct {
	// JSON has a mark in the place of each such body.
	JSON []byte
	gaps []gap
}

type gap struct {
	mark string
	fill func() io.Reader
}

// Readable is ReadableMessage for the document's JSON. Call it in the order in which the messages stand there.
func (d *Document) Readable(m lazaret.Message) Message {
	if len(m.Body) <= memory.Large {
		return ReadableMessage(m)
	}
	readable := describe(m)
	switch {
	case !utf8.Valid(m.Body):
		readable.Payload = null
	case json.Valid(m.Body):
		readable.Payload = quote(d.leaveGap(func() io.Reader { return bytes.NewReader(m.Body) }))
	default:
		readable.Payload = quote(d.leaveGap(func() io.Reader { return inQuotes(m.Body, escapeSome) }))
	}
	readable.PayloadBase64 = new(d.leaveGap(func() io.Reader { return inQuotes(m.Body, encodeSome) }))
	return readable
}

// Binary returns what to marshal in the place of a body that is to be in base64.
func (d *Document) Binary(body []byte) []byte {
	if len(body) <= memory.Large {
		return body
	}
	stand := []byte(rand.Text())
	d.gaps = append(d.gaps, gap{base64.StdEncoding.EncodeToString(stand), func() io.Reader { return inQuotes(body, encodeSome) }})
	return stand
}

func (d *Document) leaveGap(fill func() io.Reader) (mark string) {
	mark = rand.Text()
	d.gaps = append(d.gaps, gap{mark, fill})
	return mark
}

// Open reads the whole document from its start.
func (d *Document) Open() io.Reader {
	if len(d.gaps) == 0 {
		return bytes.NewReader(d.JSON)
	}
	var parts []io.Reader
	rest := d.JSON
	for _, g := range d.gaps {
		before, after, _ := bytes.Cut(rest, quote(g.mark))
		parts, rest = append(parts, bytes.NewReader(before), g.fill()), after
	}
	return io.MultiReader(append(parts, bytes.NewReader(rest))...)
}

// piece is a multiple of three, so that only the last one's base64 is padded.
const piece = 48 << 10

// A converter writes the start of a body to the buffer, and returns the rest.
type converter func(to *bytes.Buffer, body []byte) (rest []byte)

func encodeSome(to *bytes.Buffer, body []byte) []byte {
	end := min(len(body), piece)
	to.Write(base64.StdEncoding.AppendEncode(to.AvailableBuffer(), body[:end]))
	return body[end:]
}

func escapeSome(to *bytes.Buffer, text []byte) []byte {
	end := min(len(text), piece)
	for end < len(text) && !utf8.RuneStart(text[end]) {
		end++
	}
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(plainText(text[:end])) // Text always marshals.
	to.Truncate(to.Len() - len("\"\n"))
	to.Next(len(`"`))
	return text[end:]
}

type converting struct {
	rest    []byte
	convert converter
	ready   bytes.Buffer
}

func inQuotes(body []byte, convert converter) io.Reader {
	return io.MultiReader(strings.NewReader(`"`), &converting{rest: body, convert: convert}, strings.NewReader(`"`))
}

func (c *converting) Read(into []byte) (int, error) {
	if c.ready.Len() == 0 && len(c.rest) > 0 {
		c.ready.Reset()
		c.rest = c.convert(&c.ready, c.rest)
	}
	return c.ready.Read(into)
}
