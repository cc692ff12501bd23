package kafka_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker/kafka"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/testsuite/brokertest"
)

// mutualTLS makes one self-signed certificate that serves as authority, server and client.
func mutualTLS(t *testing.T) (server *tls.Config, client config.KafkaTLS) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{DNSNames: []string{"kafka.test"}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	require.NoError(t, err)
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)

	contents := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey})...)
	file := filepath.Join(t.TempDir(), "kafka.pem")
	require.NoError(t, os.WriteFile(file, contents, 0o600))
	clients := x509.NewCertPool()
	require.True(t, clients.AppendCertsFromPEM(contents))
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    clients,
	}, config.KafkaTLS{CAFile: file, CertFile: file, KeyFile: file, ServerName: "kafka.test"}
}

func TestPublishesAndDrainsOverTLSWithEachMechanism(t *testing.T) {
	t.Parallel()
	for _, mechanism := range []string{config.SASLPlain, config.SASLScramSHA256, config.SASLScramSHA512} {
		t.Run(mechanism, func(t *testing.T) {
			t.Parallel()
			server, client := mutualTLS(t)
			f := newFixture(t, kfake.TLS(server), kfake.EnableSASL(), kfake.Superuser(mechanism, "lazaret", "right"))
			f.settings.TLS = &client
			f.settings.SASL = &config.KafkaSASL{Mechanism: mechanism, Username: "lazaret", Password: "right"}
			require.NoError(t, publish(t.Context(), f.open(t), workTopic, pushed("private")))

			f.settings.Topic, f.settings.OriginTopic = workTopic, ""
			require.Equal(t, "private", string(brokertest.StartDrain(t, f.open(t), nil).Next(t).Message.Body))
		})
	}
}

func TestAWrongPasswordIsNeverShown(t *testing.T) {
	t.Parallel()
	f := newFixture(t, kfake.EnableSASL(), kfake.Superuser(config.SASLPlain, "lazaret", "right"))
	f.settings.SASL = &config.KafkaSASL{Mechanism: config.SASLPlain, Username: "lazaret", Password: "hunter2"}

	err := publish(t.Context(), f.open(t), workTopic, pushed("private"))

	require.Error(t, err)
	require.NotErrorIs(t, err, lazaret.ErrUncertain)
	require.NotContains(t, err.Error(), "hunter2")
}

func TestABrokerWithAnUntrustedCertificateIsRefused(t *testing.T) {
	t.Parallel()
	server, _ := mutualTLS(t)
	_, stranger := mutualTLS(t)
	f := newFixture(t, kfake.TLS(server))
	f.settings.TLS = &stranger

	require.ErrorContains(t, brokertest.StartDrain(t, f.open(t), nil).Problem(t), "certificate")
}

func TestBadSettingsAreRefused(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*config.Kafka){
		"brokers and topic":  func(k *config.Kafka) { k.Brokers = nil },
		"not the name":       func(k *config.Kafka) { k.Topic = "a b" },
		"origin_topic":       func(k *config.Kafka) { k.OriginTopic = k.Topic },
		"target_header":      func(k *config.Kafka) { k.TargetHeader = &config.KafkaHeader{Name: "for"} },
		"mechanism":          func(k *config.Kafka) { k.SASL = &config.KafkaSASL{Mechanism: "GSSAPI"} },
		"username":           func(k *config.Kafka) { k.SASL = &config.KafkaSASL{Mechanism: config.SASLPlain} },
		"both cert_file":     func(k *config.Kafka) { k.TLS = &config.KafkaTLS{CertFile: "alone.pem"} },
		"no PEM certificate": func(k *config.Kafka) { k.TLS = &config.KafkaTLS{CAFile: os.DevNull} },
	} {
		source := config.Source{Name: "orders", Brokers: config.Brokers{Kafka: &config.Kafka{Brokers: []string{"kafka.test:9092"}, Topic: "dlt"}}}
		spoil(source.Kafka)
		_, err := config.Config{Sources: []config.Source{source}}.Complete()
		if err == nil {
			_, err = kafka.Adapter().Open(source)
		}
		require.ErrorContains(t, err, want)
	}
}

func TestAnEmptyTLSSectionTurnsTLSOn(t *testing.T) {
	t.Parallel()
	parsed, err := config.Parse([]byte(`sources: [{name: orders, kafka: {brokers: ["kafka.test:9093"], topic: dlt, tls: {}}}]`))

	require.NoError(t, err)
	require.Equal(t, &config.Kafka{Brokers: []string{"kafka.test:9093"}, Topic: "dlt", TLS: &config.KafkaTLS{}}, parsed.Sources[0].Kafka)
}
