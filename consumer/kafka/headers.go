package kafka

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lazaret-dlq/lazaret/consumer"
)

// The most that an arena allocates at once, and so what a handler pins by keeping one string.
const (
	maxArenaText    = 2048
	maxArenaHeaders = 64
)

// headerArena gives the records of a stream their keys and headers out of shared allocations,
// which grow as the stream goes on. Nothing is used twice, so a handler may keep what it is given.
type headerArena struct {
	text    strings.Builder
	headers consumer.Headers
}

func (a *headerArena) read(record *kgo.Record) (key string, _ consumer.Headers) {
	if need := len(record.Headers); cap(a.headers)-len(a.headers) < need {
		a.headers = make(consumer.Headers, 0, max(need, min(2*cap(a.headers), maxArenaHeaders)))
	}
	first := len(a.headers)
	for _, header := range record.Headers {
		if header.Key != "" {
			a.headers = append(a.headers, consumer.Header{Name: header.Key, Value: a.copy(header.Value)})
		}
	}
	return a.copy(record.Key), a.headers[first:len(a.headers):len(a.headers)]
}

func (a *headerArena) copy(text []byte) string {
	if room := a.text.Cap(); room-a.text.Len() < len(text) {
		a.text.Reset()
		a.text.Grow(max(len(text), min(2*room+64, maxArenaText)))
	}
	from := a.text.Len()
	a.text.Write(text)
	return a.text.String()[from:]
}
