// Package amqpheaders knows the headers that matter when a RabbitMQ message is published again.
package amqpheaders

import "strings"

// OriginalRoutingKey is where Spring, and the consumer package, note the key of a message that they move.
const OriginalRoutingKey = "x-original-routingKey"

// ManagedByBroker reports the headers that RabbitMQ wrote, or that it would route by.
func ManagedByBroker(name string) bool {
	switch name {
	case "x-death", "x-opt-deaths", "x-delivery-count", "x-acquired-count", "CC", "BCC":
		return true
	default:
		return strings.HasPrefix(name, "x-first-death-") || strings.HasPrefix(name, "x-last-death-")
	}
}
