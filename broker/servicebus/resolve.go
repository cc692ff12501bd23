package servicebus

import (
	"errors"
	"fmt"
	"strings"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
	"github.com/lazaret-dlq/lazaret/config"
)

const nameDestination = "set replay_to on the source, or name one of its destinations in the plan"

// Resolve implements broker.Broker.
func (b *bus) Resolve(origin lazaret.Origin, target config.Target) (broker.Destination, error) {
	failed := b.failedEntity(origin)
	if target == (config.Target{}) {
		switch {
		case b.settings.Transfer:
			// Its sender may have meant it for another entity than the one that it went through.
			return broker.Destination{}, errors.New("a transfer dead letter does not say where it was going: " + nameDestination)
		case failed == entity{}:
			return broker.Destination{}, errors.New("the dead letter does not say which entity it failed in: " + nameDestination)
		}
		target = config.Target{Queue: failed.queue, Topic: failed.topic}
	}
	path := target.Queue + target.Topic
	if target.Queue != "" && target.Topic != "" || strings.Contains(path, "$") || parseEntity(path).subscription != "" {
		return broker.Destination{}, errors.New("a message can be sent only to one queue or one topic, not to a subscription or a dead-letter queue")
	}
	to := broker.Destination{Name: fmt.Sprintf("%s://%s/%s", Kind, b.namespace.host, path), Address: path, Target: target}
	if target.Topic == "" {
		return to, nil
	}
	ownTopic := strings.EqualFold(target.Topic, failed.topic)
	if ownTopic {
		to.Address = failed.path()
	}
	if ownTopic && b.settings.TargetProperty != "" {
		to.Name += fmt.Sprintf(" (where %s = %s)", b.settings.TargetProperty, failed.subscription)
	} else {
		to.Name, to.FanOut = to.Name+" (every subscription)", true
	}
	return to, nil
}

// failedEntity is what the failed consumer reads, or zero if that is not known.
func (b *bus) failedEntity(origin lazaret.Origin) entity {
	switch {
	case origin.Broker == Kind && origin.Address != "":
		return parseEntity(origin.Address)
	case b.settings.Forwarded:
		return entity{}
	default:
		return b.entity
	}
}
