package rabbitmq

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	defaultConnectTimeout = 30 * time.Second
	// closeGrace is how long a connection has to say goodbye, which flushes its acknowledgements.
	closeGrace = 5 * time.Second
)

// server is a virtual host, and how to reach it.
type server struct {
	uri amqp.URI
	// plainURL always says amqp://. TLS is added by dial, so that a headerTap can sit above it.
	plainURL       string
	connectionName string
}

func parseServer(rawURL, connectionName string) (*server, error) {
	uri, err := amqp.ParseURI(rawURL)
	_, rest, hasScheme := strings.Cut(rawURL, "://")
	if err != nil || !hasScheme {
		// The parser's own error would quote the password.
		return nil, errors.New("rabbitmq: url must look like amqp://user:password@host:5672/vhost, with special characters percent-encoded")
	}
	return &server{uri: uri, plainURL: "amqp://" + rest, connectionName: connectionName}, nil
}

func (s *server) address() string {
	return net.JoinHostPort(s.uri.Host, strconv.Itoa(s.uri.Port))
}

// String names the virtual host, without credentials.
func (s *server) String() string {
	if s.uri.Vhost == "/" {
		return Kind + " " + s.address()
	}
	return Kind + " " + s.address() + "/" + url.PathEscape(s.uri.Vhost)
}

// connection is an AMQP connection that can be closed when the broker no longer answers.
type connection struct {
	*amqp.Connection

	socket net.Conn
}

// connect passes the socket through wrap, unless that is nil.
func (s *server) connect(ctx context.Context, wrap func(net.Conn) net.Conn) (*connection, error) {
	timeout := defaultConnectTimeout
	if s.uri.ConnectionTimeout > 0 {
		timeout = time.Duration(s.uri.ConnectionTimeout) * time.Millisecond
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	socket, err := s.dial(ctx)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", s, err)
	}
	if wrap != nil {
		socket = wrap(socket)
	}
	properties := amqp.NewConnectionProperties()
	properties.SetClientConnectionName(s.connectionName)

	keepOpen := context.AfterFunc(ctx, func() { _ = socket.Close() })
	opened, err := amqp.DialConfig(s.plainURL, amqp.Config{
		Properties: properties,
		Dial:       func(string, string) (net.Conn, error) { return socket, nil },
	})
	if !keepOpen() {
		err = ctx.Err()
	}
	if err != nil {
		_ = socket.Close()
		return nil, fmt.Errorf("connect to %s: %w", s, err)
	}
	return &connection{Connection: opened, socket: socket}, nil
}

func (s *server) dial(ctx context.Context) (net.Conn, error) {
	if s.uri.Scheme != "amqps" {
		return new(net.Dialer).DialContext(ctx, "tcp", s.address())
	}
	settings, err := tlsSettings(s.uri)
	if err != nil {
		return nil, err
	}
	return (&tls.Dialer{Config: settings}).DialContext(ctx, "tcp", s.address())
}

// tlsSettings reads the files anew for each connection, so that certificates can be renewed.
func tlsSettings(uri amqp.URI) (*tls.Config, error) {
	settings := &tls.Config{ServerName: uri.ServerName, MinVersion: tls.VersionTLS12}
	if uri.CACertFile != "" {
		authorities, err := os.ReadFile(uri.CACertFile)
		if err != nil {
			return nil, fmt.Errorf("read cacertfile: %w", err)
		}
		settings.RootCAs = x509.NewCertPool()
		if !settings.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, errors.New("cacertfile holds no PEM certificate")
		}
	}
	if uri.CertFile != "" || uri.KeyFile != "" {
		certificate, err := tls.LoadX509KeyPair(uri.CertFile, uri.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("read certfile and keyfile: %w", err)
		}
		settings.Certificates = []tls.Certificate{certificate}
	}
	return settings, nil
}

// session runs work on a connection of its own. The client's calls take no context, so the
// connection is cut if work outlasts ctx for long.
func (s *server) session(ctx context.Context, wrap func(net.Conn) net.Conn, work func(*connection) error) error {
	conn, err := s.connect(ctx, wrap)
	if err != nil {
		return err
	}
	defer conn.close()
	defer context.AfterFunc(ctx, func() { conn.cutSoon() })()
	return work(conn)
}

func (c *connection) cutSoon() *time.Timer {
	return time.AfterFunc(closeGrace, func() { _ = c.socket.Close() })
}

func (c *connection) close() {
	defer c.cutSoon().Stop()
	_ = c.Close()
}

// ask runs one call on a channel of its own, since a refusal closes the channel.
func (c *connection) ask(call func(*amqp.Channel) error) error {
	channel, err := c.Channel()
	if err != nil {
		return err
	}
	defer func() { _ = channel.Close() }()
	return call(channel)
}

// describeQueue changes nothing. It fails with amqp.NotFound for a queue that does not exist.
func (c *connection) describeQueue(name string) (queue amqp.Queue, err error) {
	err = c.ask(func(channel *amqp.Channel) error {
		queue, err = channel.QueueDeclarePassive(name, false, false, false, false, nil)
		return err
	})
	return queue, err
}

// refusal returns the reply code with which the broker refused a call, or zero.
func refusal(err error) int {
	if refused, ok := errors.AsType[*amqp.Error](err); ok && refused.Server {
		return refused.Code
	}
	return 0
}
