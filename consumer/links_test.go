package consumer_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAServiceLinksOnlyItsOwnBroker(t *testing.T) {
	clients := map[string]string{"./servicebus": "github.com/Azure/", "./rabbitmq": "amqp091-go", "./sqs": "github.com/aws/", "./kafka": "franz-go"}
	for _, folder := range []string{".", "./inbox", "./servicebus", "./rabbitmq", "./sqs", "./kafka"} {
		listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps", folder).Output()
		require.NoError(t, err)
		for _, heavy := range []string{"go.temporal.io", "lazaret/internal/store", "modernc.org", "jackc/pgx"} {
			require.NotContains(t, string(listed), heavy, folder)
		}
		for owner, client := range clients {
			require.Equal(t, owner == folder, strings.Contains(string(listed), client), "%s and %s", folder, client)
		}
	}
}
