// Command library is a service that embeds the engine, with a verifier and hooks of its own, on
// the Temporal client that it already has.
//
//	temporal server start-dev &
//	go run ./examples/library
//
// The lazaret command then works against it: set LAZARET_URL=http://127.0.0.1:8470, and
// LAZARET_TOKEN to the content of lazaret-data/admin.token.
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"sync"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/worker"
)

var shipped sync.Map // It stands for the service's database.

func ship(_ context.Context, call lazaret.Call) (string, error) {
	shipped.Store(call.BusinessKey, true)
	return "shipped", nil
}

func isShipped(_ context.Context, call lazaret.Call) (lazaret.Answer, error) {
	if _, ok := shipped.Load(call.BusinessKey); ok {
		return lazaret.Answer{Verdict: lazaret.Confirmed, Evidence: "the shipment exists"}, nil
	}
	return lazaret.Answer{Verdict: lazaret.Absent}, nil
}

func run(ctx context.Context, temporalAddress, listen string) error {
	// The service's own client, in its own namespace and with its own codec. With none, use worker.Dial.
	options := client.Options{
		HostPort: temporalAddress, Namespace: "default",
		DataConverter: converter.NewCodecDataConverter(converter.GetDefaultDataConverter(), converter.NewZlibCodec(converter.ZlibCodecOptions{AlwaysEncode: true})),
	}
	own, err := client.DialContext(ctx, options)
	if err != nil {
		return err
	}
	defer own.Close()
	temporal, err := worker.Adopt(ctx, own, options)
	if err != nil {
		return err
	}
	engine, err := worker.Open(ctx, worker.Options{Config: config.Config{Sources: []config.Source{{
		Name: "shipping", BusinessKey: ".order_id",
		Verify: &config.Verifier{Func: isShipped},
		Hooks:  config.Hooks{Replay: &config.Hook{Func: ship}, Reconcile: &config.Hook{Func: ship}},
	}}}})
	if err != nil {
		return err
	}
	defer engine.Close()
	if err := engine.Start(temporal); err != nil {
		return err
	}
	// The service reports its own failures with engine.Starter().Report.
	return http.ListenAndServe(listen, engine.Handler())
}

func main() {
	temporal, listen := flag.String("temporal", client.DefaultHostPort, "Temporal's address"), flag.String("listen", "127.0.0.1:8470", "the API's address")
	flag.Parse()
	log.Fatal(run(context.Background(), *temporal, *listen))
}
