package ops

import (
	"context"
	"io"
	"sync"

	"golang.org/x/time/rate"

	"github.com/lazaret-dlq/lazaret"
)

// Limits keeps one sender from using up the server.
type Limits struct {
	perSecond int
	// limiters holds a *rate.Limiter for each person.
	limiters sync.Map
	// turn is held by the one large request that is being read.
	turn chan struct{}
}

// NewLimits allows each person that many requests a second.
func NewLimits(perSecond int) *Limits {
	return &Limits{perSecond: perSecond, turn: make(chan struct{}, 1)}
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

// largeRequest is how much of a request is read before it must wait its turn.
const largeRequest = 8 << 20

// inTurn reads large requests one at a time, so that their memory does not add up.
type inTurn struct {
	io.Reader
	ctx    context.Context //nolint:containedctx // Read takes none.
	limits *Limits
	read   int
	holds  bool
}

func (r *inTurn) Read(into []byte) (int, error) {
	if r.read > largeRequest && !r.holds {
		select {
		case r.limits.turn <- struct{}{}:
			r.holds = true
		case <-r.ctx.Done():
			return 0, r.ctx.Err()
		}
	}
	n, err := r.Reader.Read(into)
	r.read += n
	return n, err
}

func (r *inTurn) done() {
	if r.holds {
		<-r.limits.turn
	}
}
