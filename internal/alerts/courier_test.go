package alerts

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
)

// inbox is a receiver that refuses the notifications of one source, and echoes its address as it does.
type inbox struct {
	mu        sync.Mutex
	refuses   string
	got, keys []string
}

func (in *inbox) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	in.mu.Lock()
	defer in.mu.Unlock()
	var message struct{ Alerts []lazaret.Alert }
	if err := json.NewDecoder(request.Body).Decode(&message); err != nil || message.Alerts[0].Source == in.refuses {
		http.Error(w, "cannot POST "+request.URL.Path, http.StatusBadRequest)
		return
	}
	in.got = append(in.got, fmt.Sprint(message.Alerts[0].Source, " ", len(message.Alerts)))
	in.keys = append(in.keys, request.Header.Get("Idempotency-Key"))
}

func (in *inbox) with(use func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	use()
}

func rigWith(t *testing.T, in *inbox) (*rig, *courier) {
	t.Helper()
	server := httptest.NewServer(in)
	t.Cleanup(server.Close)
	receiver := config.Receiver{Name: "hook", Webhook: server.URL + "/secret-path"}
	r := newRig(t, config.Config{Sources: []config.Source{{Name: "billing"}, {Name: orders}}, Alerts: config.Alerting{Receivers: []config.Receiver{receiver}}})
	return r, &courier{Watcher: r.Watcher, receiver: receiver}
}

func TestARefusedNotificationHoldsUpNoOtherAndShowsOnlyItsStatus(t *testing.T) {
	t.Parallel()
	in := &inbox{refuses: "billing"}
	r, courier := rigWith(t, in)
	r.arrive("billing", "bill", 1)
	r.causes(20)
	r.after(0, lazaret.AlertNewGroup)
	for i := range 10 {
		r.arrive(orders, fmt.Sprint("new", i), 1)
	}
	r.after(pastWindow, lazaret.AlertNewGroup)
	courier.deliver(t.Context())
	require.Equal(t, []string{"receiver hook: HTTP 400"}, r.DeliveryProblems())

	in.with(func() { in.refuses = "" })
	courier.deliver(t.Context())
	require.Empty(t, r.DeliveryProblems())
	in.with(func() { assert.Equal(t, []string{"orders 25", "orders 5", "billing 1"}, in.got) })
}

func TestARenewedAlertIsDeliveredAgainUnderANewKey(t *testing.T) {
	t.Parallel()
	in := &inbox{}
	r, courier := rigWith(t, in)
	r.arrive(orders, "a", 1)
	r.ack(r.after(0, lazaret.AlertNewGroup)["g-a"])
	courier.deliver(t.Context())
	r.arrive(orders, "a", 9)
	for range 2 {
		r.after(0, lazaret.AlertNewGroup)
		courier.deliver(t.Context())
	}
	in.with(func() {
		require.Len(t, in.keys, 2)
		require.NotEqual(t, in.keys[0], in.keys[1])
	})
}
