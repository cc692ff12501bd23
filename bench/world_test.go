//go:build services

// Package bench measures the built binary with its default settings: fsync, encryption and
// authentication are on. docs/performance.md has the figures.
package bench

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker/servicebus/wire"
	"github.com/lazaret-dlq/lazaret/client"
	"github.com/lazaret-dlq/lazaret/signals"
	"github.com/lazaret-dlq/lazaret/testsuite/binary"
	"github.com/lazaret-dlq/lazaret/testsuite/servicebus"
)

var (
	seed     = flag.Uint64("seed", 2027, "the seed of the generated bodies and errors")
	incident = flag.Int("cases", 100_000, "the size of the large incident")
	program  string
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "lazaret-bench")
	if err == nil {
		program, err = binary.Build("cmd/lazaret", dir)
	}
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	m.Run()
}

// world is a Service Bus double, a consumer that applies each message at once, and its HTTP verifier.
type world struct {
	namespace   *servicebus.Server
	bus         *azservicebus.Client
	verifierURL string
	random      *rand.Rand
	made        int

	applied     sync.Map
	effects     atomic.Int64
	lastApplied atomic.Int64
}

func newWorld(b *testing.B) *world {
	b.Helper()
	w := &world{random: rand.New(rand.NewPCG(*seed, 0))}
	var err error
	w.namespace, err = servicebus.Start(servicebus.Options{})
	require.NoError(b, err)
	b.Cleanup(w.namespace.Close)
	require.NoError(b, w.namespace.CreateQueue("orders", servicebus.QueueOptions{}))
	w.bus, err = azservicebus.NewClientFromConnectionString(w.namespace.ConnectionString(), nil)
	require.NoError(b, err)
	receiver, err := w.bus.NewReceiverForQueue("orders", &azservicebus.ReceiverOptions{ReceiveMode: azservicebus.ReceiveModeReceiveAndDelete})
	require.NoError(b, err)
	go func() {
		for b.Context().Err() == nil {
			batch, _ := receiver.ReceiveMessages(b.Context(), 1, nil)
			for _, message := range batch {
				w.applied.Store(message.MessageID, true)
				w.lastApplied.Store(time.Now().UnixNano())
				w.effects.Add(1)
			}
		}
	}()
	verifier := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		var call struct {
			MessageID string `json:"message_id"`
		}
		_ = json.NewDecoder(r.Body).Decode(&call)
		answer := lazaret.Answer{Verdict: lazaret.Absent, Evidence: "no job"}
		if _, done := w.applied.Load(call.MessageID); done {
			answer = lazaret.Answer{Verdict: lazaret.Confirmed, Evidence: "one job"}
		}
		_ = json.NewEncoder(reply).Encode(answer)
	}))
	b.Cleanup(verifier.Close)
	w.verifierURL = verifier.URL
	return w
}

// letter makes a dead letter with a body of about 1 KB, and one of four errors with varying data.
func (w *world) letter() lazaret.DeadLetter {
	w.made++
	order := w.random.Uint32()
	body := fmt.Appendf(nil, `{"order_id":"order-%d","lines":[`, order)
	for len(body) < 960 {
		body = fmt.Appendf(body, `{"sku":"%x","quantity":%d,"cents":%d},`, w.random.Uint64(), w.random.IntN(9)+1, w.random.IntN(99999))
	}
	return lazaret.DeadLetter{
		Message: lazaret.Message{ID: fmt.Sprintf("%016x-%d", w.random.Uint64(), w.made), Type: "OrderConfirmed", Body: append(body[:len(body)-1], "]}"...)},
		Failure: lazaret.Failure{Reason: "processing failed", Description: fmt.Sprintf([]string{
			"decode DeliveryAddress of order-%d: field 4 has wire type 2, want 0", "GET /customers/%d: HTTP 503 Service Unavailable",
			"System.NullReferenceException in order %d", "deadlock detected while updating row %d",
		}[w.random.IntN(4)], order)},
	}
}

func (w *world) deadLetter(b *testing.B, count int) {
	b.Helper()
	for range count {
		l := w.letter()
		require.NoError(b, w.namespace.Put("orders"+servicebus.DeadLetterSuffix, wire.Message{
			Properties: wire.List{wire.String(l.Message.ID)}, Body: wire.DataBody(l.Message.Body),
			Application: wire.Map{
				{Key: wire.String("DeadLetterReason"), Value: wire.String(l.Failure.Reason)},
				{Key: wire.String("DeadLetterErrorDescription"), Value: wire.String(l.Failure.Description)},
			},
		}))
	}
}

// node is a running Lazaret on the world.
type node struct {
	*binary.Server
	b        *testing.B
	api      *client.Client
	approver signals.Sender
}

func (w *world) lazaret(b *testing.B) *node {
	b.Helper()
	server := binary.New(b, program, fmt.Sprintf("sources: [{name: orders, business_key: .order_id, servicebus: {connection_string: %q, queue: orders}, verify: {url: %q}}]",
		w.namespace.ConnectionString(), w.verifierURL)).Start()
	as := func(name string) *client.Client {
		return client.New(server.URL, server.NewUser(name, "operator").Token)
	}
	return &node{server, b, as("alice"), signals.NewSender(as("bob"))}
}

func (n *node) until(pause time.Duration, done func() bool) {
	for !done() {
		time.Sleep(pause)
	}
}

func (n *node) awaitDrained(w *world) {
	n.until(5*time.Millisecond, func() bool { return w.namespace.DeadLetterCount("orders") == 0 })
}

func everything() lazaret.Proposal {
	return lazaret.Proposal{
		Select: lazaret.Filter{Source: "orders"}, Route: lazaret.Replay, Rate: new(10_000.0),
		Sentence: lazaret.Sentence{Because: "a bad deploy", Changed: "it was rolled back", Expect: "one job per order"},
	}
}

func (n *node) plan(id string) lazaret.Plan {
	return must[lazaret.PlanDetail](n.b)(n.api.Plan(n.b.Context(), id)).Plan
}

func must[T any](b *testing.B) func(T, error) T {
	return func(value T, err error) T {
		b.Helper()
		require.NoError(b, err)
		return value
	}
}

// residentMB reads Linux's account of the server's memory.
func (n *node) residentMB() float64 {
	status := must[[]byte](n.b)(os.ReadFile(fmt.Sprintf("/proc/%d/status", n.PID())))
	return must[float64](n.b)(strconv.ParseFloat(strings.TrimSpace(regexp.MustCompile(`VmRSS:(.*) kB`).FindStringSubmatch(string(status))[1]), 64)) / 1024
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
