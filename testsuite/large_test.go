package testsuite_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
)

func TestALargeBodyIsTakenInShownAndReplayedExactly(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	body := `{"lines": "` + strings.Repeat("é<", 3<<20) + `", "order": "o1"}`
	// Its length is not told, as from a sender that streams.
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+"/v1/sources/orders/dead-letters",
		io.MultiReader(strings.NewReader(fmt.Sprintf(`{"failed_message": {"message_id": "m1", "payload": %s}}`, body))))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+s.Alice.Token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusCreated, response.StatusCode)

	detail := s.caseOf(t, "m1")
	require.Equal(t, "o1", detail.BusinessKey)
	require.True(t, bytes.Equal([]byte(body), detail.Evidence.Message.Body))
	require.Equal(t, lazaret.Tally{lazaret.OutcomeResolved: 1}, s.Recover(t, of(lazaret.Replay, detail.ID)).Progress.Outcomes)
	require.True(t, bytes.Equal([]byte(body), s.sent()[0].Message.Body))
}
