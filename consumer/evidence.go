package consumer

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/mask"
)

const (
	maxDescription = 1024
	maxStack       = 4096
)

// History is what a message carries from one attempt to the next.
type History struct {
	// Attempts counts those that have failed.
	Attempts      int       `json:"attempts,omitzero"`
	FirstFailedAt time.Time `json:"first_failed_at,omitzero"`
}

// ReadHistory undoes History.Headers. What is malformed counts as missing.
func ReadHistory(headers Headers) (history History) {
	if attempts, err := strconv.ParseUint(headers.Get(lazaret.HeaderFailureAttempts), 10, 30); err == nil {
		history.Attempts = int(attempts)
	}
	if first := headers.Get(lazaret.HeaderFailureFirstAt); first != "" {
		history.FirstFailedAt, _ = time.Parse(time.RFC3339, first)
	}
	return history
}

// Headers returns what to set on the copy that is tried next.
func (h History) Headers() Headers {
	return Headers{
		{Name: lazaret.HeaderFailureAttempts, Value: strconv.Itoa(h.Attempts)},
		{Name: lazaret.HeaderFailureFirstAt, Value: h.FirstFailedAt.UTC().Format(time.RFC3339Nano)},
	}
}

// Evidence is why a message is dead-lettered. Its trace context stays in its own headers.
type Evidence struct {
	History
	LastFailedAt time.Time
	Reason       string
	Description  string
	// Stack is set after a panic.
	Stack             string
	Consumer, Version string
}

// Headers returns what to set on the dead letter of a message that failed in origin. None is empty.
func (e Evidence) Headers(origin string) Headers {
	return slices.DeleteFunc(append(e.History.Headers(),
		Header{Name: lazaret.HeaderFailureLastAt, Value: e.LastFailedAt.UTC().Format(time.RFC3339Nano)},
		Header{Name: lazaret.HeaderFailureReason, Value: e.Reason},
		Header{Name: lazaret.HeaderFailureDescription, Value: e.Description},
		Header{Name: lazaret.HeaderFailureStack, Value: e.Stack},
		Header{Name: lazaret.HeaderFailureOrigin, Value: origin},
		Header{Name: lazaret.HeaderConsumer, Value: e.Consumer},
		Header{Name: lazaret.HeaderConsumerVersion, Value: e.Version},
	), func(header Header) bool { return header.Value == "" })
}

// presentable masks before it cuts, since half a secret may no longer look like one.
func presentable(text string, limit int) string {
	text = mask.Text(text)
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
