package binary

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Cable relays TCP to a server of the test's, and can be pulled out.
type Cable struct {
	// Address is where clients connect.
	Address string

	mu      sync.Mutex
	plugged context.Context
	pull    context.CancelFunc
}

// NewCable relays to the target until the test ends.
func NewCable(tb testing.TB, target string) *Cable {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	c := &Cable{Address: listener.Addr().String()}
	c.Plug()
	tb.Cleanup(func() {
		_ = listener.Close()
		c.Pull()
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go c.relay(near, target)
		}
	}()
	return c
}

// Pull cuts every connection, and those that follow until Plug.
func (c *Cable) Pull() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pull()
}

// Plug lets connections through again.
func (c *Cable) Plug() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.plugged, c.pull = context.WithCancel(context.Background())
}

func (c *Cable) relay(near net.Conn, target string) {
	defer near.Close()
	c.mu.Lock()
	ctx, hangUp := context.WithCancel(c.plugged)
	c.mu.Unlock()
	defer hangUp()
	far, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	defer far.Close()
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		hangUp()
	}
	go pass(near, far)
	go pass(far, near)
	<-ctx.Done()
}
