package config

import "errors"

// ServiceBus is the dead-letter queue of an Azure Service Bus queue or subscription.
type ServiceBus struct {
	ConnectionString string `yaml:"connection_string"`
	Queue            string `yaml:"queue"`
}

func (s *ServiceBus) validate() error {
	if s.ConnectionString == "" || s.Queue == "" {
		return errors.New("connection_string and queue are required")
	}
	return nil
}
