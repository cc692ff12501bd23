package frameworks_test

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/frameworks"
)

// headers takes names and raw values in turn, and types them as a broker without types does.
func headers(pairs ...string) []lazaret.Header {
	var all []lazaret.Header
	for pair := range slices.Chunk(pairs, 2) {
		header := lazaret.StringHeader(pair[0], pair[1])
		if !utf8.ValidString(header.Value) {
			header.Type, header.Value = lazaret.TypeBytes, base64.StdEncoding.EncodeToString([]byte(header.Value))
		}
		all = append(all, header)
	}
	return all
}

// read returns the completed letter without its headers.
func read(letter lazaret.DeadLetter, with []lazaret.Header) lazaret.DeadLetter {
	letter.Message.Headers = with
	frameworks.Read(&letter)
	letter.Message.Headers = nil
	return letter
}

func inOrders(partition int32, offset int64) lazaret.Origin {
	return lazaret.Origin{Address: "orders", Partition: &partition, Sequence: &offset}
}

const (
	partition49  = "\x00\x00\x00\x31"
	offset256    = "\x00\x00\x00\x00\x00\x00\x01\x00"
	javaStack    = "org.springframework.ListenerExecutionFailedException: failed\n\tat a.B\nCaused by: a.Middle: m\n\tat c.D\nCaused by: shop.Bad$Address: boom\n\t... 3 more"
	rebusDetails = "2 unhandled exceptions: 1/2/2027 10:30:00 AM +00:00: System.TimeoutException: slow\r\n   at Shop.Handle()\r\n\r\n" +
		"1/2/2027 10:30:01 AM +00:00: Shop.AddressException: boom: System.FormatException: bad\r\n   at Shop.Handle()"
)

var failedAt = time.Date(2027, 1, 2, 10, 30, 0, 123_000_000, time.UTC)

