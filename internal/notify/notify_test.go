package notify_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/internal/hooks"
	"github.com/lazaret-dlq/lazaret/internal/notify"
)

func TestAlertmanagerSeesOneIdentityFromFiringToResolved(t *testing.T) {
	t.Parallel()
	type posted struct {
		Labels, Annotations map[string]string
		EndsAt              time.Time
	}
	requests := make(chan []posted, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var alerts []posted
		assert.Equal(t, "/prefix/api/v2/alerts", r.URL.Path)
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&alerts))
		requests <- alerts
	}))
	defer server.Close()
	caller, err := hooks.NewCaller("whsec_bm90IGEgcmVhbCBzZWNyZXQsIGp1c3QgYSB0ZXN0IQ==")
	require.NoError(t, err)
	send := func(alert lazaret.Alert) []posted {
		require.NoError(t, notify.Send(t.Context(), caller, config.Receiver{Alertmanager: server.URL + "/prefix/"}, []lazaret.Alert{alert}))
		return <-requests
	}

	alert := lazaret.Alert{Kind: lazaret.AlertNewGroup, Stage: lazaret.AlertFiring, Source: "orders", Subject: "g-1", Team: "mail", Criticality: lazaret.Critical}
	firing := send(alert)
	require.Equal(t, map[string]string{"alertname": "lazaret_new_group", "source": "orders", "subject": "g-1", "team": "mail", "severity": "critical"}, firing[0].Labels)
	require.Greater(t, time.Until(firing[0].EndsAt), notify.Refresh)

	alert.Stage, alert.EscalatedAt, alert.ClosedAt, alert.Evidence = lazaret.AlertResolved, time.Now(), time.Now(), "0 open"
	resolved := send(alert)
	require.Equal(t, firing[0].Labels, resolved[0].Labels)
	require.Equal(t, "true", resolved[1].Labels["escalated"])
	for _, ended := range resolved {
		require.True(t, ended.EndsAt.Equal(alert.ClosedAt))
		require.Equal(t, "0 open", ended.Annotations["evidence"])
	}
}
