package store

import (
	"encoding/base32"
	"encoding/json"
	"fmt"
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
	text, _ := json.Marshal(append([]string{}, items...)) // Strings always marshal.
	return string(text)
}

var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// newID returns a short id that sorts by time. The leading ten bytes of a version 7 UUID never
// repeat within a process.
func newID(prefix string) string {
	id := uuid.Must(uuid.NewV7())
	return prefix + idEncoding.EncodeToString(id[:10])
}
