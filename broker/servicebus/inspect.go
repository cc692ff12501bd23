package servicebus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus/admin"

	"github.com/lazaret-dlq/lazaret/broker"
)

// Inspect implements broker.Inspector. What it may not read is a hazard, not an error, since a
// source with the least rights can read nothing. A failure that may pass is both.
func (b *bus) Inspect(ctx context.Context, to broker.Destination) (broker.Traits, error) {
	var traits broker.Traits
	warn := func(format string, args ...any) {
		traits.Hazards = append(traits.Hazards, fmt.Sprintf(format, args...))
	}
	target := entity{queue: to.Target.Queue, topic: to.Target.Topic}
	if b.settings.FreshID {
		warn("Each attempt gets a new message id, so a consumer that deduplicates on the id will not know the message.")
	}
	settings, err := b.namespace.management.settings(ctx, target)
	var unread error
	if _, passing := errors.AsType[passingError](err); passing {
		unread = err
	}
	switch {
	case errors.Is(err, errNoEntity):
		warn("%s does not exist.", target.path())
	case err != nil && !b.settings.FreshID:
		warn("The settings of %s could not be read (%v). If it detects duplicates, a replay within its window is accepted and silently dropped.", target.path(), err)
	case !b.settings.FreshID:
		traits.DuplicateWindow = settings.duplicateWindow
	}
	if settings.status == admin.EntityStatusDisabled || settings.status == admin.EntityStatusSendDisabled {
		warn("%s is disabled for sending.", target.path())
	}
	if target.topic != "" {
		warn("A topic accepts a message even when no subscription's filter matches it, and then drops it.")
		if !to.FanOut {
			if err == nil {
				err = b.checkTargeting(ctx, parseEntity(to.Address))
			}
			if err != nil {
				warn("The replay may reach other subscriptions than the one that failed: %v.", err)
			}
		}
	}
	return traits, unread
}

// checkTargeting returns why the target property may not keep a replay from the topic's other
// subscriptions. It sees only whether each of their rules mentions the property.
func (b *bus) checkTargeting(ctx context.Context, failed entity) error {
	subscriptions, err := b.namespace.management.subscriptions(ctx, failed.topic)
	if err != nil {
		return err
	}
	var unguarded []string
	for _, other := range subscriptions {
		if strings.EqualFold(other.SubscriptionName, failed.subscription) {
			continue
		}
		rules, err := b.namespace.management.rules(ctx, failed.topic, other.SubscriptionName)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(rules, func(rule admin.RuleProperties) bool { return !heeds(rule.Filter, b.settings.TargetProperty) }) {
			unguarded = append(unguarded, other.SubscriptionName)
		}
	}
	if unguarded != nil {
		return fmt.Errorf("a rule of %s does not look at %s", strings.Join(unguarded, ", "), b.settings.TargetProperty)
	}
	return nil
}

func heeds(filter admin.RuleFilter, property string) bool {
	switch filter := filter.(type) {
	case *admin.FalseFilter:
		return true
	case *admin.SQLFilter:
		return strings.Contains(strings.ToLower(filter.Expression), strings.ToLower(property))
	case *admin.CorrelationFilter:
		_, found := filter.ApplicationProperties[property]
		return found
	default:
		return false
	}
}
