package servicebus

import (
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret/consumer"
)

func TestALostLockOrSessionIsGone(t *testing.T) {
	require.ErrorIs(t, markGone(&azservicebus.Error{Code: azservicebus.CodeLockLost}), consumer.ErrGone)

	away := markGone(&azservicebus.Error{Code: azservicebus.CodeConnectionLost})
	left := make(chan struct{})
	d := sessionDelivery{settled: make(chan again, 1), left: left}
	require.NotErrorIs(t, d.gone(t.Context(), away), consumer.ErrGone)
	close(left)
	require.ErrorIs(t, d.gone(t.Context(), away), consumer.ErrGone)
}
