package config

import (
	"errors"
	"time"

	"github.com/lazaret-dlq/lazaret"
)

// SQS is a dead-letter queue on Amazon SQS. Credentials come from the AWS SDK's usual places.
type SQS struct {
	// QueueURL is the dead-letter queue.
	QueueURL string `yaml:"queue_url"`
	// Region signs the requests. The default is the one in QueueURL, or else the SDK's.
	Region string `yaml:"region"`
	// Endpoint is where requests go. The default is the SDK's, or the host of QueueURL if that is
	// not a public address of SQS.
	Endpoint string `yaml:"endpoint"`
	// OriginQueue names the queue that a message failed on when SQS does not, as when an
	// application sends to the dead-letter queue itself.
	OriginQueue string `yaml:"origin_queue"`
	// IDAttribute and TypeAttribute name the attributes that hold the application's message id and
	// type, which SQS has no place for. The default is none.
	IDAttribute   string `yaml:"id_attribute"`
	TypeAttribute string `yaml:"type_attribute"`
	// VisibilityTimeout is how long a message stays hidden after Lazaret dies holding it.
	// The default is 30 seconds.
	VisibilityTimeout lazaret.Duration `yaml:"visibility_timeout"`
}

func (s *SQS) validate() error {
	if s.QueueURL == "" {
		return errors.New("queue_url is required")
	}
	if timeout := s.VisibilityTimeout.Std(); timeout != 0 && (timeout < time.Second || timeout > time.Hour) {
		return errors.New("visibility_timeout must be between 1s and 1h")
	}
	return nil
}
