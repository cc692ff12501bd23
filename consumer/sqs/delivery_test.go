package sqs

import (
	"errors"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/consumer"
	"github.com/lazaret-dlq/lazaret/internal/frameworks"
)

func TestOnlyADeadReceiptIsGone(t *testing.T) {
	for code, gone := range map[string]bool{"ReceiptHandleIsInvalid": true, "AWS.SimpleQueueService.MessageNotInflight": true, "InternalError": false} {
		require.Equal(t, gone, errors.Is(refusal([]types.BatchResultErrorEntry{{Code: &code}}), consumer.ErrGone), code)
	}
}

func TestAReplayLosesTheAttemptsOfAHandBack(t *testing.T) {
	message := lazaret.Message{Headers: []lazaret.Header{lazaret.StringHeader(handedBackAttribute, "{}")}}
	require.True(t, frameworks.Strip(message)(handedBackAttribute))
}
