// Package servicebus is an in-memory double of an Azure Service Bus namespace. It speaks AMQP 1.0
// and the read side of the management API on one port, so Microsoft's own clients reach it with
// a connection string and no other change.
//
// It keeps messages as bytes and accepts any credentials. It shows what this project believes
// Azure does, which is no proof that Azure does it.
package servicebus

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync"
	"time"
)

// Options configures a Server. The zero value is a Standard namespace on a free loopback port.
type Options struct {
	// Address is where to listen. The default is "127.0.0.1:0".
	Address string
	// MaxMessageSize is in bytes, properties included. The default is 256 KiB.
	MaxMessageSize int
	// TLS turns encryption on, which clients that sign in with Entra ID insist on.
	TLS *tls.Config
	// NoManagement hangs up on management requests, as the AMQP port of Microsoft's emulator does.
	NoManagement bool
}

// Server is a running namespace. Its methods may be called at the same time.
type Server struct {
	options  Options
	listener net.Listener
	stop     context.CancelFunc
	running  sync.WaitGroup

	// mu guards all that follows, and every entity, connection and link.
	mu          sync.Mutex
	entities    map[string]*entity // by path in lower case, as Azure ignores case
	connections map[*connection]struct{}
	clockOffset time.Duration
	denied      Rights
	faults      map[Operation][]Fault
	renewals    int
}

// sweepInterval is how late a lock may expire.
const sweepInterval = 20 * time.Millisecond

// Start listens and serves until Close.
func Start(options Options) (*Server, error) {
	options.MaxMessageSize = cmp.Or(options.MaxMessageSize, 256<<10)
	ctx, stop := context.WithCancel(context.Background())
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cmp.Or(options.Address, "127.0.0.1:0"))
	if err != nil {
		stop()
		return nil, fmt.Errorf("start the Service Bus double: %w", err)
	}
	if options.TLS != nil {
		listener = tls.NewListener(listener, options.TLS)
	}
	s := &Server{
		options:     options,
		listener:    listener,
		stop:        stop,
		entities:    map[string]*entity{},
		connections: map[*connection]struct{}{},
		faults:      map[Operation][]Fault{},
	}
	s.running.Go(func() { s.accept(ctx) })
	s.running.Go(func() { s.sweep(ctx) })
	return s, nil
}

// Address returns the host and port, which stand for the namespace's name.
func (s *Server) Address() string { return s.listener.Addr().String() }

// ConnectionString returns what a client needs to connect.
func (s *Server) ConnectionString() string {
	text := "Endpoint=sb://" + s.Address() + ";SharedAccessKeyName=double;SharedAccessKey=any-key-will-do"
	if s.options.TLS == nil {
		text += ";UseDevelopmentEmulator=true"
	}
	return text
}

// Close drops every connection and waits for the server to stop. It may be called again.
func (s *Server) Close() {
	s.stop()
	_ = s.listener.Close() // fails only when it is closed already
	s.running.Wait()
}

// Advance moves the server's clock, by which locks, duplicate windows and messages expire, and scheduled messages arrive.
func (s *Server) Advance(by time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clockOffset += by
	s.expireLocks()
	s.activateScheduled()
}

// Renewals returns how many message locks have been renewed.
func (s *Server) Renewals() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.renewals
}

func (s *Server) now() time.Time { return time.Now().Add(s.clockOffset) }

func (s *Server) accept(ctx context.Context) {
	for {
		socket, err := s.listener.Accept()
		if err != nil {
			return
		}
		s.running.Go(func() { s.serve(ctx, socket) })
	}
}

// serve tells the two protocols apart by their first bytes.
func (s *Server) serve(ctx context.Context, socket net.Conn) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	reader := bufio.NewReaderSize(socket, 64<<10)
	switch start, err := reader.Peek(4); {
	case err != nil:
	case string(start) == "AMQP":
		s.serveAMQP(ctx, hangUp, socket, reader)
	case !s.options.NoManagement:
		s.serveManagement(socket, reader)
	}
}

func (s *Server) sweep(ctx context.Context) {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			s.Advance(0)
		}
	}
}

func (s *Server) expireLocks() {
	now := s.now()
	for _, entity := range s.entities {
		for _, queue := range entity.queues {
			queue.unlockWhere(func(held *lock) bool { return now.After(held.until) })
		}
	}
}
