//go:build services

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret/testsuite/binary"
	"github.com/lazaret-dlq/lazaret/testsuite/wait"
)

// promData is the part of Prometheus's answers to queries and about rules that is checked.
type promData struct {
	Result []json.RawMessage
	Groups []struct{ Rules []promRule }
}

type promRule struct{ Health string }

func TestPrometheusScrapesTheMetricsAndRunsTheRulesAndTheDashboardsQueries(t *testing.T) {
	t.Parallel()
	s := newSite(t, newBusiness(t).settings(""))
	s.importOne("m1")
	rules, err := filepath.Abs("../../deploy/prometheus-rules.yml")
	require.NoError(t, err)
	settings := s.Write("prometheus.yml", fmt.Sprintf(`{global: {scrape_interval: 1s, evaluation_interval: 1s}, rule_files: [%q],
  scrape_configs: [{job_name: lazaret, authorization: {credentials: %q}, static_configs: [{targets: [%q]}]}]}`,
		rules, s.NewUser("prometheus", "viewer").Token, strings.TrimPrefix(s.URL, "http://")))
	address := binary.FreeAddress(t)
	binary.Listening(t, s.Dir, address, "prometheus", "--config.file", settings, "--web.listen-address", address)

	get := func(path string) (promData, error) {
		response, err := http.Get("http://" + address + "/api/v1/" + path)
		require.NoError(t, err)
		defer response.Body.Close()
		var answer struct{ Data promData }
		if response.StatusCode != http.StatusOK {
			return answer.Data, fmt.Errorf("%s: %s", path, response.Status)
		}
		err = json.NewDecoder(response.Body).Decode(&answer)
		return answer.Data, err
	}
	query := func(expression string) (promData, error) { return get("query?query=" + url.QueryEscape(expression)) }
	wait.Equal(t, 1, func() int {
		data, _ := query(`lazaret_open_cases{source="orders"} == 1`) // It answers 503 until it is ready.
		return len(data.Result)
	})
	wait.Until(t, func() (promData, error) { return get("rules") }, func(data promData) bool {
		return len(data.Groups) == 1 && !slices.ContainsFunc(data.Groups[0].Rules, func(r promRule) bool { return r.Health != "ok" })
	})

	text, err := os.ReadFile("../../deploy/grafana-dashboard.json")
	require.NoError(t, err)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal(text, &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			_, err := query(strings.NewReplacer("$__rate_interval", "1m", "$__range", "1h").Replace(target.Expr))
			require.NoError(t, err)
		}
	}
}
