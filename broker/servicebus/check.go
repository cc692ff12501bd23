package servicebus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/Azure/go-amqp"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
)

// checkup collects the findings about one source.
type checkup struct {
	*bus

	findings []broker.Finding
}

func (c *checkup) add(severity broker.Severity, text, fix string) {
	c.findings = append(c.findings, broker.Finding{Severity: severity, Text: text, Fix: fix})
}

// Check implements broker.Checker.
func (b *bus) Check(ctx context.Context) []broker.Finding {
	c := &checkup{bus: b}
	if host := b.namespace.hostname(); b.namespace.emulator && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		c.add(broker.Warning, "UseDevelopmentEmulator turns TLS off, and "+host+" is not this machine.",
			"Remove it from the connection string, unless that host is an emulator.")
	}
	switch {
	case b.settings.Discover != "":
		c.pattern(ctx)
	case c.reading(ctx):
		c.transferBacklog(ctx)
		c.replaying(ctx)
	}
	return c.findings
}

func (c *checkup) pattern(ctx context.Context) {
	switch entities, err := c.Discover(ctx); {
	case err != nil:
		c.add(broker.Problem, fmt.Sprintf("Cannot %v.", err), "Discovery needs the Manage right, or the role Azure Service Bus Data Owner.")
	case len(entities) == 0:
		c.add(broker.Warning, fmt.Sprintf("No queue or subscription matches %q.", c.settings.Discover), "")
	default:
		c.add(broker.OK, fmt.Sprintf("Queues and subscriptions that match %q: %d.", c.settings.Discover, len(entities)), "")
	}
}

// reading reports whether the broker was reached, so that further checks make sense.
func (c *checkup) reading(ctx context.Context) bool {
	r, err := c.newReceiver()
	if err == nil {
		defer r.connection.close() //nolint:contextcheck // It must close after ctx has ended too.
		_, err = r.peek(ctx, 0, 1)
	}
	if err == nil {
		c.add(broker.OK, fmt.Sprintf("Can read %s on %s.", c.readPath(), c.namespace.host), "")
		return true
	}
	condition, fix := conditionOf(err), ""
	switch condition {
	case amqp.ErrCondUnauthorizedAccess:
		fix = "Check the credentials, and grant the Listen right or the role Azure Service Bus Data Receiver."
	case amqp.ErrCondNotFound:
		fix = "Check the names of the queue, or of the topic and the subscription."
	case amqp.ErrCondNotAllowed:
		fix = "If the entity forwards its dead letters, name the queue that gets them and set forwarded: true. That queue must not require sessions."
		if settings, _ := c.namespace.management.settings(ctx, c.entity); settings.forwardDeadLettersTo != "" {
			fix = fmt.Sprintf("It forwards its dead letters to %s. Name that queue instead, and set forwarded: true.", settings.forwardDeadLettersTo)
		}
	}
	c.add(broker.Problem, fmt.Sprintf("Cannot %v", err), fix)
	return condition == amqp.ErrCondUnauthorizedAccess
}

func (c *checkup) transferBacklog(ctx context.Context) {
	if counts, _ := c.namespace.management.counts(ctx, c.entity); counts.transferDeadLetters > 0 && !c.settings.Transfer {
		c.add(broker.Warning,
			fmt.Sprintf("This source does not read the transfer dead-letter queue of %s, which holds %d.", c.entity.path(), counts.transferDeadLetters),
			"Add a source for the same entity with transfer: true.")
	}
}

func (c *checkup) replaying(ctx context.Context) {
	to, err := c.Resolve(lazaret.Origin{}, c.replayTo)
	switch {
	case err != nil && c.settings.Forwarded:
		c.add(broker.OK, "A replay goes to whichever entity forwarded the dead letter. Rights on those were not checked.", "")
		return
	case err != nil:
		c.add(broker.Warning, fmt.Sprintf("A replay has nowhere to go by default: %v.", err), "")
		return
	}
	target := entity{queue: to.Target.Queue, topic: to.Target.Topic}
	if sender, err := c.senders.acquire(ctx, target.path()); err != nil {
		c.add(broker.Problem, fmt.Sprintf("Cannot send to %s: %v.", target.path(), notSent(err)),
			"A replay needs the entity to exist, and the Send right or the role Azure Service Bus Data Sender on it.")
	} else {
		sender.users.Done()
		c.add(broker.OK, fmt.Sprintf("Can send to %s.", target.path()), "")
	}
	c.duplicateDetection(ctx, target)
	if target.topic != "" {
		c.fanOut(ctx, to)
	}
}

func (c *checkup) duplicateDetection(ctx context.Context, target entity) {
	switch settings, err := c.namespace.management.settings(ctx, target); {
	case errors.Is(err, errNoEntity):
	case errors.Is(err, errOtherKind):
		c.add(broker.Problem, fmt.Sprintf("%s is not what the settings say: %v.", target.path(), err), "Swap queue and topic in the settings.")
	case c.settings.FreshID:
		c.add(broker.OK, "Each attempt gets a new message id, so duplicate detection cannot drop it.", "")
	case err != nil:
		c.add(broker.Warning,
			fmt.Sprintf("Cannot tell whether %s detects duplicates, which would silently drop a replay: %v.", target.path(), err),
			"Grant the Manage right or the role Azure Service Bus Data Owner. If detection is on, fresh_id: true also works.")
	case settings.duplicateWindow > 0:
		c.add(broker.Warning,
			fmt.Sprintf("%s drops a message id that it has seen in the last %s, so a replay waits that long.", target.path(), lazaret.Duration(settings.duplicateWindow)),
			"To replay at once, set fresh_id: true, provided that consumers do not deduplicate on the message id.")
	default:
		c.add(broker.OK, target.path()+" does not detect duplicates.", "")
	}
}

func (c *checkup) fanOut(ctx context.Context, to broker.Destination) {
	property := cmp.Or(c.settings.TargetProperty, "replay_for")
	filter := fmt.Sprintf("add to every rule of every subscription of %s the condition: [%[2]s] IS NULL OR [%[2]s] = '<that subscription's name>'", to.Target.Topic, property)
	if to.FanOut {
		c.add(broker.Warning,
			fmt.Sprintf("A replay goes to the topic %s and reaches every subscription that matches, so a plan must accept the fan-out.", to.Target.Topic),
			fmt.Sprintf("Set replay_to to a queue that only this consumer reads. Or set target_property: %s, and %s.", property, filter))
		return
	}
	if err := c.checkTargeting(ctx, c.entity); err != nil {
		c.add(broker.Warning, fmt.Sprintf("A replay may reach other subscriptions than %s: %v.", c.entity.subscription, err),
			fmt.Sprintf("Where it is missing, %s.", filter))
		return
	}
	c.add(broker.OK, fmt.Sprintf("Every rule of the other subscriptions of %s looks at %s.", to.Target.Topic, property), "")
}
