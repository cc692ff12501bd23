package record

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"

	"github.com/lazaret-dlq/lazaret"
)

// largeRecord is the size from which a record's body is worth keeping from the JSON decoders,
// which would copy it several times.
const largeRecord = 1 << 20

// view is a value's JSON where it lies in the input.
type view []byte

func (v *view) UnmarshalJSON(within []byte) error {
	*v = within
	return nil
}

// cutFrom returns the input with an empty string in the place of the view.
func (v view) cutFrom(raw []byte) []byte {
	at := cap(raw) - cap(v)
	if at < 0 || at+len(v) > len(raw) || &raw[at] != &v[0] {
		return nil // The decoder has made a copy after all.
	}
	return slices.Concat(raw[:at], []byte(`""`), raw[at+len(v):])
}

// parseLarge parses the record without its body, and then the body where it lies. It leaves all
// that is unusual, and every refusal, to parse.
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
	if err != nil || letter.Record != "" {
		return letter, false
	}
	if len(encoded) <= len(payload) {
		letter.Message.Body, err = Message{Payload: json.RawMessage(payload)}.body()
	} else if text, quoted := bytes.CutPrefix(encoded, []byte(`"`)); quoted {
		letter.Message.Body, err = base64.StdEncoding.AppendDecode(nil, text[:len(text)-1])
	} else {
		return letter, false
	}
	return letter, err == nil
}
