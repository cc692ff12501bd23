//go:build services

package cluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret/testsuite/postgres"
)

// MutualName is the server name under which a secured server demands a client certificate too.
const MutualName = "mutual.test"

// Secured is a server whose frontend takes TLS alone, and checks API keys with Temporal's own authorizer.
type Secured struct {
	*Temporal
	// Server signs itself, and is what a client must trust. Client is the one that the server trusts.
	Server, Client Certificate

	signer *ecdsa.PrivateKey
}

// Certificate is two PEM files.
type Certificate struct{ Cert, Key string }

type security struct {
	Server, Client   Certificate
	MutualName, Keys string
}

// StartSecured is Start, with TLS and API keys.
func StartSecured(tb testing.TB, database *postgres.Server) *Secured {
	tb.Helper()
	s := &Secured{Server: NewCertificate(tb), Client: NewCertificate(tb), signer: newKey(tb)}
	keys := httptest.NewServer(&oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: s.signer.Public(), KeyID: "key", Algorithm: oidc.ES256}}})
	tb.Cleanup(keys.Close)
	authority, err := os.ReadFile(s.Server.Cert)
	require.NoError(tb, err)
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM(authority)
	s.Temporal = start(tb, database, &security{s.Server, s.Client, MutualName, keys.URL + "/keys"}, trust)
	return s
}

// APIKey returns a key with permissions such as "orders:write" or "temporal-system:admin".
func (s *Secured) APIKey(permissions ...string) string {
	claims, _ := json.Marshal(struct {
		Subject     string   `json:"sub"`
		Permissions []string `json:"permissions"`
	}{"test", permissions})
	return oidctest.SignIDToken(s.signer, "key", oidc.ES256, string(claims))
}

func newKey(tb testing.TB) *ecdsa.PrivateKey {
	tb.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(tb, err)
	return key
}

// NewCertificate makes one that signs itself, for 127.0.0.1 and MutualName.
func NewCertificate(tb testing.TB) Certificate {
	tb.Helper()
	key, dir := newKey(tb), tb.TempDir()
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		DNSNames: []string{MutualName}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(tb, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(tb, err)
	c := Certificate{filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")}
	require.NoError(tb, os.WriteFile(c.Cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600))
	require.NoError(tb, os.WriteFile(c.Key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	return c
}