// samples has a failed message of each framework. A replay must lose all of failure, and none of rest.
var samples = map[string]struct {
	failure, rest []lazaret.Header
	want          lazaret.DeadLetter
}{
	"any consumer": {
		failure: headers("lazaret-consumer", "notifier", "lazaret-consumer-version", "1.7.2", "lazaret-failure-reason", "decode", "lazaret-failure-description", "boom"),
		rest:    headers("lazaret-contract", "order.v2", "lazaret-causation-id", "c0", lazaret.HeaderReplayID, "r1"),
		want: lazaret.DeadLetter{
			Message: lazaret.Message{Contract: "order.v2", CausationID: "c0"},
			Failure: lazaret.Failure{Consumer: "notifier", ConsumerVersion: "1.7.2", Reason: "decode", Description: "boom"},
		},
	},
	"NServiceBus": {
		failure: headers(
			"NServiceBus.ExceptionInfo.ExceptionType", "Shop.AddressException", "NServiceBus.ExceptionInfo.Message", "boom",
			"NServiceBus.ExceptionInfo.StackTrace", "stack", "NServiceBus.ExceptionInfo.Data.Key", "v", "NServiceBus.FailedQ", "orders",
			"NServiceBus.TimeOfFailure", "2027-01-02 10:30:00:123000 Z", "NServiceBus.ProcessingEndpoint", "Sales", "NServiceBus.Retries", "3"),
		rest: headers(
			"NServiceBus.MessageId", "m1", "NServiceBus.CorrelationId", "c1", "NServiceBus.RelatedTo", "c0",
			"NServiceBus.EnclosedMessageTypes", "Shop.OrderPlaced, Shop, Version=1.0.0.0;Shop.IEvent, Shop"),
		want: lazaret.DeadLetter{
			Message: lazaret.Message{ID: "m1", Type: "Shop.OrderPlaced", CorrelationID: "c1", CausationID: "c0"},
			Failure: lazaret.Failure{
				ExceptionType: "Shop.AddressException", Description: "boom", StackTrace: "stack", Consumer: "Sales",
				FirstFailedAt: failedAt, LastFailedAt: failedAt,
			},
			Origin: lazaret.Origin{Address: "orders"},
		},
	},
	"NServiceBus on SQS": {
		rest: headers("NServiceBus.AmazonSQS.Headers", `{"NServiceBus.MessageId": "m1", "NServiceBus.ReplyToAddress": null, "NServiceBus.FailedQ": "orders"}`),
		want: lazaret.DeadLetter{Message: lazaret.Message{ID: "m1"}, Origin: lazaret.Origin{Address: "orders"}},
	},
	"MassTransit": {
		failure: append(headers(
			"MT-Reason", "fault", "MT-Fault-ExceptionType", "Shop.AddressException", "MT-Fault-Message", "boom", "MT-Fault-StackTrace", "stack",
			"MT-Fault-InputAddress", "rabbitmq://rabbit/shop/orders?durable=true", "MT-Fault-ConsumerType", "Shop.Notifier",
			"MT-Fault-Timestamp", "2027-01-02T10:30:00.1230000Z", "MT-Fault-MessageType", "Shop.OrderPlaced", "MT-Redelivery-Count", "1"),
			lazaret.Header{Name: "MT-Fault-RetryCount", Type: "int32", Value: "4"}),
		rest: headers("MessageId", "m1", "MT-Fault-Address", "queue:faults"),
		want: lazaret.DeadLetter{
			Message: lazaret.Message{ID: "m1", Type: "Shop.OrderPlaced"},
			Failure: lazaret.Failure{
				ExceptionType: "Shop.AddressException", Description: "boom", StackTrace: "stack", Consumer: "Shop.Notifier",
				Attempts: 5, FirstFailedAt: failedAt, LastFailedAt: failedAt,
			},
			Origin: lazaret.Origin{Address: "orders"},
		},
	},
	"MassTransit with no consumer for the type": {
		failure: headers("MT-Reason", "dead-letter"),
		rest:    headers("MT-MessageType", "urn:message:Shop:OrderPlaced;urn:message:Shop:IEvent"),
		want:    lazaret.DeadLetter{Message: lazaret.Message{Type: "Shop:OrderPlaced"}, Failure: lazaret.Failure{Reason: "dead-letter"}},
	},
	"Rebus": {
		failure: headers("rbs2-error-details", rebusDetails, "rbs2-source-queue", "orders", "rbs2-delivery-count", "5"),
		rest:    headers("rbs2-msg-id", "m1", "rbs2-msg-type", "Shop.OrderPlaced, Shop"),
		want: lazaret.DeadLetter{
			Message: lazaret.Message{ID: "m1", Type: "Shop.OrderPlaced"},
			Failure: lazaret.Failure{
				ExceptionType: "Shop.AddressException", Description: "boom: System.FormatException: bad", StackTrace: rebusDetails, Attempts: 2,
			},
			Origin: lazaret.Origin{Address: "orders"},
		},
	},
	"Wolverine": {
		failure: headers(
			"exception-type", "Shop.AddressException", "exception-message", "boom", "exception-stack", "stack", "attempts", "3",
			"failed-at", "1798885800123", "original-destination", "kafka://topic/orders", "original-partition", "2", "original-offset", "77",
			"wolverine-kafka-retry-tier", "1"),
		rest: headers("id", "m1", "message-type", "order-placed"),
		want: lazaret.DeadLetter{
			Message: lazaret.Message{ID: "m1", Type: "order-placed"},
			Failure: lazaret.Failure{
				ExceptionType: "Shop.AddressException", Description: "boom", StackTrace: "stack",
				Attempts: 3, FirstFailedAt: failedAt, LastFailedAt: failedAt,
			},
			Origin: inOrders(2, 77),
		},
	},
	"Spring AMQP through an exchange": {
		failure: headers("x-exception-message", "boom", "x-exception-stacktrace", javaStack, "x-original-exchange", "events", "x-original-routingKey", "order.placed"),
		want:    lazaret.DeadLetter{Failure: lazaret.Failure{ExceptionType: "shop.Bad$Address", Description: "boom", StackTrace: javaStack}},
	},
	"Spring AMQP through the default exchange": {
		failure: headers("x-exception-stacktrace", "shop.Bad: boom", "x-original-exchange", "", "x-original-routingKey", "orders", "retry-count", "2"),
		want:    lazaret.DeadLetter{Failure: lazaret.Failure{ExceptionType: "shop.Bad", StackTrace: "shop.Bad: boom"}, Origin: lazaret.Origin{Address: "orders"}},
	},
	"Spring Cloud Stream on Kafka": {
		failure: headers("x-exception-fqcn", "shop.Bad", "x-original-topic", "orders", "x-original-partition", partition49, "x-original-offset", offset256),
		want:    lazaret.DeadLetter{Failure: lazaret.Failure{ExceptionType: "shop.Bad"}, Origin: inOrders(49, 256)},
	},
	"Spring Kafka": {
		failure: headers(
			"kafka_dlt-exception-fqcn", "spring.Wrapper", "kafka_dlt-exception-cause-fqcn", "shop.Bad", "kafka_dlt-exception-message", "boom",
			"kafka_dlt-exception-stacktrace", "stack", "kafka_dlt-original-topic", "orders", "kafka_dlt-original-consumer-group", "billing",
			"kafka_dlt-original-partition", partition49, "kafka_dlt-original-offset", offset256, "springDeserializerExceptionValue", "\xac\xed"),
		rest: headers("__TypeId__", "shop.OrderPlaced", "spring_json_header_types", "{}"),
		want: lazaret.DeadLetter{
			Message: lazaret.Message{Type: "shop.OrderPlaced"},
			Failure: lazaret.Failure{ExceptionType: "shop.Bad", Description: "boom", StackTrace: "stack", Consumer: "billing"},
			Origin:  inOrders(49, 256),
		},
	},
	"Spring Kafka retry topics": {
		failure: headers(
			"kafka_exception-fqcn", "shop.Bad", "kafka_exception-message", "boom", "kafka_original-topic", "orders",
			"kafka_original-partition", "\x00\x00\x00\xff", "kafka_original-offset", offset256,
			"retry_topic-attempts", "\x00\x00\x00\x03", "retry_topic-attempts", "\x00\x00\x00\x04", "retry_topic-original-timestamp", "\x01\xa2\xd5\xfe\x00\x00"),
		want: lazaret.DeadLetter{Failure: lazaret.Failure{ExceptionType: "shop.Bad", Description: "boom", Attempts: 3}, Origin: inOrders(255, 256)},
	},
	"Kafka Connect": {
		failure: headers(
			"__connect.errors.topic", "orders", "__connect.errors.partition", "1234", "__connect.errors.offset", "12345678",
			"__connect.errors.connector.name", "warehouse", "__connect.errors.stage", "VALUE_CONVERTER", "__connect.errors.task.id", "0",
			"__connect.errors.exception.class.name", "shop.Bad", "__connect.errors.exception.message", "boom", "__connect.errors.exception.stacktrace", "stack"),
		want: lazaret.DeadLetter{
			Failure: lazaret.Failure{Reason: "VALUE_CONVERTER", ExceptionType: "shop.Bad", Description: "boom", StackTrace: "stack", Consumer: "warehouse"},
			Origin:  inOrders(1234, 12345678),
		},
	},
	"Kafka Streams": {
		failure: append(headers(
			"__streams.errors.exception", "shop.Bad", "__streams.errors.stacktrace", "stack",
			"__streams.errors.topic", "orders", "__streams.errors.partition", "0", "__streams.errors.offset", "9"),
			lazaret.Header{Name: "__streams.errors.message", Type: lazaret.TypeNull}),
		want: lazaret.DeadLetter{Failure: lazaret.Failure{ExceptionType: "shop.Bad", StackTrace: "stack"}, Origin: inOrders(0, 9)},
	},
	"SmallRye": {
		failure: headers(
			"dead-letter-exception-class-name", "shop.Bad", "dead-letter-reason", "boom", "dead-letter-topic", "orders",
			"dead-letter-partition", "1", "dead-letter-offset", "5", "delayed-retry-count", "2", "deserialization-failure-dlq", "\x01"),
		want: lazaret.DeadLetter{Failure: lazaret.Failure{ExceptionType: "shop.Bad", Description: "boom"}, Origin: inOrders(1, 5)},
	},
	"Watermill": {
		failure: headers("reason_poisoned", "boom \xff", "topic_poisoned", "orders", "handler_poisoned", "notify", "subscriber_poisoned", "kafka.Subscriber"),
		rest:    headers("_watermill_message_uuid", "m1"),
		want: lazaret.DeadLetter{
			Message: lazaret.Message{ID: "m1"},
			Failure: lazaret.Failure{Description: "boom \uFFFD", Consumer: "notify"},
			Origin:  lazaret.Origin{Address: "orders"},
		},
	},
	"CloudEvents on Kafka": {
		rest: headers("ce_id", "m1", "ce_source", "/shop", "ce_type", "order.placed"),
		want: lazaret.DeadLetter{Message: lazaret.Message{ID: "m1", IDScope: "/shop", Type: "order.placed"}},
	},
	"CloudEvents on AMQP": {
		rest: headers("cloudEvents:id", "m1", "cloudEvents_type", "order.placed"),
		want: lazaret.DeadLetter{Message: lazaret.Message{ID: "m1", Type: "order.placed"}},
	},
	"no framework": {rest: headers("id", "7", "message-type", "mine", "MessageId", "8", "tenant", "acme")},
}

