// Package client talks to a running Lazaret over its HTTP API. It links neither Temporal nor the store.
//
// A refusal comes back as a *lazaret.Refusal; test its kind with errors.Is.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/problem"
)

// Client acts as the holder of one token. It is safe for concurrent use.
type Client struct {
	// HTTP may be replaced before first use.
	HTTP *http.Client

	address, token string
}

// New returns a client of the server at that address, such as "http://127.0.0.1:8470".
func New(address, token string) *Client {
	return &Client{HTTP: http.DefaultClient, address: strings.TrimRight(address, "/"), token: strings.TrimSpace(token)}
}

type request struct {
	method, path   string
	query          url.Values
	body           []byte
	idempotencyKey string
}

func get[Out any](ctx context.Context, c *Client, path string, query url.Values) (Out, error) {
	return do[Out](ctx, c, request{method: http.MethodGet, path: path, query: query})
}

func post[Out, In any](ctx context.Context, c *Client, path string, in In) (out Out, _ error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	return do[Out](ctx, c, request{method: http.MethodPost, path: path, body: body})
}

func items[T any](list lazaret.List[T], err error) ([]T, error) { return list.Items, err }

// Ready returns nil if the server can do its work, and else why not. It needs no token.
func (c *Client) Ready(ctx context.Context) error {
	_, err := c.send(ctx, request{method: http.MethodGet, path: "/readyz"})
	return err
}

func do[Out any](ctx context.Context, c *Client, r request) (out Out, _ error) {
	body, err := c.send(ctx, r)
	if err != nil {
		return out, err
	}
	if err := json.Unmarshal(body, &out); err != nil {
		address, _ := url.Parse(c.address) // The request was made from it.
		return out, fmt.Errorf("%s does not answer as Lazaret does: %w", address.Host, err)
	}
	return out, nil
}

func (c *Client) send(ctx context.Context, r request) ([]byte, error) {
	address := c.address + r.path
	if len(r.query) > 0 {
		address += "?" + r.query.Encode()
	}
	req, err := http.NewRequestWithContext(ctx, r.method, address, bytes.NewReader(r.body))
	if err != nil || req.URL.Host == "" {
		return nil, lazaret.Refuse(lazaret.ErrInvalid, "the server's address must look like http://127.0.0.1:8470")
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	req.Header.Set("Content-Type", "application/json")
	if r.idempotencyKey != "" {
		req.Header.Set("Idempotency-Key", r.idempotencyKey)
	}
	response, err := c.HTTP.Do(req)
	if cause, ok := errors.AsType[*url.Error](err); ok && ctx.Err() == nil {
		return nil, lazaret.Refuse(lazaret.ErrUnavailable, "no answer from Lazaret at %s: %v", req.URL.Host, cause.Err)
	} else if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, lazaret.Refuse(lazaret.ErrUnavailable, "the answer from Lazaret at %s was cut short: %v", req.URL.Host, err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, refusalOf(response, body)
	}
	return body, nil
}

func refusalOf(response *http.Response, body []byte) error {
	var answer struct {
		Detail string `json:"detail"`
		Errors []struct {
			Message  string `json:"message"`
			Location string `json:"location"`
		} `json:"errors"`
	}
	if json.Unmarshal(body, &answer) != nil || answer.Detail == "" {
		answer.Detail = "the server answered " + response.Status
	}
	for _, cause := range answer.Errors {
		answer.Detail += "; " + cause.Location + ": " + cause.Message
	}
	return &lazaret.Refusal{Kind: problem.Kind(response.StatusCode), Message: answer.Detail}
}

// segment puts a name in a path. A workflow's id is given as its case's or plan's.
func segment(name string) string {
	return strings.ReplaceAll(url.PathEscape(lazaret.BareID(name)), ".", "%2E")
}
