package main

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"github.com/lazaret-dlq/lazaret/consumer"
	"github.com/lazaret-dlq/lazaret/consumer/servicebus"
)

// bus is the shop's use of Service Bus, through Microsoft's SDK and the consumer package.
type bus struct{ client *azservicebus.Client }

func (b bus) send(ctx context.Context, queue, id, subject, body string) error {
	sender, err := b.client.NewSender(queue, nil)
	if err != nil {
		return err
	}
	err = sender.SendMessage(ctx, &azservicebus.Message{MessageID: &id, Subject: &subject, Body: []byte(body)}, nil)
	return errors.Join(err, sender.Close(ctx))
}

// consume handles a queue's messages until ctx ends. One at a time keeps the story in order.
func (b bus) consume(ctx context.Context, queue string, handle func(context.Context, event) error) error {
	transport, err := servicebus.New(b.client, servicebus.Options{Queue: queue})
	if err != nil {
		return err
	}
	options := consumer.Options{Name: queue, Version: firstRelease, Concurrency: 1, Logger: slog.New(slog.DiscardHandler)}
	return consumer.Run(ctx, transport, func(ctx context.Context, message consumer.Message) error {
		var e event
		if err := json.Unmarshal(message.Body, &e); err != nil {
			return consumer.Permanent(consumer.ReasonMalformed, err)
		}
		return handle(ctx, e)
	}, options)
}