func TestEachFrameworkIsRead(t *testing.T) {
	t.Parallel()
	for name, sample := range samples {
		require.Equal(t, sample.want, read(lazaret.DeadLetter{}, slices.Concat(sample.rest, sample.failure)), name)
	}
}

// So a message that fails again and again does not grow.
func TestAReplayLosesEveryFailureHeaderAndNoOther(t *testing.T) {
	t.Parallel()
	for name, sample := range samples {
		headers := slices.Concat(sample.rest, sample.failure)
		strip := frameworks.Strip(lazaret.Message{Headers: headers})
		left := slices.DeleteFunc(headers, func(h lazaret.Header) bool { return strip(h.Name) })
		require.ElementsMatch(t, sample.rest, left, name)
	}
}

func TestTheLastOfARepeatedHeaderWins(t *testing.T) {
	t.Parallel()
	got := read(lazaret.DeadLetter{}, headers("kafka_dlt-original-topic", "first", "a", "1", "kafka_dlt-original-topic", "last"))
	require.Equal(t, "last", got.Origin.Address)
}

func TestWhatTheBrokerRecordedStands(t *testing.T) {
	t.Parallel()
	captured := lazaret.DeadLetter{
		Message: lazaret.Message{ID: "native"},
		Failure: lazaret.Failure{BrokerReason: "rejected", Attempts: 10},
		Origin:  lazaret.Origin{Broker: "rabbitmq", Address: "billing", Sequence: new(int64(3)), DeliveryID: "d1"},
	}
	got := read(captured, slices.Concat(samples["Wolverine"].rest, samples["Wolverine"].failure))
	require.Equal(t, captured.Origin, got.Origin)
	require.Equal(t, "native", got.Message.ID)
	require.Equal(t, 10, got.Failure.Attempts)
	require.Equal(t, "boom", got.Failure.Description)
}

