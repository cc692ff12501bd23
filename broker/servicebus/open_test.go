package servicebus

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret/config"
	double "github.com/lazaret-dlq/lazaret/testsuite/servicebus"
)

// scopeRecorder is an Entra ID identity that needs no network.
type scopeRecorder chan string

func (r scopeRecorder) GetToken(_ context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	select {
	case r <- options.Scopes[0]:
	default:
	}
	return azcore.AccessToken{Token: "token", ExpiresOn: time.Now().Add(time.Hour)}, nil
}

func TestEntraIDSignsInOverVerifiedTLS(t *testing.T) {
	t.Parallel()
	certified := httptest.NewTLSServer(nil) // for its loopback certificate
	certified.Close()
	trusted := x509.NewCertPool()
	trusted.AddCert(certified.Certificate())
	r := startRig(t, double.Options{TLS: &tls.Config{Certificates: certified.TLS.Certificates}}, double.QueueOptions{DuplicateWindow: time.Minute})
	r.put(ordersDead, plain("m1"))
	scopes := make(scopeRecorder, 1)
	settings := config.ServiceBus{Namespace: r.Address(), Credential: scopes, Queue: orders}
	require.ErrorContains(t, r.open(settings).Drain(patient(t), &healthSink{}), "certificate")

	settings.TLS = &tls.Config{RootCAs: trusted}
	source := r.open(settings)
	letter := r.captureOne(source)

	require.NoError(t, replay(t, source, letter, "replay-1"))
	require.Equal(t, 1, r.Count(orders))
	require.Equal(t, time.Minute, inspect(t, source, letter.Origin).DuplicateWindow)
	require.Equal(t, "https://servicebus.azure.net//.default", <-scopes)
}

func TestBadSettingsAreRefusedWithTheirCauseAndNoSecret(t *testing.T) {
	t.Parallel()
	const key = ";SharedAccessKeyName=k;SharedAccessKey=hunter2"
	const good = "Endpoint=sb://shop.invalid" + key
	for _, test := range []struct {
		settings config.ServiceBus
		says     string
	}{
		{config.ServiceBus{Queue: "q"}, "either connection_string or"},
		{config.ServiceBus{ConnectionString: good, Namespace: "shop.invalid", Queue: "q"}, "either connection_string or"},
		{config.ServiceBus{Namespace: good, Queue: "q"}, "host name"},
		{config.ServiceBus{ConnectionString: good, Credential: scopeRecorder(nil), Queue: "q"}, "goes with namespace"},
		{config.ServiceBus{ConnectionString: key, Queue: "q"}, "Endpoint"},
		{config.ServiceBus{ConnectionString: "Endpoint=sb://shop.invalid;SharedAccessKey=hunter2", Queue: "q"}, "SharedAccessKeyName"},
		{config.ServiceBus{ConnectionString: good + ";UseDevelopmentEmulator=hunter2", Queue: "q"}, "true or false"},
		{config.ServiceBus{ConnectionString: good}, "give one of"},
		{config.ServiceBus{ConnectionString: good, Topic: "t"}, "give one of"},
		{config.ServiceBus{ConnectionString: good, Queue: "q", Discover: "*"}, "give one of"},
		{config.ServiceBus{ConnectionString: good, Queue: "q/$DeadLetterQueue"}, "without $DeadLetterQueue"},
		{config.ServiceBus{ConnectionString: good, Queue: "q", Forwarded: true, Transfer: true}, "cannot both"},
		{config.ServiceBus{ConnectionString: good, Discover: "*", Forwarded: true}, "takes every message"},
		{config.ServiceBus{ConnectionString: good, Discover: "q["}, "discover"},
		{config.ServiceBus{ConnectionString: good, Queue: "q", TargetProperty: "a b"}, "target_property"},
	} {
		_, err := Adapter().Open(sourceOf(test.settings))
		require.ErrorContains(t, err, test.says)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
