// Orders fails in the way that its first argument names, for the order in its second.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime/debug"
	"time"
)

type address struct{ City string }

type order struct {
	ID                string
	Lines             []int
	Billing, Shipping *address
}

func (o *order) billingCity() string  { return o.Billing.City }
func (o *order) shippingCity() string { return o.Shipping.City }

func call(o *order, path string, handler http.HandlerFunc) error {
	server := httptest.NewServer(handler)
	defer server.Close()
	client := http.Client{Timeout: 500 * time.Millisecond}
	response, err := client.Post(server.URL+path+o.ID, "text/plain", nil)
	if err != nil {
		return fmt.Errorf("order %s: %w", o.ID, err)
	}
	defer response.Body.Close()
	return fmt.Errorf("order %s: stock service answered %s", o.ID, response.Status)
}

func answer(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

func handle(bug string, o *order) error {
	switch bug {
	case "null-billing":
		fmt.Fprint(io.Discard, o.billingCity())
	case "null-shipping":
		fmt.Fprint(io.Discard, o.shippingCity())
	case "recovered-index":
		defer func() { fmt.Printf("panic: %v\n%s", recover(), debug.Stack()) }()
		func() { o.Lines[len(o.ID)]++ }()
	case "http-400":
		return call(o, "/stock/", answer(400))
	case "http-503":
		return call(o, "/stock/", answer(503))
	case "payment-timeout":
		return call(o, "/charges/", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	case "bad-json":
		return fmt.Errorf("order %s: %w", o.ID, json.Unmarshal([]byte(`{"ID": `+o.ID+`}`), o))
	}
	return nil
}

func main() {
	done := make(chan error)
	go func() { done <- handle(os.Args[1], &order{ID: os.Args[2]}) }()
	if err := <-done; err != nil {
		fmt.Println(err)
	}
}
