//go:build services

package servicebus_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret/testsuite/servicebus"
)

func TestTheJavaScriptClientSendsDeadLettersAndReceives(t *testing.T) {
	s := newShop(t, servicebus.QueueOptions{})
	modules := os.Getenv("LAZARET_TEST_NODE_MODULES")
	require.DirExists(t, filepath.Join(modules, "@azure", "service-bus"),
		"install .ci/package.json with npm, and set LAZARET_TEST_NODE_MODULES to the absolute path of its node_modules")
	require.NoError(t, s.CreateTopic("events", servicebus.TopicOptions{}))
	require.NoError(t, s.CreateSubscription("events", "billing", servicebus.SubscriptionOptions{QueueOptions: servicebus.QueueOptions{RequiresSession: true}}))
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var complaints strings.Builder
	node := exec.CommandContext(ctx, "node", "testdata/client.js", s.ConnectionString())
	node.Env, node.Stderr = append(os.Environ(), "NODE_PATH="+modules), &complaints

	seen, err := node.Output()

	require.NoError(t, err, complaints.String())
	require.JSONEq(t, `{
		"queue": {
			"largeBodyLength": 100000, "peeked": ["bad"], "subject": "OrderConfirmed", "body": {"order": 5001}, "tenant": "acme",
			"deliveryCount": 1, "reason": "BadAddress", "description": "no street", "left": 0
		},
		"subscription": {"session": "cart-7", "body": "paid"}
	}`, string(seen))
	require.Zero(t, s.Count("orders")+s.DeadLetterCount("orders"))
	require.Equal(t, 1, s.DeadLetterCount(servicebus.SubscriptionPath("events", "billing")))
}
