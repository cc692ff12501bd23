package telemetry

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/lazaret-dlq/lazaret"
)

// StartEffect starts the span of one try of an effect, on the global provider. It is the root of a
// trace of its own, linked to the failed message's: that one ended long ago, and a case may wait for days.
func StartEffect(ctx context.Context, call lazaret.Call, destination string) (_ context.Context, end func(result string, failed bool)) {
	ctx, span := otel.Tracer("github.com/lazaret-dlq/lazaret").Start(ctx, "lazaret "+string(call.Route),
		trace.WithNewRoot(), trace.WithSpanKind(trace.SpanKindProducer), trace.WithLinks(originalTrace(call.Message)...),
		trace.WithAttributes(
			attribute.String("lazaret.case.id", call.CaseID), attribute.String("lazaret.plan.id", call.PlanID),
			attribute.String("lazaret.source", call.Source), attribute.String("messaging.destination.name", destination),
			attribute.String("messaging.message.id", strings.ToValidUTF8(call.Message.ID, "\uFFFD")),
		))
	return ctx, func(result string, failed bool) {
		if span.SetAttributes(attribute.String("lazaret.result", result)); failed {
			span.SetStatus(codes.Error, result) // The error's own text may quote the message.
		}
		span.End()
	}
}

func originalTrace(message lazaret.Message) []trace.Link {
	// Azure's clients write the same W3C value under a name of their own.
	for _, name := range []string{"traceparent", "Diagnostic-Id", "ce_traceparent"} {
		header, _ := message.Header(name)
		found := trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": header.Value}))
		if found.IsValid() {
			return []trace.Link{{SpanContext: found}}
		}
	}
	return nil
}
