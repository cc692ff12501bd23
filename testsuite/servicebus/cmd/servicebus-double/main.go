// Command servicebus-double runs an in-memory Service Bus namespace, and prints its connection string.
//
//	servicebus-double --queue orders --queue carts,sessions --subscription events/billing
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/lazaret-dlq/lazaret/testsuite/servicebus"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "servicebus-double:", err)
		os.Exit(1)
	}
}

// specs is a flag that can be repeated.
type specs []string

func (s *specs) String() string { return strings.Join(*s, " ") }

func (s *specs) Set(spec string) error {
	*s = append(*s, spec)
	return nil
}

func run(ctx context.Context, arguments []string, out io.Writer) error {
	var (
		options                       servicebus.Options
		queues, topics, subscriptions specs
	)
	flags := flag.NewFlagSet("servicebus-double", flag.ContinueOnError)
	flags.StringVar(&options.Address, "listen", "127.0.0.1:5672", "the `address` to listen on; any credentials are accepted there")
	flags.IntVar(&options.MaxMessageSize, "max-message-size", 256<<10, "the largest message, in `bytes`")
	flags.Var(&queues, "queue", "a queue, as `NAME[,OPTION...]`: sessions, lock=30s, max-deliveries=3,\nduplicate-window=10m, dead-letter-on-expiry, forward-dead-letters=QUEUE")
	flags.Var(&topics, "topic", "a topic, as `NAME[,duplicate-window=10m]`")
	flags.Var(&subscriptions, "subscription", "a subscription, and its topic if need be, as `TOPIC/NAME[,OPTION...]`:\na queue's options, subject=TEXT, target-property=NAME")
	if err := flags.Parse(arguments); err != nil {
		return err
	}
	if flags.NArg() > 0 || len(queues)+len(topics)+len(subscriptions) == 0 {
		return errors.New("name each entity with --queue, --topic or --subscription")
	}
	server, err := servicebus.Start(options) //nolint:contextcheck // The server lives until Close.
	if err != nil {
		return err
	}
	defer server.Close()
	if err := create(server, queues, topics, subscriptions); err != nil {
		return err
	}
	if _, err := fmt.Fprintln(out, server.ConnectionString()); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func create(server *servicebus.Server, queues, topics, subscriptions specs) error {
	made := map[string]bool{}
	createTopic := func(name string, options servicebus.SubscriptionOptions) error {
		made[strings.ToLower(name)] = true
		return server.CreateTopic(name, servicebus.TopicOptions{DuplicateWindow: options.DuplicateWindow})
	}
	createQueue := func(name string, options servicebus.SubscriptionOptions) error {
		return server.CreateQueue(name, options.QueueOptions)
	}
	createSubscription := func(path string, options servicebus.SubscriptionOptions) error {
		slash := strings.LastIndex(path, "/")
		if slash < 0 {
			return errors.New("a subscription is TOPIC/NAME")
		}
		if topic := path[:slash]; !made[strings.ToLower(topic)] {
			if err := createTopic(topic, servicebus.SubscriptionOptions{}); err != nil {
				return err
			}
		}
		return server.CreateSubscription(path[:slash], path[slash+1:], options)
	}
	return errors.Join(topics.each(createTopic), queues.each(createQueue), subscriptions.each(createSubscription))
}

func (s *specs) each(create func(name string, options servicebus.SubscriptionOptions) error) error {
	for _, spec := range *s {
		name, options, err := parse(spec)
		if err == nil {
			err = create(name, options)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", spec, err)
		}
	}
	return nil
}

func parse(spec string) (name string, options servicebus.SubscriptionOptions, err error) {
	parts := strings.Split(spec, ",")
	for _, option := range parts[1:] {
		switch key, value, _ := strings.Cut(option, "="); {
		case option == "sessions":
			options.RequiresSession = true
		case option == "dead-letter-on-expiry":
			options.DeadLetterOnExpiry = true
		case key == "lock":
			options.LockDuration, err = time.ParseDuration(value)
		case key == "duplicate-window":
			options.DuplicateWindow, err = time.ParseDuration(value)
		case key == "max-deliveries":
			options.MaxDeliveryCount, err = strconv.Atoi(value)
		case key == "forward-dead-letters":
			options.ForwardDeadLettersTo = value
		case key == "subject":
			options.Subject = value
		case key == "target-property":
			options.TargetProperty = value
		default:
			err = fmt.Errorf("unknown option %q", option)
		}
		if err != nil {
			break
		}
	}
	return parts[0], options, err
}
