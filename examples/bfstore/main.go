// Command bfstore is a small shop whose messages die in four ways, and are recovered. It runs the
// embedded engine, a Service Bus double and a real SQLite database, all in a temporary folder.
// It then leaves the console up on a larger incident, unless it is given -exit.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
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
	exit := flag.Bool("exit", false, "end after the story, with no console")
	flag.Parse()
	dir, err := os.MkdirTemp("", "bfstore")
	if err == nil {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		stay := func(string) { <-ctx.Done() }
		if *exit {
			stay = nil
		}
		err = run(ctx, dir, os.Stdout, stay)
		stop()
		_ = os.RemoveAll(dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bfstore:", err)
		os.Exit(1)
	}
}

// run tells the story. With stay, it then serves the console until stay, which gets Alice's link, returns.
func run(ctx context.Context, dir string, out io.Writer, stay func(link string)) (err error) {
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
	telling, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	story := tell(telling, out, shop, bus, node.Engine)
	if stay == nil {
		return story.err
	}
	if story.leaveIncident(); story.err != nil {
		return story.err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	console := &http.Server{Handler: node.Handler(), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = console.Serve(listener) }() // It ends with Close.
	defer console.Close()
	link := "http://" + listener.Addr().String() + node.SignInPath(story.tokens[0])
	story.say("   propose a recovery as alice:  %s\n   then sign in as bob to approve: %s\n   (alice's own token: %s)\nCtrl-C ends the demo, and removes its data.", link, story.tokens[1], story.tokens[0])
	stay(link)
	return nil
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
