// Command bfstore is a small shop whose messages die in four ways, and are recovered. It runs the
// embedded engine, a Service Bus double and a real SQLite database, all in a temporary folder.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"github.com/lazaret-dlq/lazaret/broker"
	"github.com/lazaret-dlq/lazaret/broker/servicebus"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/embedded"
	double "github.com/lazaret-dlq/lazaret/testsuite/servicebus"
	"github.com/lazaret-dlq/lazaret/worker"
)

func main() {
	dir, err := os.MkdirTemp("", "bfstore")
	if err == nil {
		err = run(context.Background(), dir, os.Stdout)
		_ = os.RemoveAll(dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bfstore:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, dir string, out io.Writer) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	database := filepath.Join(dir, "shop.db")
	shop, err := openShop(ctx, database)
	if err != nil {
		return err
	}
	defer shop.db.Close()

	namespace, err := double.Start(double.Options{})
	if err != nil {
		return err
	}
	defer namespace.Close()
	bus, stopConsumers, err := startConsumers(ctx, shop, namespace)
	if err != nil {
		return err
	}
	defer stopConsumers()

	node, err := embedded.Start(ctx, embedded.Options{Options: worker.Options{
		DataDir:  filepath.Join(dir, "lazaret"),
		Config:   config.Config{Sources: shop.sources(namespace.ConnectionString(), database)},
		Adapters: []broker.Adapter{servicebus.Adapter()},
		Logger:   slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),
	}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }()
	return tell(ctx, out, shop, bus, node.Engine)
}

func startConsumers(ctx context.Context, shop *shop, namespace *double.Server) (_ bus, stop func(), _ error) {
	client, err := azservicebus.NewClientFromConnectionString(namespace.ConnectionString(), nil)
	if err != nil {
		return bus{}, nil, err
	}
	handlers := map[string]func(context.Context, event) error{
		"notifications": shop.notify, "payments": shop.charge, "reservations": shop.reserve, "addresses": shop.changeAddress,
	}
	for queue := range handlers {
		if err := namespace.CreateQueue(queue, double.QueueOptions{}); err != nil {
			return bus{}, nil, err
		}
	}
	running, cancel := context.WithCancel(ctx)
	var consumers sync.WaitGroup
	for queue, handle := range handlers {
		consumers.Go(func() {
			if err := (bus{client}).consume(running, queue, handle); running.Err() == nil {
				fmt.Fprintf(os.Stderr, "bfstore: the %s consumer stopped: %v\n", queue, err)
			}
		})
	}
	return bus{client}, func() {
		cancel()
		consumers.Wait()
		_ = client.Close(ctx)
	}, nil
}
