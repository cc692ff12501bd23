package triage_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/triage"
)

func TestClassOfAnError(t *testing.T) {
	for want, texts := range map[lazaret.Class][]string{
		lazaret.ClassTransient: {
			"HTTP 429", "payment gateway returned 503", "context deadline exceeded", "read ECONNRESET",
			`Post "https://example.com/charges": dial tcp 10.0.0.7:443: i/o timeout`,
			"rpc error: code = Unavailable desc = no healthy upstream", "14 UNAVAILABLE: no connection",
			"rpc error: code = ResourceExhausted desc = quota", "10 ABORTED: contention", "failed (SQLSTATE 40001)",
			"java.net.SocketTimeoutException", "ProvisionedThroughputExceededException: slow", "TypeError: fetch failed",
			"panic: connection refused", `{"error": "timeout"}`, "payment: fetch failed: ECONNREFUSED", "status = StatusCode.UNAVAILABLE",
			"NewConnectionError('Failed to establish: [Errno 111] Connection refused')",
		},
		lazaret.ClassDeterministic: {
			"HTTP 400: invalid timeout", "json: cannot unmarshal string into Go value of type int",
			`field "timeout" is required`, "3 INVALID_ARGUMENT: bad sku", "1 validation error for Order",
			"decode DeliveryAddress: field 4 has wire type 2, want 0",
		},
		lazaret.ClassConsumerDefect: {
			"KeyError: 'timeout'", "HTTP 401", "panic: boom", "rpc error: code = PermissionDenied desc = no",
			"TimeoutException: gave up\nCaused by: java.lang.NullPointerException",
		},
		lazaret.ClassBusinessState: {
			"HTTP 409", "order 7 not found", "ORA-00001: failed", "HTTP 400: insufficient funds", "ORDER_ALREADY_SHIPPED",
			"shop.OrderAlreadyShippedException: 7\nCaused by: java.lang.NullPointerException",
			"rpc error: code = NotFound desc = order", "5 NOT_FOUND: order",
		},
		lazaret.ClassUncertainEffect: {
			"timeout after the payment request was sent", "POST https://example.com/orders returned 504",
			"refund 7: connection reset by peer", "PaymentTimeoutException", "outcome unknown",
			"charge: attempt 1 timed out, attempt 2: connection refused", `Post "https://example.com/orders": EOF`,
		},
		lazaret.ClassObsolete: {"superseded by version 9", "StaleEventException: 7"},
		lazaret.ClassUnknown: {
			"", "something broke", "the hispanic catalogue is sparse", "geofence crossed", "order 503 is odd",
			"query returned 500 rows", "ContentTypeError: odd", "GET /timeout went oddly", "odd result, timeout=30",
			"this is not transient", "NonTransientException", "sessionTimeout is odd", "the message was not superseded",
		},
	} {
		for _, text := range texts {
			t.Run(text, func(t *testing.T) {
				class, why := triage.Classify(described(text))
				require.Equal(t, want, class, why)
			})
		}
	}
}

func TestClassFromTheOtherFields(t *testing.T) {
	for _, test := range []struct {
		failure lazaret.Failure
		class   lazaret.Class
		why     string
	}{
		{lazaret.Failure{BrokerReason: "TTLExpiredException"}, lazaret.ClassTransient, "expired"},
		{lazaret.Failure{Reason: "TTLExpiredException"}, lazaret.ClassTransient, "expired"},
		{lazaret.Failure{BrokerReason: "MaximumEventAgeInSeconds"}, lazaret.ClassTransient, "expired"},
		{lazaret.Failure{BrokerReason: "maxlen"}, lazaret.ClassTransient, "full"},
		{lazaret.Failure{BrokerReason: "Session ID is null."}, lazaret.ClassDeterministic, "cannot deliver"},
		{lazaret.Failure{BrokerReason: "MaxDeliveryCountExceeded"}, lazaret.ClassUnknown, "gave up"},
		{lazaret.Failure{BrokerReason: "MaxReceiveCountExceeded"}, lazaret.ClassUnknown, "gave up"},
		{lazaret.Failure{BrokerReason: "delivery_limit", Description: "HTTP 503"}, lazaret.ClassTransient, "HTTP 503"},
		{lazaret.Failure{BrokerReason: "expired", Description: "HTTP 422"}, lazaret.ClassDeterministic, "HTTP 422"},
		{lazaret.Failure{BrokerReason: "rejected"}, lazaret.ClassUnknown, "rejected"},
		{lazaret.Failure{BrokerReason: "LambdaInvocationFailed", BrokerDescription: "HTTP status 429"}, lazaret.ClassTransient, "HTTP 429"},
		{lazaret.Failure{ExceptionType: "System.NullReferenceException"}, lazaret.ClassConsumerDefect, "NullReferenceException"},
		{lazaret.Failure{Reason: "http_503"}, lazaret.ClassTransient, "HTTP 503"},
		{lazaret.Failure{Reason: "DownstreamTimeout"}, lazaret.ClassTransient, "timeout"},
		{lazaret.Failure{Reason: "unsupported schema version", Description: "timeout"}, lazaret.ClassDeterministic, "schema"},
		{lazaret.Failure{Reason: "transient", Description: "charge timed out"}, lazaret.ClassUncertainEffect, "may have taken effect"},
	} {
		class, why := triage.Classify(test.failure)
		require.Equal(t, test.class, class, "%+v", test.failure)
		require.Contains(t, why, test.why)
	}
}
