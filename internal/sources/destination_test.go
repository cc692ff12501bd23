package sources

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
)

func TestAHooksPathIsHiddenButAChangeOfItIsSeen(t *testing.T) {
	t.Parallel()
	shown := endpoint("https://user:password@hooks.example/services/token?key=1", nil, "")

	require.Equal(t, "https://hooks.example", shown.Name)
	require.NotEqual(t, shown, endpoint("https://hooks.example/services/other?key=1", nil, ""))
	require.NotEqual(t, shown, endpoint("https://hooks.example/services/token?key=2", nil, ""))
}

type throttledBroker struct{ broker.Broker }

func (throttledBroker) Inspect(context.Context, broker.Destination) (broker.Traits, error) {
	return broker.Traits{}, errors.New("throttled")
}

func TestAFailedInspectionKeepsTheKnownDuplicateWindow(t *testing.T) {
	t.Parallel()
	source := &Source{Broker: throttledBroker{}, traits: map[string]inspection{"orders": {traits: broker.Traits{DuplicateWindow: time.Hour}}}}

	traits := source.Traits(t.Context(), Destination{Endpoint: lazaret.Endpoint{Name: "orders"}, Place: broker.Destination{Name: "orders"}})

	require.Equal(t, broker.Traits{DuplicateWindow: time.Hour, Hazards: []string{"the destination could not be inspected: throttled"}}, traits)
}
