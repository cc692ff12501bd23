package config

import "errors"

// RabbitMQ is a dead-letter queue on RabbitMQ.
type RabbitMQ struct {
	URL   string `yaml:"url"`
	Queue string `yaml:"queue"`
}

func (r *RabbitMQ) validate() error {
	if r.URL == "" || r.Queue == "" {
		return errors.New("url and queue are required")
	}
	return nil
}
