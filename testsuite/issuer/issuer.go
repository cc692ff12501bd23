// Package issuer is a local OpenID Connect provider for tests.
package issuer

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
)

// ClientID is the audience of the tokens.
const ClientID = "lazaret"

// Claims is the content of an ID token.
type Claims struct {
	Issuer   string   `json:"iss"`
	Audience string   `json:"aud"`
	Subject  string   `json:"sub"`
	IssuedAt int64    `json:"iat"`
	Expires  int64    `json:"exp"`
	Email    string   `json:"email"`
	Verified bool     `json:"email_verified"`
	Groups   []string `json:"groups"`
	Nonce    string   `json:"nonce,omitempty"`
}

// Issuer is a running provider.
type Issuer struct {
	URL string
	// AtTheBrowser is whom a sign-in by redirect is for.
	AtTheBrowser Claims

	key *rsa.PrivateKey
	// asked holds each sign-in's query, by its code.
	asked sync.Map
}

// Start runs a provider until the test ends.
func Start(tb testing.TB) *Issuer {
	tb.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(tb, err)
	discovery := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "key", Algorithm: oidc.RS256}}}
	i, mux := &Issuer{key: key}, http.NewServeMux()
	mux.Handle("/", discovery)
	mux.HandleFunc("/auth", i.authorize)
	mux.HandleFunc("/token", i.exchange)
	server := httptest.NewServer(mux)
	tb.Cleanup(server.Close)
	i.URL = server.URL
	discovery.SetIssuer(i.URL)
	return i
}

// Person returns valid claims.
func (i *Issuer) Person(email string, groups ...string) Claims {
	return Claims{Issuer: i.URL, Audience: ClientID, Subject: email, IssuedAt: time.Now().Unix(), Expires: time.Now().Add(time.Hour).Unix(), Email: email, Verified: true, Groups: groups}
}

// Sign returns an ID token.
func (i *Issuer) Sign(claims Claims) string {
	text, _ := json.Marshal(claims)
	return oidctest.SignIDToken(i.key, "key", oidc.RS256, string(text))
}

func (i *Issuer) authorize(w http.ResponseWriter, r *http.Request) {
	code, query := rand.Text(), r.URL.Query()
	i.asked.Store(code, query)
	http.Redirect(w, r, query.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": {query.Get("state")}}.Encode(), http.StatusFound)
}

func (i *Issuer) exchange(w http.ResponseWriter, r *http.Request) {
	stored, _ := i.asked.LoadAndDelete(r.FormValue("code"))
	query, _ := stored.(url.Values)
	if query.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) {
		http.Error(w, "invalid_grant", http.StatusBadRequest)
		return
	}
	claims := i.AtTheBrowser
	claims.Nonce = query.Get("nonce")
	w.Header().Set("Content-Type", "application/x-www-form-urlencoded")
	_, _ = w.Write([]byte(url.Values{"access_token": {"unused"}, "id_token": {i.Sign(claims)}}.Encode()))
}
