package kafka

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/lazaret-dlq/lazaret/config"
)

const clientID = "lazaret"

// connectionOptions are how any client reaches the cluster and signs in.
func connectionOptions(settings config.Kafka) ([]kgo.Opt, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(settings.Brokers...),
		kgo.ClientID(clientID),
		kgo.DisableClientMetrics(),
		// Few enough that a refused connection shows as itself, not as a timeout.
		kgo.RequestRetries(3),
	}
	if settings.TLS != nil {
		tlsConfig, err := loadTLS(*settings.TLS)
		if err != nil {
			return nil, fmt.Errorf("tls: %w", err)
		}
		options = append(options, kgo.DialTLSConfig(tlsConfig))
	}
	if settings.SASL != nil {
		mechanism, err := saslMechanism(*settings.SASL)
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.SASL(mechanism))
	}
	return options, nil
}

func loadTLS(settings config.KafkaTLS) (*tls.Config, error) {
	loaded := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: settings.ServerName}
	if settings.CAFile != "" {
		roots, err := os.ReadFile(settings.CAFile)
		if err != nil {
			return nil, fmt.Errorf("ca_file: %w", err)
		}
		loaded.RootCAs = x509.NewCertPool()
		if !loaded.RootCAs.AppendCertsFromPEM(roots) {
			return nil, fmt.Errorf("ca_file: %s holds no PEM certificate", settings.CAFile)
		}
	}
	if settings.CertFile != "" {
		certificate, err := tls.LoadX509KeyPair(settings.CertFile, settings.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("cert_file and key_file: %w", err)
		}
		loaded.Certificates = []tls.Certificate{certificate}
	}
	return loaded, nil
}

func saslMechanism(settings config.KafkaSASL) (sasl.Mechanism, error) {
	scramAuth := scram.Auth{User: settings.Username, Pass: settings.Password}
	switch settings.Mechanism {
	case config.SASLPlain:
		return plain.Auth{User: settings.Username, Pass: settings.Password}.AsMechanism(), nil
	case config.SASLScramSHA256:
		return scramAuth.AsSha256Mechanism(), nil
	case config.SASLScramSHA512:
		return scramAuth.AsSha512Mechanism(), nil
	}
	return nil, fmt.Errorf("sasl: unknown mechanism %q", settings.Mechanism)
}
