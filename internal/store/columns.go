package store

import (
	"encoding/base32"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
)

// Now returns the time as the store keeps it, so that a time read back equals the one written.
func Now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

func micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

// timeIn scans a time column.
type timeIn struct{ to *time.Time }

func (c timeIn) Scan(value any) error {
	at, ok := value.(int64)
	if !ok {
		return fmt.Errorf("a time column holds %T", value)
	}
	*c.to = time.Time{}
	if at != 0 {
		*c.to = time.UnixMicro(at).UTC()
	}
	return nil
}

// listIn scans a column that holds a JSON list of strings.
type listIn struct{ to *[]string }

func (c listIn) Scan(value any) error {
	text, ok := value.(string)
	if !ok {
		return fmt.Errorf("a list column holds %T", value)
	}
	return json.Unmarshal([]byte(text), c.to)
}

func list(items []string) string {
	valid := make([]string, len(items))
	for i, item := range items {
		valid[i] = validText(item)
	}
	text, _ := json.Marshal(valid) // Strings always marshal.
	return string(text)
}

// validText replaces what a text column cannot hold.
func validText(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// stillOpen tests a row that is found by its id. Written plainly, it could lead PostgreSQL to read a
// whole index of open cases instead, if there were few when it last counted.
const stillOpen = `closed_at + 0 = 0`

var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// newID returns a short id that sorts by time. The time and counter of a version 7 UUID never repeat
// within a process, and twenty random bits keep nodes apart.
func newID(prefix string) string {
	id := uuid.Must(uuid.NewV7())
	binary.BigEndian.PutUint32(id[6:], uint32(binary.BigEndian.Uint16(id[6:]))<<20|binary.BigEndian.Uint32(id[12:])>>12)
	return prefix + idEncoding.EncodeToString(id[:10])
}
