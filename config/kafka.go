package config

import (
	"errors"
	"slices"
)

// Kafka is a dead-letter topic on Apache Kafka.
type Kafka struct {
	// Brokers are the host:port addresses to start from.
	Brokers []string `yaml:"brokers"`
	// Topic is the dead-letter topic.
	Topic string `yaml:"topic"`
	// Group is the consumer group that records how far Lazaret has read. Nothing else may use it.
	// The default is "lazaret." and the topic.
	Group string `yaml:"group"`
	// OriginTopic is the topic that the records failed on. By default a framework's headers say.
	OriginTopic string `yaml:"origin_topic"`
	// TargetHeader is added to all that is published. Setting it states that the topic's other
	// consumer groups skip such records, so that a replay is no fan-out.
	TargetHeader *KafkaHeader `yaml:"target_header"`
	// IDHeader and TypeHeader name the headers that hold the application's message id and type,
	// which Kafka has no place for. The default is none.
	IDHeader   string `yaml:"id_header"`
	TypeHeader string `yaml:"type_header"`
	// KeepTimestamp gives a replay the dead letter's timestamp in place of the present time.
	KeepTimestamp bool `yaml:"keep_timestamp"`
	// TLS, even when empty, encrypts the connections.
	TLS  *KafkaTLS  `yaml:"tls"`
	SASL *KafkaSASL `yaml:"sasl"`
}

// KafkaHeader is a record header with a fixed value.
type KafkaHeader struct {
	Name  string `yaml:"name"`
	Value string `yaml:"value"`
}

// KafkaTLS is how brokers are trusted, and how Lazaret proves itself to them.
type KafkaTLS struct {
	// CAFile holds PEM certificates that replace the system's roots.
	CAFile string `yaml:"ca_file"`
	// CertFile and KeyFile hold a PEM client certificate and its key.
	CertFile string `yaml:"cert_file"`
	KeyFile  string `yaml:"key_file"`
	// ServerName is expected in every broker's certificate. The default is the host dialled.
	ServerName string `yaml:"server_name"`
}

// The SASL mechanisms.
const (
	SASLPlain       = "PLAIN"
	SASLScramSHA256 = "SCRAM-SHA-256"
	SASLScramSHA512 = "SCRAM-SHA-512"
)

// KafkaSASL is a user's credentials.
type KafkaSASL struct {
	// Mechanism is one of the constants above.
	Mechanism string `yaml:"mechanism"`
	Username  string `yaml:"username"`
	Password  string `yaml:"password"`
}

func (k *Kafka) validate() error {
	switch {
	case len(k.Brokers) == 0 || slices.Contains(k.Brokers, "") || k.Topic == "":
		return errors.New("brokers and topic are required")
	case k.OriginTopic == k.Topic:
		return errors.New("origin_topic is the topic that failed, not the dead-letter topic")
	case k.TargetHeader != nil && (k.TargetHeader.Name == "" || k.TargetHeader.Value == ""):
		return errors.New("target_header needs a name and a value")
	case k.TLS != nil && (k.TLS.CertFile == "") != (k.TLS.KeyFile == ""):
		return errors.New("tls: give both cert_file and key_file, or neither")
	case k.SASL != nil:
		return within("sasl", k.SASL.validate())
	}
	return nil
}

func (s *KafkaSASL) validate() error {
	if !slices.Contains([]string{SASLPlain, SASLScramSHA256, SASLScramSHA512}, s.Mechanism) {
		return errors.New("mechanism must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
	}
	if s.Username == "" || s.Password == "" {
		return errors.New("username and password are required")
	}
	return nil
}
