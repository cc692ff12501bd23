package e2e

import (
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/lazaret-dlq/lazaret/testsuite/binary"
	"github.com/lazaret-dlq/lazaret/testsuite/wait"
)

const tracedRecord = `{"failed_message": {"message_id": "m1", "correlation_id": "corr-7", "message_type": "OrderConfirmed", "payload": {"order": "order-5001"},
	"headers": {"traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"}},
	"failure": {"reason": "unsupported schema version", "description": "<b>bad</b> | [link](x)", "consumer_version": "1.7.2"}}`

func TestFromTheStatusScreenToTheReport(t *testing.T) {
	t.Parallel()
	b := newBusiness(t)
	b.fix()
	s := newSite(t, b.settings("")+"    capability: order confirmation\n    owner: mail-team\nalerts: {every: 50ms}\n")
	require.Contains(t, s.alice.Run("status"), "No case is open")
	s.alice.Run("import", s.Write("r.json", tracedRecord), "--source", "orders")
	group := s.awaitCases(1)[0].Group

	wait.Equal(t, true, func() bool { return strings.Contains(s.alice.Run("status"), "new_group") })
	require.Regexp(t, `order confirmation +1 +1 +order-5001, \d+s +mail-team`, s.alice.Run("status"))
	s.alice.Run("note", group, "fixed in 1.8.0")
	require.Regexp(t, `(?s)began with 1.7.2.*--route replay --dry-run.*fixed in 1.8.0`, s.alice.Run("show", group))
	require.Regexp(t, `OrderConfirmed +1 +1`, s.alice.Run("groups", "--by", "type"))

	s.bob.Run("approve", s.propose("--group", group, "--route", "replay").ID, "--wait")
	wait.Equal(t, true, func() bool {
		return strings.Contains(s.alice.Run("alerts", "--all"), "now group "+group+" has 0 open cases")
	})
	require.Contains(t, s.alice.Run("audit", "--person", "bob", "--route", "replay", "--since", "1h"), "bob approved")
	report := s.alice.Run("report", group)
	require.Regexp(t, `(?s)## Cause.*## Impact.*order confirmation.*## Timeline.*bob approved.*## Decisions.*deployed 1.8.0.*## Outcome.*0 open, 1 resolved`, report)
	require.Contains(t, report, `&lt;b&gt;bad&lt;/b&gt; \| \[link\](x)`)
	require.Contains(t, s.alice.Run("report", "m1"), "the verifier says confirmed")
}

func TestAReplayIsOneShortSpanLinkedToTheOriginalTraceAndLogsCarryItsIDs(t *testing.T) {
	t.Parallel()
	spans := make(chan *trace.Span, 100)
	otlp := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var export collector.ExportTraceServiceRequest
		body, _ := io.ReadAll(r.Body)
		assert.NoError(t, proto.Unmarshal(body, &export))
		for _, resource := range export.GetResourceSpans() {
			for _, scope := range resource.GetScopeSpans() {
				for _, span := range scope.GetSpans() {
					spans <- span
				}
			}
		}
	}))
	defer otlp.Close()
	b := newBusiness(t)
	b.fix()
	server := binary.New(t, program, b.settings(""))
	server.Env, server.Flags = append(server.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+otlp.URL), []string{"--log-format", "json"}
	s := open(t, server)
	s.alice.Run("import", s.Write("r.json", tracedRecord), "--source", "orders")
	c := s.awaitCases(1)[0]
	plan := s.propose(c.ID, "--route", "replay")
	s.bob.Run("approve", plan.ID, "--wait")
	s.Stop()

	require.Len(t, spans, 1)
	span := <-spans
	const original = "0af7651916cd43dd8448eb211c80319c"
	require.Equal(t, []string{"lazaret replay", original}, []string{span.GetName(), hex.EncodeToString(span.GetLinks()[0].GetTraceId())})
	require.NotEqual(t, original, hex.EncodeToString(span.GetTraceId()))
	require.Greater(t, span.GetStartTimeUnixNano(), uint64(plan.ProposedAt.UnixNano()), "no span is open while the case waits")

	var logged []string
	for line := range strings.Lines(s.Log()) {
		var entry struct {
			Msg, Case     string
			MessageID     string `json:"message_id"`
			CorrelationID string `json:"correlation_id"`
		}
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Case == c.ID && entry.MessageID == "m1" && entry.CorrelationID == "corr-7" {
			logged = append(logged, entry.Msg)
		}
	}
	require.Subset(t, logged, []string{"investigating", "effect", "resolved"})
}
