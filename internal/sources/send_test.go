package sources

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
)

type recordingBroker struct {
	broker.Broker

	sent broker.Outgoing
}

func (b *recordingBroker) Publish(_ context.Context, _ broker.Destination, message broker.Outgoing) error {
	b.sent = message
	return nil
}

func TestARewriteIsSentUnderItsNewIDInAFrameworksHeader(t *testing.T) {
	t.Parallel()
	recorder := &recordingBroker{}
	source := &Source{Broker: recorder}
	original := lazaret.Message{ID: "old", Body: []byte("{}"), Headers: []lazaret.Header{lazaret.StringHeader("ce_id", "old")}}
	call, err := source.Call(t.Context(), Subject{
		Case: lazaret.Case{ID: "c-1"}, Letter: lazaret.DeadLetter{Message: original},
		Terms: lazaret.Terms{Route: lazaret.Transform, Rewrite: &lazaret.Rewrite{JQ: "."}},
	})
	require.NoError(t, err)

	_, err = source.Send(t.Context(), Destination{}, call, lazaret.Origin{}, Stamp{})

	require.NoError(t, err)
	renamed := lazaret.StringHeader("ce_id", call.Published.ID)
	require.Equal(t, []lazaret.Header{renamed}, call.Published.Headers, "a rehearsal sees it too")
	require.Contains(t, recorder.sent.Stamp, renamed)
	require.Equal(t, "old", call.Message.Headers[0].Value)
}
