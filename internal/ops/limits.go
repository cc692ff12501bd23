package ops

import (
	"bytes"
	"context"
	"io"
	"sync"

	"golang.org/x/time/rate"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/memory"
	"github.com/lazaret-dlq/lazaret/internal/record"
)

// Limits keeps one sender from using up the server.
type Limits struct {
	perSecond int
	// limiters holds a *rate.Limiter for each person.
	limiters sync.Map
	requests *memory.Budget
}

// NewLimits allows each person that many requests a second.
func NewLimits(perSecond int) *Limits {
	return &Limits{perSecond: perSecond, requests: memory.NewBudget(requestsAtOnce)}
}

// Admit counts a request, and refuses one too many.
func (l *Limits) Admit(token lazaret.Token) error {
	limiter, known := l.limiters.Load(token.Person)
	if !known {
		limiter, _ = l.limiters.LoadOrStore(token.Person, rate.NewLimiter(rate.Limit(l.perSecond), l.perSecond))
	}
	if limiter.(*rate.Limiter).Allow() {
		return nil
	}
	return lazaret.Refuse(lazaret.ErrTooFast, "%s is over the limit of %d requests a second; try again, with more records in each request", token.Person, l.perSecond)
}

const (
	// largeRequest is the size from which a request is read into one buffer, and waits for room.
	largeRequest = 8 << 20
	// requestsAtOnce is how many bytes of such requests are in memory together.
	requestsAtOnce = 128 << 20
)

// scan reads the records of a request of that size, which is negative if it is not known. A large
// one keeps its room for as long as the buffer is kept alive.
func (l *Limits) scan(ctx context.Context, input io.Reader, size int64, visit func(lazaret.DeadLetter) error) (buffer []byte, _ error) {
	if size < 0 {
		start, err := io.ReadAll(io.LimitReader(input, largeRequest+1))
		if err != nil {
			return nil, err
		}
		if input, size = io.MultiReader(bytes.NewReader(start), input), int64(len(start)); size > largeRequest {
			size = record.MaxRequestBytes
		}
	}
	if size <= largeRequest {
		return nil, record.Scan(input, visit)
	}
	buffer, err := l.requests.Allocate(ctx, int(size)+bytes.MinRead)
	if err != nil {
		return nil, err
	}
	whole := bytes.NewBuffer(buffer[:0])
	if _, err := whole.ReadFrom(input); err != nil {
		return nil, err
	}
	return buffer, record.ScanWhole(whole.Bytes(), visit)
}
