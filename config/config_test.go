package config_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
)

const typical = `sources:
  - name: notifications
    rabbitmq: {url: "${AMQP_URL}", queue: notifications.dlq}
    owner: équipe
    respond_within: 30m
    business_key: .order_id   # jq
    verify:
      timeout: 5m
      sql:
        driver: postgres
        dsn: ${AMQP_URL}
        query: |
          SELECT count(*) -- jobs: "all"
          FROM jobs WHERE id = $1
    hooks:
      reconcile: {url: "http://127.0.0.1:9000/reconcile"}
    approval: {approvers: 2, routes: {replay: {approvers: 1}}}
`

func TestSettingsAsPeopleSaveThem(t *testing.T) {
	const address = "amqp://a:p#ss\", x: {y}@mq/"
	t.Setenv("AMQP_URL", address)
	want, err := config.Parse([]byte(typical))
	require.NoError(t, err)
	source := want.Sources[0]
	require.Equal(t, []string{address, address, "équipe", ".order_id"}, []string{source.RabbitMQ.URL, source.Verify.SQL.DSN, source.Owner, source.BusinessKey})
	require.Equal(t, "SELECT count(*) -- jobs: \"all\"\nFROM jobs WHERE id = $1\n", source.Verify.SQL.Query)
	require.Equal(t, 30*time.Minute, source.RespondWithin.Std())
	require.Equal(t, []int{1, 2}, []int{source.Approval.For(lazaret.Replay).Approvers, source.Approval.For(lazaret.Discard).Approvers})

	utf16, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(typical)
	require.NoError(t, err)
	for _, saved := range []string{"\uFEFF" + typical, strings.ReplaceAll(typical, "\n", "\r\n"), utf16, "---\n" + typical + "\n\n"} {
		got, err := config.Parse([]byte(saved))
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

func TestNoSourcesMeansOnePushSource(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"", "# nothing yet\n", "sources:\n", config.Example} {
		settings, err := config.Parse([]byte(text))
		require.NoError(t, err)
		require.Len(t, settings.Sources, 1)
		require.Equal(t, config.DefaultSource, settings.Sources[0].Name)
	}
}

func TestAnEmptyFileIsRefused(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "lazaret.yaml")
	require.NoError(t, os.WriteFile(path, []byte("\n"), 0o600))
	_, err := config.Load(path)
	require.ErrorContains(t, err, "lazaret.yaml is empty")
}

func TestEachPartOfTheExampleIsValidWhenUncommented(t *testing.T) {
	for _, name := range []string{"SERVICEBUS", "SHOP_DB", "SLACK_WEBHOOK"} {
		t.Setenv(name, "https://example.test/x")
	}
	t.Setenv("AMQP_URL", "amqp://localhost")
	parts := regexp.MustCompile(`(?m)^ *# [a-z_]+:.*\n(?: *#  .*\n)*`).FindAllString(config.Example, -1)
	require.Greater(t, len(parts), 10)
	for _, part := range parts {
		_, err := config.Parse([]byte(strings.Replace(config.Example, part, strings.ReplaceAll(part, "# ", ""), 1)))
		require.NoError(t, err, part)
	}
}

func TestAMistakeIsNamed(t *testing.T) {
	t.Parallel()
	const hook = `{url: "http://127.0.0.1/x"}`
	for source, saying := range map[string]string{
		`name: a, verfy: {}`:                                                  `line 1: unknown field "verfy"`,
		`name: a, rabbitmq: {url: u, qeue: q}`:                                `unknown field "qeue"`,
		`name: a, hooks: {reconcil: ` + hook + `}`:                            `unknown field "reconcil"`,
		`name: a, approval: {routes: {replay: {aprovers: 2}}}`:                `unknown field "aprovers"`,
		`name: a, approval: {routes: {resend: {}}}`:                           `"resend" is not one of`,
		`name: a, name: b`:                                                    "already defined",
		`name: a}, {name: a`:                                                  "two sources are named",
		`name: a/b`:                                                           "must be 1 to 128 letters",
		`name: a, respond_within: 30`:                                         "is not a duration",
		`name: a, owner: "${LAZARET_TEST_UNSET}"`:                             "LAZARET_TEST_UNSET is not set",
		`name: a, verify: {}`:                                                 "exactly one of url, sql",
		`name: a, verify: {url: "localhost:9000"}`:                            "whole http:// or https:// address",
		`name: a, verify: {sql: {driver: sqlite, dsn: d, query: "SELECT 1"}}`: "has no $1",
		`name: a, destinations: {side: {queue: q}}`:                           "it has none",
		`name: a, standing_plans: [{name: r, owner: o, route: replay, when: {class: transient}}]`: "needs a verifier",
		`name: a, rabbitmq: {url: "amqp://x", queue: q}, sqs: {queue_url: "https://x/1/q"}`:       "has both",
	} {
		_, err := config.Parse([]byte("sources: [{" + source + "}]"))
		require.ErrorContains(t, err, saying)
	}
	_, err := config.Parse([]byte("sources: []\n---\nsources: []\n"))
	require.ErrorContains(t, err, "more than one YAML document")
	_, err = config.Parse([]byte("sources:\n  - name: a\n    rabbitmq: {url: \"amqp://a:s3cret@mq\", queue: [}\n"))
	require.ErrorContains(t, err, "line 3")
	require.NotContains(t, err.Error(), "s3cret")
}
