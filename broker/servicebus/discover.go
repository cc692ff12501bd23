package servicebus

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/lazaret-dlq/lazaret/broker"
	"github.com/lazaret-dlq/lazaret/config"
)

// Discover implements broker.Discoverer. It leaves out an entity that forwards its dead letters,
// since its dead-letter queue cannot be read.
func (b *bus) Discover(ctx context.Context) (entities []broker.Entity, isPattern bool, err error) {
	if b.settings.Discover == "" {
		return nil, false, nil
	}
	err = b.namespace.management.eachEntity(ctx, func(found entity, forwardsDeadLetters bool) {
		if !matches(b.settings.Discover, found.path()) || forwardsDeadLetters && !b.settings.Transfer {
			return
		}
		settings := b.settings
		settings.Discover, settings.Queue, settings.Topic, settings.Subscription = "", found.queue, found.topic, found.subscription
		entities = append(entities, broker.Entity{Path: found.path(), Brokers: config.Brokers{ServiceBus: &settings}})
	})
	if err != nil {
		return nil, true, fmt.Errorf("list the entities of %s: %w", b.namespace.host, err)
	}
	slices.SortFunc(entities, func(a, b broker.Entity) int { return strings.Compare(a.Path, b.Path) })
	return entities, true, nil
}

// matches ignores case, as Service Bus does, and lets a star cross slashes.
func matches(pattern, name string) bool {
	flatten := func(text string) string { return strings.ReplaceAll(strings.ToLower(text), "/", "\x00") }
	matched, _ := path.Match(flatten(pattern), flatten(name)) // the pattern was checked with the settings
	return matched
}

// eachEntity visits every queue and subscription.
func (m *management) eachEntity(ctx context.Context, visit func(found entity, forwardsDeadLetters bool)) error {
	queues, err := m.queues(ctx)
	if err != nil {
		return err
	}
	for _, queue := range queues {
		visit(entity{queue: queue.QueueName}, valueOf(queue.ForwardDeadLetteredMessagesTo) != "")
	}
	topics, err := m.topics(ctx)
	if err != nil {
		return err
	}
	for _, topic := range topics {
		subscriptions, err := m.subscriptions(ctx, topic.TopicName)
		if err != nil {
			return err
		}
		for _, found := range subscriptions {
			visit(entity{topic: topic.TopicName, subscription: found.SubscriptionName}, valueOf(found.ForwardDeadLetteredMessagesTo) != "")
		}
	}
	return nil
}
