package signin

import (
	"context"
	"crypto/sha256"
	"encoding/hex"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// Attempt is the secret of one sign-in, which the browser keeps until the provider sends it back.
// It is the PKCE verifier, and the state and the nonce are derived from it.
type Attempt string

func (a Attempt) derive(purpose string) string {
	sum := sha256.Sum256([]byte(purpose + " " + string(a)))
	return hex.EncodeToString(sum[:])
}

// ForBrowsers reports whether the settings allow a sign-in by redirect.
func (p *Provider) ForBrowsers() bool { return p != nil && p.settings.RedirectURL != "" }

func (p *Provider) flow(ctx context.Context) (*oauth2.Config, error) {
	provider, err := p.discover(ctx)
	if err != nil {
		return nil, err
	}
	scopes := p.settings.Scopes
	if scopes == nil {
		scopes = []string{"email", "profile"}
	}
	return &oauth2.Config{
		ClientID: p.settings.ClientID, ClientSecret: p.settings.ClientSecret, RedirectURL: p.settings.RedirectURL,
		Endpoint: provider.Endpoint(), Scopes: append([]string{oidc.ScopeOpenID}, scopes...),
	}, nil
}

// Begin returns where to send the browser.
func (p *Provider) Begin(ctx context.Context) (address string, _ Attempt, _ error) {
	flow, err := p.flow(ctx)
	if err != nil {
		return "", "", err
	}
	attempt := Attempt(oauth2.GenerateVerifier())
	return flow.AuthCodeURL(attempt.derive("state"), oauth2.S256ChallengeOption(string(attempt)), oidc.Nonce(attempt.derive("nonce"))), attempt, nil
}

// Finish trades the code that the browser came back with for an ID token.
func (p *Provider) Finish(ctx context.Context, attempt Attempt, state, code string) (credential string, _ error) {
	if attempt == "" || state != attempt.derive("state") {
		return "", refused("it was not begun in this browser, or took too long; try again")
	}
	flow, err := p.flow(ctx)
	if err != nil {
		return "", err
	}
	answer, err := flow.Exchange(oidc.ClientContext(ctx, p.client), code, oauth2.VerifierOption(string(attempt)))
	if err != nil {
		return "", refused("%.200v", err)
	}
	credential, _ = answer.Extra("id_token").(string)
	verified, err := p.verify(ctx, credential)
	if err != nil {
		return "", err
	}
	if verified.Nonce != attempt.derive("nonce") {
		return "", refused("the provider answered for another sign-in")
	}
	return credential, nil
}
