//go:build services

package bench

import (
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/client"
	"github.com/lazaret-dlq/lazaret/signals"
	"github.com/lazaret-dlq/lazaret/testsuite/binary"
)

// BenchmarkLargeBodies pushes four bodies of 100 MiB at once, replays them to a hook under an HTTP
// verifier, and reads one. Each figure is how far a fresh server's peak memory rose, in bodies.
func BenchmarkLargeBodies(b *testing.B) {
	const size, count = 100 << 20, 4
	for name, payload := range map[string]func() string{
		"binary": func() string {
			body := make([]byte, size)
			_, _ = rand.NewChaCha8([32]byte{}).Read(body)
			return `"payload_base64": "` + base64.StdEncoding.EncodeToString(body) + `"`
		},
		"json": func() string {
			const line = `{"sku":"7f3a","quantity":2,"cents":1250},`
			return `"payload": {"lines":[` + strings.Repeat(line, size/len(line)) + `{}],"order_id":"order-1"}`
		},
		"text": func() string { return `"payload": "` + strings.Repeat(`7f3a;2;1250;EUR\n`, size/16) + `"` },
	} {
		b.Run(name, func(b *testing.B) {
			shop := startForgetfulShop(b)
			n := &node{b: b, world: &world{}, Server: binary.New(b, program, fmt.Sprintf(
				`sources: [{name: orders, business_key: .order_id, verify: {url: "%s/verify", request_timeout: 1m}, hooks: {replay: {url: "%[1]s/replay"}}}]`, shop)).Start()}
			alice, bob := n.NewUser("alice", "operator"), n.NewUser("bob", "operator")
			measure := func(unit string, work func()) {
				n.Stop()
				n.Start()
				n.api, n.approver = client.New(n.URL, alice.Token), signals.NewSender(client.New(n.URL, bob.Token))
				idle := n.residentMB()
				work()
				b.ReportMetric((n.peakMB()-idle)/(size>>20), unit)
			}
			measure("intake-bodies", func() {
				var senders sync.WaitGroup
				fields := payload()
				for i := range count {
					senders.Go(func() {
						_, err := n.api.ReportRecords(b.Context(), "orders", fmt.Appendf(nil, `{"failed_message": {"message_id": "m%d", %s}}`, i, fields))
						assert.NoError(b, err)
					})
				}
				senders.Wait()
			})
			measure("replay-bodies", func() {
				plan := n.propose(n.everything())
				n.approve(plan)
				n.awaitResolved(plan)
			})
			measure("show-bodies", func() { must[lazaret.CaseDetail](b)(n.api.Case(b.Context(), "m0", true)) })
		})
	}
}

// startForgetfulShop is a replay hook and a verifier that read each request to its end, and keep only its case's id.
func startForgetfulShop(b *testing.B) (url string) {
	b.Helper()
	var applied sync.Map
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err != nil {
			return
		}
		caseID, _, _ := strings.Cut(r.Header.Get("Idempotency-Key"), ".")
		if r.URL.Path == "/replay" {
			applied.Store(caseID, true)
		}
		verdict := lazaret.Absent
		if _, done := applied.Load(caseID); done {
			verdict = lazaret.Confirmed
		}
		fmt.Fprintf(w, `{"verdict": %q}`, verdict)
	}))
	b.Cleanup(shop.Close)
	return shop.URL
}
