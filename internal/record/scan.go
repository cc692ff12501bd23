package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lazaret-dlq/lazaret"
)

// Scan calls visit with each failure record of the input, which holds one, an array of them, or
// JSON Lines. A bad record is refused with its line.
func Scan(input io.Reader, visit func(lazaret.DeadLetter) error) error {
	s := &scanner{}
	return s.scan(input, func(raw []byte) error {
		letter, err := Parse(raw)
		if err != nil {
			return badRecord(s.count, s.lineAt(s.done-int64(len(raw))), err)
		}
		return visit(letter)
	})
}

func badRecord(number, line int, cause error) error {
	return lazaret.Refuse(lazaret.ErrInvalid, "record %d, on line %d: %v", number, line, cause)
}

func tooLarge(number int) error {
	return lazaret.Refuse(lazaret.ErrTooLarge, "record %d is over the limit of %d MiB", number, MaxRecordBytes>>20)
}

// Split is Scan without the parsing: visit gets each record's JSON, to keep.
func Split(input io.Reader, visit func(raw []byte) error) error {
	return new(scanner).scan(input, visit)
}

func (s *scanner) scan(input io.Reader, visit func([]byte) error) error {
	s.input, s.visit = transform.NewReader(input, unicode.BOMOverride(transform.Nop)), visit
	s.decoder = json.NewDecoder(s)
	for s.decoder.More() {
		var first [1]byte
		_, _ = s.decoder.Buffered().Read(first[:]) // More has found a byte.
		scan := s.record
		if first[0] == '[' {
			scan = s.array
		}
		if err := scan(); err != nil {
			return err
		}
	}
	if _, err := s.decoder.Token(); !errors.Is(err, io.EOF) {
		return s.broken(err)
	}
	return nil
}

type scanner struct {
	input   io.Reader
	decoder *json.Decoder
	visit   func([]byte) error
	count   int
	// read is how many bytes the decoder has been given, and done where the last record ended.
	read, done int64
	// lines counts the line ends before done; newlines holds the offsets of those after it.
	lines    int
	newlines []int64
}

var errTooLarge = errors.New("too large")

// Read gives the decoder a little at a time, so that a record over the limit is not read to its end.
func (s *scanner) Read(into []byte) (int, error) {
	const step = 64 << 10
	if s.read-s.done > MaxRecordBytes+step {
		return 0, errTooLarge
	}
	n, err := s.input.Read(into[:min(len(into), step)])
	for at := 0; ; at++ {
		next := bytes.IndexByte(into[at:n], '\n')
		if next < 0 {
			break
		}
		at += next
		s.newlines = append(s.newlines, s.read+int64(at))
	}
	s.read += int64(n)
	return n, err
}

func (s *scanner) lineAt(offset int64) int {
	before, _ := slices.BinarySearch(s.newlines, offset)
	return s.lines + before + 1
}

func (s *scanner) array() error {
	_, _ = s.decoder.Token() // It is the bracket that Scan saw.
	for s.decoder.More() {
		if err := s.record(); err != nil {
			return err
		}
	}
	if _, err := s.decoder.Token(); err != nil {
		return s.broken(err)
	}
	return nil
}

func (s *scanner) record() error {
	var raw json.RawMessage
	if err := s.decoder.Decode(&raw); err != nil {
		return s.broken(err)
	}
	if len(raw) > MaxRecordBytes {
		return s.broken(errTooLarge)
	}
	s.count++
	s.done = s.decoder.InputOffset()
	err := s.visit(raw)
	passed := s.lineAt(s.done) - 1 - s.lines
	s.lines, s.newlines = s.lines+passed, s.newlines[passed:]
	return err
}

func (s *scanner) broken(err error) error {
	at := s.decoder.InputOffset()
	_, syntax := errors.AsType[*json.SyntaxError](err)
	switch {
	case errors.Is(err, errTooLarge):
		return tooLarge(s.count + 1)
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return lazaret.Refuse(lazaret.ErrInvalid, "line %d: invalid JSON: the input ends in the middle of a value", s.lineAt(s.read-1))
	case !syntax:
		return fmt.Errorf("read records: %w", err)
	}
	// The decoder's own offset is unreliable within an array, so find the place in what it holds.
	rest, _ := io.ReadAll(s.decoder.Buffered())
	if within, ok := errors.AsType[*json.SyntaxError](json.NewDecoder(bytes.NewReader(rest)).Decode(new(json.RawMessage))); ok {
		at += within.Offset - 1
	}
	return lazaret.Refuse(lazaret.ErrInvalid, "line %d: invalid JSON: %v", s.lineAt(at), err)
}
