package main

import (
	"bufio"
	"context"
	"io"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/stretchr/testify/require"
)

func TestPrintsAConnectionStringThatReachesTheEntitiesNamed(t *testing.T) {
	t.Parallel()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	printed, out := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		err := run(ctx, strings.Fields("--listen 127.0.0.1:0 --queue carts,sessions --subscription events/billing,lock=30s --subscription events/audit"), out)
		out.CloseWithError(err)
		ended <- err
	}()
	line, err := bufio.NewReader(printed).ReadString('\n')
	require.NoError(t, err)
	client, err := azservicebus.NewClientFromConnectionString(strings.TrimSpace(line), nil)
	require.NoError(t, err)
	send := func(to string) error {
		sender, err := client.NewSender(to, nil)
		require.NoError(t, err)
		return sender.SendMessage(ctx, &azservicebus.Message{Body: []byte("hello")}, nil)
	}

	require.NoError(t, send("events"))
	receiver, err := client.NewReceiverForSubscription("events", "billing", nil)
	require.NoError(t, err)
	messages, err := receiver.PeekMessages(ctx, 1, nil)
	require.NoError(t, err)
	require.Len(t, messages, 1)
	require.ErrorContains(t, send("carts"), "SessionId")

	require.NoError(t, client.Close(ctx))
	stop()
	require.NoError(t, <-ended)
}

func TestNamesWhatIsWrongWithItsFlags(t *testing.T) {
	t.Parallel()
	for arguments, says := range map[string]string{
		"":                                 "--queue",
		"--queue a,fast":                   `unknown option "fast"`,
		"--queue a,lock=soon":              "a,lock=soon",
		"--queue a --queue A":              "exists already",
		"--subscription billing":           "TOPIC/NAME",
		"--queue a,forward-dead-letters=b": `no queue or topic "b"`,
	} {
		require.ErrorContains(t, run(t.Context(), strings.Fields("--listen 127.0.0.1:0 "+arguments), io.Discard), says)
	}
}
