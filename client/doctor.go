package client

import (
	"context"

	"github.com/lazaret-dlq/lazaret"
)

// Doctor compares a page of the open cases and plans with Temporal, and mends what differs.
func (c *Client) Doctor(ctx context.Context, request lazaret.CheckupRequest) (lazaret.Checkup, error) {
	return post[lazaret.Checkup](ctx, c, "/v1/checkups", request)
}
