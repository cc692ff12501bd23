// Package hooks calls a team's verifiers and hooks, whether Go functions, HTTP or SQL.
package hooks

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
)

// maxAnswer is how many bytes of an answer are kept.
const maxAnswer = 16 << 10

// ErrErrored marks a hook that has finished with an error, and may have done part of its work.
var ErrErrored = errors.New("the hook failed")

// Caller calls verifiers and hooks. It is safe for concurrent use.
type Caller struct {
	signer *standardwebhooks.Webhook
	// asking keeps its connections. acting opens one for each effect: on a reused connection, a
	// request that the server never saw looks the same as one that it may have carried out.
	asking, acting *http.Client

	mu      sync.Mutex
	queries map[*config.SQL]*query
}

// NewCaller returns a caller that signs HTTP requests with the secret, in the form "whsec_<base64>".
func NewCaller(secret string) (*Caller, error) {
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return nil, errors.New("hook_secret must be whsec_ and then a key in base64")
	}
	return &Caller{signer: signer, asking: newClient(true), acting: newClient(false), queries: map[*config.SQL]*query{}}, nil
}

// Close closes the connections.
func (c *Caller) Close() (err error) {
	c.asking.CloseIdleConnections()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, q := range c.queries {
		err = errors.Join(err, q.db.Close())
	}
	return err
}

// Prepare finds the faults in a verifier's settings that need no connection to see.
func (c *Caller) Prepare(verifier *config.Verifier) error {
	if verifier == nil || verifier.SQL == nil {
		return nil
	}
	_, err := c.query(verifier.SQL)
	return err
}

// Ask returns the verifier's answer. A failure is the verdict NoAnswer, with the cause as evidence.
func (c *Caller) Ask(ctx context.Context, verifier *config.Verifier, call lazaret.Call) lazaret.Answer {
	if verifier == nil {
		return lazaret.Answer{Verdict: lazaret.NoVerifier}
	}
	answer, err := within(ctx, verifier.CallTimeout(), func(ctx context.Context) (lazaret.Answer, error) {
		switch {
		case verifier.Func != nil:
			return verifier.Func(ctx, call)
		case verifier.SQL != nil:
			return c.askSQL(ctx, verifier.SQL, call)
		}
		return c.askHTTP(ctx, verifier.URL, call)
	})
	if err == nil && !answer.Verdict.Answered() {
		err = fmt.Errorf("the verdict %.40q is none of confirmed, absent, superseded, inconsistent and unknown", answer.Verdict)
	}
	if err != nil {
		answer = lazaret.Answer{Verdict: lazaret.NoAnswer, Evidence: err.Error()}
	}
	answer.Evidence = answer.Evidence[:min(len(answer.Evidence), maxAnswer)]
	return answer
}

// Run calls a hook once. Its error is of the kinds that lazaret.Hook describes.
func (c *Caller) Run(ctx context.Context, hook *config.Hook, call lazaret.Call) (string, error) {
	answer, err := within(ctx, hook.CallTimeout(), func(ctx context.Context) (string, error) {
		if hook.Func != nil {
			return hook.Func(ctx, call)
		}
		answer, err := c.post(ctx, c.acting, hook.URL, call.IdempotencyKey, call)
		return string(answer), err
	})
	return answer[:min(len(answer), maxAnswer)], err
}

// Migrate runs a migration under the same guard as a hook.
func Migrate(ctx context.Context, migration lazaret.Migration, original lazaret.Message, limit time.Duration) ([]byte, error) {
	return within(ctx, limit, func(ctx context.Context) ([]byte, error) { return migration(ctx, original) })
}

// within runs a team's code, which may panic or ignore its context. Either leaves its effect unknown.
func within[T any](ctx context.Context, limit time.Duration, run func(context.Context) (T, error)) (value T, _ error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		var o outcome
		defer func() {
			if cause := recover(); cause != nil {
				o.err = fmt.Errorf("%w: panic: %v", lazaret.ErrUncertain, cause)
			}
			done <- o
		}()
		o.value, o.err = run(ctx)
	}()
	select {
	case o := <-done:
		if o.err == nil || ctx.Err() == nil && !errors.Is(o.err, context.DeadlineExceeded) {
			return o.value, o.err
		}
	case <-ctx.Done():
	}
	return value, fmt.Errorf("%w: no answer within %s", lazaret.ErrUncertain, lazaret.Duration(limit))
}
