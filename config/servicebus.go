package config

import (
	"crypto/tls"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
)

// ServiceBus is the dead-letter queue of an Azure Service Bus queue or subscription.
type ServiceBus struct {
	// ConnectionString signs in with a shared access key or signature.
	ConnectionString string `yaml:"connection_string"`
	// Namespace, such as "shop.servicebus.windows.net", signs in with Entra ID instead.
	Namespace string `yaml:"namespace"`
	// Credential is the identity for Namespace. The default is azidentity's DefaultAzureCredential.
	Credential azcore.TokenCredential `yaml:"-"`
	// TLS replaces the default settings of encrypted connections, to trust a private authority.
	TLS *tls.Config `yaml:"-"`

	// Queue, or Topic and Subscription, name the entity that the consumer reads.
	Queue        string `yaml:"queue"`
	Topic        string `yaml:"topic"`
	Subscription string `yaml:"subscription"`
	// Discover replaces them with a glob over queue names and "topic/Subscriptions/name" paths.
	// It ignores case, and its * also matches a slash.
	Discover string `yaml:"discover"`

	// Transfer reads the entity's transfer dead-letter queue in place of its ordinary one.
	Transfer bool `yaml:"transfer"`
	// Forwarded means that other entities forward their dead letters to this one. Every message
	// in the entity itself is then taken as a dead letter.
	Forwarded bool `yaml:"forwarded"`

	// TargetProperty is set to the subscription's name on a replay to its topic. The filter of
	// every subscription must let through only messages that lack it or that name the subscription.
	TargetProperty string `yaml:"target_property"`
	// FreshID gives each attempt a new message id, so that duplicate detection cannot drop it.
	// By default the id is kept, since consumers deduplicate on it.
	FreshID bool `yaml:"fresh_id"`
}

var serviceBusProperty = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.-]*$`)

// Path returns the entity's path: the queue, or "topic/Subscriptions/name".
func (s *ServiceBus) Path() string {
	if s.Topic == "" {
		return s.Queue
	}
	return s.Topic + "/Subscriptions/" + s.Subscription
}

// Covers reports whether s names, or matches, the dead-letter queue that entity names.
func (s *ServiceBus) Covers(entity *ServiceBus) bool {
	if s.host() != entity.host() || s.Transfer != entity.Transfer {
		return false
	}
	// Service Bus ignores case, and a star may cross slashes.
	flatten := func(text string) string { return strings.ReplaceAll(strings.ToLower(text), "/", "\x00") }
	matched, _ := path.Match(flatten(s.Discover), flatten(entity.Path())) // The pattern was validated.
	return matched || strings.EqualFold(s.Path(), entity.Path())
}

// sourceName does not depend on the pattern, so that an entity keeps its cases when patterns change.
func (s *ServiceBus) sourceName() string {
	name := strings.TrimSuffix(s.host(), ".servicebus.windows.net") + "/" + strings.Replace(s.Path(), "/Subscriptions/", "/", 1)
	if s.Transfer {
		name += "/transfer"
	}
	return strings.ToLower(name)
}

var serviceBusEndpoint = regexp.MustCompile(`(?i)Endpoint=\w+://([^/;]+)`)

func (s *ServiceBus) host() string {
	if endpoint := serviceBusEndpoint.FindStringSubmatch(s.ConnectionString); endpoint != nil {
		return strings.ToLower(endpoint[1])
	}
	return strings.ToLower(s.Namespace)
}

// Validate returns the first problem in the settings.
func (s *ServiceBus) Validate() error { return s.validate() }

func (s *ServiceBus) validate() error {
	switch {
	case (s.ConnectionString == "") == (s.Namespace == ""):
		return errors.New("give either connection_string or, for Entra ID, namespace")
	case strings.ContainsAny(s.Namespace, "/;= "):
		return errors.New("namespace is a host name, such as shop.servicebus.windows.net")
	case s.Credential != nil && s.Namespace == "":
		return errors.New("a credential goes with namespace, not with connection_string")
	case s.TargetProperty != "" && !serviceBusProperty.MatchString(s.TargetProperty):
		return errors.New("target_property must be a letter, then letters, digits, dots, dashes or underscores")
	}
	return s.validateEntity()
}

func (s *ServiceBus) validateEntity() error {
	named := 0
	for _, name := range []string{s.Queue, s.Topic, s.Discover} {
		if name != "" {
			named++
		}
	}
	switch {
	case named != 1 || (s.Topic == "") != (s.Subscription == ""):
		return errors.New("give one of: queue, topic with subscription, or discover")
	case strings.Contains(s.Queue+s.Topic+s.Subscription, "$"):
		return errors.New("name the entity that the consumer reads, without $DeadLetterQueue")
	case s.Forwarded && s.Transfer:
		return errors.New("forwarded and transfer cannot both be set")
	case s.Forwarded && s.Discover != "":
		return errors.New("forwarded takes every message of an entity, so name it rather than use discover")
	}
	if _, err := path.Match(s.Discover, ""); err != nil {
		return fmt.Errorf("discover: %w", err)
	}
	return nil
}
