package main

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
)

// bus is the shop's use of Service Bus, through Microsoft's SDK. It knows nothing of Lazaret.
type bus struct{ client *azservicebus.Client }

func (b bus) send(ctx context.Context, queue, id, subject, body string) error {
	sender, err := b.client.NewSender(queue, nil)
	if err != nil {
		return err
	}
	err = sender.SendMessage(ctx, &azservicebus.Message{MessageID: &id, Subject: &subject, Body: []byte(body)}, nil)
	return errors.Join(err, sender.Close(ctx))
}

// consume handles a queue's messages until ctx ends, and dead-letters those that fail.
func (b bus) consume(ctx context.Context, queue string, version func() string, handle func(context.Context, event) error) error {
	receiver, err := b.client.NewReceiverForQueue(queue, nil)
	for err == nil {
		var messages []*azservicebus.ReceivedMessage
		messages, err = receiver.ReceiveMessages(ctx, 1, nil)
		for _, message := range messages {
			var e event
			cause := json.Unmarshal(message.Body, &e)
			if cause == nil {
				cause = handle(ctx, e)
			}
			err = settle(ctx, receiver, message, cause, queue, version())
		}
	}
	return err
}

func settle(ctx context.Context, receiver *azservicebus.Receiver, message *azservicebus.ReceivedMessage, cause error, consumer, version string) error {
	if cause == nil {
		return receiver.CompleteMessage(ctx, message, nil)
	}
	failed := failure{reason: "unexpected error"}
	errors.As(cause, &failed)
	return receiver.DeadLetterMessage(ctx, message, &azservicebus.DeadLetterOptions{
		Reason: &failed.reason, ErrorDescription: new(cause.Error()),
		PropertiesToModify: map[string]any{"lazaret-consumer": consumer, "lazaret-consumer-version": version},
	})
}
