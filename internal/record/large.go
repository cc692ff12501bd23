package record

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/memory"
)

// largeRecord is the size from which a record's body is worth keeping from the JSON decoders,
// which would copy it several times.
const largeRecord = memory.Large

// view is a value's JSON where it lies in the input.
type view []byte

func (v *view) UnmarshalJSON(within []byte) error {
	*v = within
	return nil
}

type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

// offsetIn is negative if the decoder has made a copy after all.
func (v view) offsetIn(raw []byte) int {
	at := cap(raw) - cap(v)
	if at < 0 || at+len(v) > len(raw) || &raw[at] != &v[0] {
		return -1
	}
	return at
}

// cutFrom returns the input with an empty string in the place of the view.
func (v view) cutFrom(raw []byte) []byte {
	at := v.offsetIn(raw)
	if at < 0 {
		return nil
	}
	return slices.Concat(raw[:at], []byte(`""`), raw[at+len(v):])
}

// plainText is a JSON string's content. One with no escapes stays where it lies in the input.
type plainText []byte

func (t *plainText) UnmarshalText(within []byte) error {
	*t = within
	return nil
}

func (t plainText) MarshalText() ([]byte, error) { return t, nil }

// ScanWhole is Scan for an input that is in memory already. The bodies may share that memory.
func ScanWhole(input []byte, visit func(lazaret.DeadLetter) error) error {
	records := viewRecords(bytes.TrimPrefix(input, []byte("\uFEFF")))
	if records == nil {
		return Scan(bytes.NewReader(input), visit)
	}
	for i, raw := range records {
		if len(raw) > MaxRecordBytes {
			return tooLarge(i + 1)
		}
		letter, err := Parse(raw)
		if err != nil {
			return badRecord(i+1, 1+bytes.Count(input[:max(0, raw.offsetIn(input))], []byte("\n")), err)
		}
		if err := visit(letter); err != nil {
			return err
		}
	}
	return nil
}

// viewRecords finds one record, an array of them, or one on each line. It leaves all else to Scan.
func viewRecords(input []byte) (records []view) {
	const space = " \t\r\n"
	if input = bytes.Trim(input, space); len(input) == 0 {
		return nil
	}
	if input[0] == '[' {
		// Counting first takes no memory, however many tiny values there are.
		var count []skipped
		if json.Unmarshal(input, &count) != nil || len(count) > MaxRecords || json.Unmarshal(input, &records) != nil {
			return nil
		}
		return records
	}
	if json.Valid(input) {
		return []view{input}
	}
	for rest := input; len(rest) > 0; rest = bytes.TrimLeft(rest, space) {
		end := bytes.IndexByte(rest, '\n')
		if end < 0 {
			end = len(rest)
		}
		if rest[0] != '{' || len(records) == MaxRecords || !json.Valid(rest[:end]) {
			return nil
		}
		records, rest = append(records, rest[:end]), rest[end:]
	}
	return records
}

// parseLarge parses the record without its body, and then the body where it lies. A record that is
// kept whole is so without its body. It leaves all that is unusual, and every refusal, to parse.
func parseLarge(raw []byte) (letter lazaret.DeadLetter, ok bool) {
	var found struct {
		Message struct {
			Payload view `json:"payload"`
			Base64  view `json:"payload_base64"`
		} `json:"failed_message"`
	}
	if json.Unmarshal(raw, &found) != nil {
		return letter, false
	}
	payload, encoded := found.Message.Payload, found.Message.Base64
	body := payload
	if len(encoded) > len(payload) {
		body = encoded
	}
	if len(body) < largeRecord/2 {
		return letter, false
	}
	rest := body.cutFrom(raw)
	letter, err := parse(rest)
	if err != nil {
		return letter, false
	}
	if len(encoded) <= len(payload) {
		letter.Message.Body, err = Message{Payload: json.RawMessage(payload)}.body()
		return letter, err == nil
	}
	var text plainText
	if json.Unmarshal(encoded, &text) != nil {
		return letter, false
	}
	letter.Message.Body, err = base64.StdEncoding.AppendDecode(nil, text)
	return letter, err == nil
}
