package servicebus

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"github.com/lazaret-dlq/lazaret/config"
)

// closeTimeout is how long a connection has to say goodbye.
const closeTimeout = 2 * time.Second

// namespace knows how to reach and sign in to one Service Bus namespace.
type namespace struct {
	host             string
	connectionString string
	credential       azcore.TokenCredential
	// emulator turns TLS off.
	emulator   bool
	tls        *tls.Config
	management *management

	// lifetime ends every connection that is still open when the source closes.
	lifetime context.Context //nolint:containedctx // It is the owner's life, not a request's.
	end      context.CancelFunc
}

func newNamespace(settings config.ServiceBus) (*namespace, error) {
	n := &namespace{host: settings.Namespace, connectionString: settings.ConnectionString, tls: settings.TLS}
	var err error
	if n.connectionString != "" {
		n.host, n.emulator, err = parseConnectionString(n.connectionString)
	} else {
		n.credential, err = entraCredential(settings.Credential)
	}
	if err != nil {
		return nil, err
	}
	n.host = strings.ToLower(n.host)
	if n.management, err = newManagement(n); err != nil {
		return nil, fmt.Errorf("connection_string: %w", err)
	}
	n.lifetime, n.end = context.WithCancel(context.Background())
	return n, nil
}

func (n *namespace) close() {
	n.end()
	n.management.close()
}

// parseConnectionString reads the two parts that the SDK keeps to itself.
func parseConnectionString(text string) (host string, emulator bool, err error) {
	for part := range strings.SplitSeq(text, ";") {
		switch key, value, _ := strings.Cut(part, "="); strings.ToLower(key) {
		case "endpoint":
			if endpoint, err := url.Parse(value); err == nil {
				host = endpoint.Host
			}
		case "usedevelopmentemulator":
			if emulator, err = strconv.ParseBool(value); err != nil {
				return "", false, errors.New("connection_string: UseDevelopmentEmulator must be true or false")
			}
		}
	}
	if host == "" {
		return "", false, errors.New("connection_string must have an Endpoint=sb://<host> part")
	}
	return host, emulator, nil
}

func entraCredential(given azcore.TokenCredential) (azcore.TokenCredential, error) {
	if given != nil {
		return boundedCredential{given}, nil
	}
	found, err := azidentity.NewDefaultAzureCredential(nil)
	if err != nil {
		return nil, fmt.Errorf("set up Entra ID: %w", err)
	}
	return boundedCredential{found}, nil
}

// boundedCredential adds the deadline that the SDK leaves out when it asks for a token.
type boundedCredential struct{ azcore.TokenCredential }

func (c boundedCredential) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return c.TokenCredential.GetToken(ctx, options)
}

// hostname is the host without its port.
func (n *namespace) hostname() string { return (&url.URL{Host: n.host}).Hostname() }

func (n *namespace) amqpAddress() string {
	port := "5671"
	if n.emulator {
		port = "5672"
	}
	return net.JoinHostPort(n.hostname(), cmp.Or((&url.URL{Host: n.host}).Port(), port))
}

func (n *namespace) dial(ctx context.Context) (net.Conn, error) {
	if n.emulator {
		return new(net.Dialer).DialContext(ctx, "tcp", n.amqpAddress())
	}
	return (&tls.Dialer{Config: n.tls}).DialContext(ctx, "tcp", n.amqpAddress())
}

// connection is an SDK client with one job. After a failure it is replaced, not repaired: the SDK
// repairs a connection only while it retries, and its retries can send a message twice.
type connection struct {
	client *azservicebus.Client
	// attaches counts the links that the broker has opened or refused.
	attaches atomic.Int64
	hangUp   context.CancelFunc
}

// connect does not touch the network: the client dials when it is first used.
func (n *namespace) connect() (*connection, error) {
	if n.lifetime.Err() != nil {
		return nil, errors.New("the source is closed")
	}
	lifetime, hangUp := context.WithCancel(n.lifetime)
	c := &connection{hangUp: hangUp}
	options := &azservicebus.ClientOptions{
		ApplicationID: "lazaret",
		RetryOptions:  azservicebus.RetryOptions{MaxRetries: -1},
		// Despite its name, this takes any connection.
		NewWebSocketConn: func(ctx context.Context, _ azservicebus.NewWebSocketConnArgs) (net.Conn, error) {
			if err := lifetime.Err(); err != nil {
				return nil, err
			}
			socket, err := n.dial(ctx)
			if err != nil {
				return nil, err
			}
			context.AfterFunc(lifetime, func() { _ = socket.Close() })
			return newSealingConn(socket, &c.attaches), nil
		},
	}
	var err error
	if n.credential != nil {
		c.client, err = azservicebus.NewClient(n.host, n.credential, options)
	} else {
		c.client, err = azservicebus.NewClientFromConnectionString(n.connectionString, options)
	}
	if err != nil {
		hangUp()
		return nil, err
	}
	return c, nil
}

func (c *connection) close() {
	defer c.hangUp()
	defer time.AfterFunc(closeTimeout, c.hangUp).Stop()
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = c.client.Close(ctx) // the socket closes either way
}