func TestTheOriginalPositionReplacesTheDeadLettersOwn(t *testing.T) {
	t.Parallel()
	got := read(lazaret.DeadLetter{Origin: lazaret.Origin{Sequence: new(int64(3))}}, samples["Spring Kafka"].failure)
	require.Equal(t, inOrders(49, 256), got.Origin)
}

func TestAPositionIsNeverTakenFromAnotherFrameworksTopic(t *testing.T) {
	t.Parallel()
	got := read(lazaret.DeadLetter{}, slices.Concat(headers("kafka_dlt-original-topic", "billing"), samples["Kafka Connect"].failure))
	require.Equal(t, lazaret.Origin{Address: "billing"}, got.Origin)
}

func TestMalformedValuesAreLeftOut(t *testing.T) {
	t.Parallel()
	for _, malformed := range [][]lazaret.Header{
		headers("kafka_dlt-original-topic", "orders", "kafka_dlt-original-partition", "\xff\xff\xff\xff", "kafka_dlt-original-offset", "1"),
		headers("dead-letter-topic", "orders", "dead-letter-partition", "4294967296", "dead-letter-offset", "-1"),
		headers("NServiceBus.FailedQ", "orders", "NServiceBus.TimeOfFailure", "yesterday", "NServiceBus.AmazonSQS.Headers", "{"),
		headers("exception-type", "", "original-destination", "sqs://orders", "failed-at", "253402300800000", "attempts", "many"),
		append(headers("topic_poisoned", "orders"), lazaret.Header{Name: "reason_poisoned", Type: lazaret.TypeBytes, Value: "!"}),
	} {
		require.Equal(t, lazaret.DeadLetter{Origin: lazaret.Origin{Address: "orders"}}, read(lazaret.DeadLetter{}, malformed))
	}
}

