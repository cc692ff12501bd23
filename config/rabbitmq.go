package config

import (
	"errors"
	"fmt"
)

// maxRabbitMQPrefetch is the most that a quorum queue lets one consumer hold.
const maxRabbitMQPrefetch = 2000

// RabbitMQ is a dead-letter queue on RabbitMQ.
type RabbitMQ struct {
	// URL is an amqp:// or amqps:// URI, with the user and the virtual host.
	URL string `yaml:"url"`
	// Queue is the dead-letter queue: a classic or a quorum queue that exists.
	Queue string `yaml:"queue"`
	// ManagementURL is the management plugin's address, such as "https://rabbit:15671". With it,
	// checks see the queues' arguments and policies. Its user defaults to URL's.
	ManagementURL string `yaml:"management_url"`
	// Prefetch is the most dead letters held in memory at once. The default is 500.
	Prefetch int `yaml:"prefetch"`
}

func (r *RabbitMQ) validate() error {
	if r.URL == "" || r.Queue == "" {
		return errors.New("url and queue are required")
	}
	if r.Prefetch < 0 || r.Prefetch > maxRabbitMQPrefetch {
		return fmt.Errorf("prefetch must be between 1 and %d", maxRabbitMQPrefetch)
	}
	return nil
}
