//go:build services

// Package bench measures the built binary with its default settings: fsync, encryption and
// authentication are on. docs/performance.md has the figures.
package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker/servicebus/wire"
	"github.com/lazaret-dlq/lazaret/testsuite/binary"
	"github.com/lazaret-dlq/lazaret/testsuite/servicebus"
)

var (
	seed       = flag.Uint64("seed", 2027, "the seed of the generated bodies and errors")
	lifecycles = flag.Int("lifecycles", 3000, "how many messages a plan takes to their end; the textbook gets an eighth")
	costed     = flag.Int("costed", 10_000, "how many replays Cost is measured on; a smaller store has no search index")
	incident   = flag.Int("incident", 20_000, "the size of Incident")
	backlog    = flag.Int("backlog", 100_000, "how many workflows Backlog starts and leaves waiting")
	stored     = flag.Int("stored", 1_000_000, "how many cases Queries is measured on, after a tenth of them")
	profile    = flag.String("profile", "", "a file for the CPU profile of the last server that is run")
	program    string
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

// scenario is how the work gets done. The zero value is a replay that is applied at once.
type scenario struct {
	// delay is how long the consumer takes over each message. It takes any number at a time.
	delay time.Duration
	// byHook has a reconcile hook do the work, in place of a replay.
	byHook bool
}

// world is a Service Bus double, a consumer, and its HTTP verifier and hook.
type world struct {
	scenario
	namespace       *servicebus.Server
	bus             *azservicebus.Client
	verifierURL     string
	hookURL         string
	random          *rand.Rand
	made, bodyBytes int
	lastID          string

	applied     sync.Map
	effects     atomic.Int64
	lastApplied atomic.Int64
}

func newWorld(b *testing.B, s scenario) *world {
	b.Helper()
	w := &world{scenario: s, random: rand.New(rand.NewPCG(*seed, 0))}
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
				w.apply(message.MessageID)
			}
		}
	}()
	w.verifierURL = serve(b, func(messageID string) lazaret.Answer {
		if _, done := w.applied.Load(messageID); done {
			return lazaret.Answer{Verdict: lazaret.Confirmed, Evidence: "one job"}
		}
		return lazaret.Answer{Verdict: lazaret.Absent, Evidence: "no job"}
	})
	w.hookURL = serve(b, func(messageID string) string { w.apply(messageID); return "reconciled" })
	return w
}

func (w *world) apply(messageID string) {
	time.AfterFunc(w.delay, func() {
		w.applied.Store(messageID, true)
		w.lastApplied.Store(time.Now().UnixNano())
		w.effects.Add(1)
	})
}

func serve[T any](b *testing.B, answer func(messageID string) T) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		var call struct {
			MessageID string `json:"message_id"`
		}
		_ = json.NewDecoder(r.Body).Decode(&call)
		_ = json.NewEncoder(reply).Encode(answer(call.MessageID))
	}))
	b.Cleanup(server.Close)
	return server.URL
}

// letter makes a dead letter with a body of about 1 KB, and one of four errors with varying data.
func (w *world) letter() lazaret.DeadLetter {
	w.made++
	order := w.random.Uint32()
	body := fmt.Appendf(nil, `{"order_id":"order-%d","lines":[`, order)
	for len(body) < 960 {
		body = fmt.Appendf(body, `{"sku":"%x","quantity":%d,"cents":%d},`, w.random.Uint64(), w.random.IntN(9)+1, w.random.IntN(99999))
	}
	w.bodyBytes, w.lastID = w.bodyBytes+len(body)+1, fmt.Sprintf("%016x-%d", w.random.Uint64(), w.made)
	return lazaret.DeadLetter{
		Message: lazaret.Message{ID: w.lastID, Type: "OrderConfirmed", Body: append(body[:len(body)-1], "]}"...)},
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
