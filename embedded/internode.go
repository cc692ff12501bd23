package embedded

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"time"

	"go.temporal.io/server/common/rpc/encryption"
)

const internodeName = "lazaret.internal"

// internodeTLS closes the history and matching ports, which have no authorizer, to other processes:
// both ends must hold a key that lives only in this one's memory.
type internodeTLS struct{ both *tls.Config }

func newInternodeTLS() (internodeTLS, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return internodeTLS{}, err
	}
	// The key ends with the process, so no clock may make it expire.
	template := &x509.Certificate{DNSNames: []string{internodeName}, NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return internodeTLS{}, err
	}
	certificate, err := x509.ParseCertificate(signed)
	if err != nil {
		return internodeTLS{}, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return internodeTLS{&tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{signed}, PrivateKey: private}},
		RootCAs:      trusted, ServerName: internodeName,
		ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
		MinVersion: tls.VersionTLS13, DynamicRecordSizingDisabled: true,
	}}, nil
}

func (i internodeTLS) GetInternodeServerConfig() (*tls.Config, error) { return i.both, nil }
func (i internodeTLS) GetInternodeClientConfig() (*tls.Config, error) { return i.both, nil }

// The frontend is on loopback and takes tokens, and there is no other cluster.

func (internodeTLS) GetFrontendServerConfig() (*tls.Config, error)            { return nil, nil }
func (internodeTLS) GetFrontendClientConfig() (*tls.Config, error)            { return nil, nil }
func (internodeTLS) GetRemoteClusterClientConfig(string) (*tls.Config, error) { return nil, nil }

func (internodeTLS) GetExpiringCerts(time.Duration) (expiring, expired encryption.CertExpirationMap, _ error) {
	return nil, nil, nil
}