func TestAnEndpointsURIGivesItsEntity(t *testing.T) {
	t.Parallel()
	for uri, want := range map[string]string{
		"rabbitmq://queue/orders":                  "orders",
		"queue:orders":                             "orders",
		"amazonsqs://eu-west-1/orders":             "orders",
		"sb://shop.test/eu/orders":                 "eu/orders",
		"sb://shop.test/events/Subscriptions/mail": "events/Subscriptions/mail",
		"asb://topic/events/mail":                  "events/Subscriptions/mail",
		"://":                                      "",
	} {
		require.Equal(t, want, read(lazaret.DeadLetter{}, headers("MT-Fault-InputAddress", uri)).Origin.Address, uri)
	}
}

func BenchmarkRead(b *testing.B) {
	for name, with := range map[string][]lazaret.Header{
		"plain":       headers("tenant", "acme", "traceparent", "00-0af7-b7ad-01", "x-death", ""),
		"60 KB stack": headers("x-exception-stacktrace", strings.Repeat("\tat shop.Notifier.handle(Notifier.java:42)\n", 1400)+javaStack),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				read(lazaret.DeadLetter{}, with)
			}
		})
	}
}

func TestAnApplicationsOwnHeadersWithPlainNamesAreReplayed(t *testing.T) {
	t.Parallel()
	var message lazaret.Message
	for _, name := range []string{"attempts", "failed-at", "retry-count", "x-original-sender", "original-destination"} {
		message.Headers = append(message.Headers, lazaret.StringHeader(name, "1"))
		require.False(t, frameworks.Strip(message)(name), name)
	}
}

func TestARewriteRenamesOnlyTheHeadersThatHoldItsIDAndType(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		newType   string
		has, want []lazaret.Header
	}{
		"the same type":    {"Old", headers("ce_id", "1", "ce_type", "Old"), headers("ce_id", "new")},
		"a new type":       {"New", headers("rbs2-msg-id", "1", "rbs2-msg-type", "Old, Shop"), headers("rbs2-msg-type", "New", "rbs2-msg-id", "new")},
		"an application's": {"New", headers("id", "1", "message-type", "Old", "MessageId", "1"), nil},
		"a framework's form": {
			"Shop:New", headers("MT-Reason", "fault", "MessageId", "1", "MT-MessageType", "urn:message:Old", "MT-Fault-MessageType", "Old"),
			headers("MT-MessageType", "urn:message:Shop:New", "MessageId", "65ad4d01-c776-521f-ad24-46a0d8082e37"),
		},
	} {
		got := frameworks.Renamed(lazaret.Message{ID: "1", Type: "Old", Headers: test.has}, lazaret.Message{ID: "new", Type: test.newType})
		require.Equal(t, test.want, got, name)
	}
}

func TestACloudEventsSourceScopesItsIDAndDoesNotChangeIt(t *testing.T) {
	t.Parallel()
	for _, prefix := range []string{"ce_", "cloudEvents_", "cloudEvents:"} {
		letter := read(lazaret.DeadLetter{}, headers(prefix+"id", "1", prefix+"source", "/shop/eu"))
		require.Equal(t, lazaret.Message{ID: "1", IDScope: "/shop/eu"}, letter.Message)
	}
}
