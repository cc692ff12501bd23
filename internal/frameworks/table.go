package frameworks

import "github.com/lazaret-dlq/lazaret"

// framework is what one framework writes in the headers of a message.
type framework struct {
	name string
	// facts are in order of preference: of two for one field, the first that is present wins.
	facts []fact
	// bundle names a header that holds the others as a JSON object, on brokers that allow few.
	bundle string
	// strip lists the headers to leave out of a replay. A final "*" matches any ending.
	strip []string
	// signs, where strip has names that an application may use too, lists headers of which one
	// must be present for strip to apply.
	signs []string
	// keep lists the exceptions to strip.
	keep []string
}

// table is in order of preference too. To support a framework, add an entry.
var table = []framework{
	{
		name:   "any consumer",
		bundle: lazaret.HeaderFailureBundle,
		facts: []fact{
			{header: lazaret.HeaderConsumer, field: consumer},
			{header: lazaret.HeaderConsumerVersion, field: consumerVersion},
			{header: lazaret.HeaderFailureReason, field: reason},
			{header: lazaret.HeaderFailureDescription, field: description},
			{header: lazaret.HeaderFailureStack, field: stackTrace},
			{header: lazaret.HeaderFailureAttempts, field: attempts},
			{header: lazaret.HeaderFailureFirstAt, field: firstFailedAt},
			{header: lazaret.HeaderFailureLastAt, field: failedAt},
			{header: lazaret.HeaderFailureOrigin, field: address},
			{header: lazaret.HeaderFailurePartition, field: partition},
			{header: lazaret.HeaderFailureOffset, field: offset},
			{header: "lazaret-contract", field: contract},
			{header: "lazaret-causation-id", field: causationID},
		},
		strip: []string{lazaret.HeaderConsumer, lazaret.HeaderConsumerVersion, "lazaret-failure-*", lazaret.HeaderReplayQueue},
	},
	{
		name:   "NServiceBus",
		bundle: "NServiceBus.AmazonSQS.Headers",
		facts: []fact{
			{header: "NServiceBus.ExceptionInfo.ExceptionType", field: exceptionType},
			{header: "NServiceBus.ExceptionInfo.Message", field: description},
			{header: "NServiceBus.ExceptionInfo.StackTrace", field: stackTrace},
			{header: "NServiceBus.FailedQ", field: address},
			{header: "NServiceBus.ProcessingEndpoint", field: consumer},
			{header: "NServiceBus.TimeOfFailure", field: failedAt, format: nServiceBusTime},
			{header: "NServiceBus.EnclosedMessageTypes", field: messageType, format: dotNetType},
			{header: "NServiceBus.MessageId", field: messageID},
			{header: "NServiceBus.CorrelationId", field: correlationID},
			{header: "NServiceBus.RelatedTo", field: causationID},
			{header: "NServiceBus.ContentType", field: contentType},
		},
		strip: []string{
			"NServiceBus.ExceptionInfo.*", "NServiceBus.FailedQ", "NServiceBus.TimeOfFailure",
			"NServiceBus.Retries", "NServiceBus.Retries.Timestamp", "NServiceBus.FLRetries",
			"NServiceBus.ProcessingMachine", "NServiceBus.ProcessingEndpoint",
			"$.diagnostics.hostid", "$.diagnostics.hostdisplayname",
		},
	},
	{
		name: "MassTransit",
		facts: []fact{
			{header: "MT-Reason", field: reason, format: extract(`^(?:fault|(.+))$`)},
			{header: "MT-Fault-ExceptionType", field: exceptionType},
			{header: "MT-Fault-Message", field: description},
			{header: "MT-Fault-StackTrace", field: stackTrace},
			{header: "MT-Fault-InputAddress", field: address, format: endpoint},
			{header: "MT-Fault-ConsumerType", field: consumer},
			{header: "MT-Fault-RetryCount", field: attempts, format: plus(1, verbatim)},
			{header: "MT-Fault-Timestamp", field: failedAt},
			{header: "MT-Fault-MessageType", field: messageType},
			{header: "MT-MessageType", field: messageType, format: extract(`^(?:urn:message:)?([^;]+)`), write: asMessageURN},
			{header: "MessageId", field: messageID, write: asUUID, with: "MT-Reason"},
		},
		strip: []string{"MT-Fault-*", "MT-Reason", "MT-Redelivery-Count"},
		keep:  []string{"MT-Fault-Address"},
	},
	{
		name: "Rebus",
		facts: []fact{
			// The details hold every attempt, oldest first.
			{header: "rbs2-error-details", field: exceptionType, format: extract(`: ([\w.+]+Exception)\b.*`)},
			{header: "rbs2-error-details", field: description, format: extract(`: [\w.+]+Exception: ([^\r\n]+)`)},
			{header: "rbs2-error-details", field: description, format: extract(`^([^\r\n]+)`)},
			{header: "rbs2-error-details", field: stackTrace},
			{header: "rbs2-error-details", field: attempts, format: extract(`^(\d+) unhandled exceptions`)},
			{header: "rbs2-source-queue", field: address},
			{header: "rbs2-msg-type", field: messageType, format: dotNetType},
			{header: "rbs2-msg-id", field: messageID},
			{header: "rbs2-corr-id", field: correlationID},
			{header: "rbs2-content-type", field: contentType},
		},
		strip: []string{"rbs2-error-details", "rbs2-source-queue", "rbs2-delivery-count"},
	},
	{
		name: "Wolverine",
		facts: []fact{
			{header: "exception-type", field: exceptionType},
			{header: "exception-message", field: description},
			{header: "exception-stack", field: stackTrace},
			// These names are too plain to mean anything on their own.
			{header: "original-destination", field: address, format: endpoint, with: "exception-type"},
			{header: "original-partition", field: partition, with: "exception-type"},
			{header: "original-offset", field: offset, with: "exception-type"},
			{header: "failed-at", field: failedAt, format: unixMilliseconds, with: "exception-type"},
			{header: "attempts", field: attempts, with: "exception-type"},
			{header: "message-type", field: messageType, with: "exception-type"},
			{header: "id", field: messageID, write: asUUID, with: "exception-type"},
		},
		strip: []string{
			"exception-type", "exception-message", "exception-stack", "failed-at", "attempts",
			"original-destination", "original-partition", "original-offset", "wolverine-kafka-retry-*",
		},
		signs: []string{"exception-type"},
	},
	{
		name: "Spring AMQP and Spring Cloud Stream",
		facts: []fact{
			{header: "x-exception-stacktrace", field: exceptionType, format: extract(`\nCaused by: ([\w.$]+)`)},
			{header: "x-exception-fqcn", field: exceptionType},
			{header: "x-exception-stacktrace", field: exceptionType, format: extract(`^([\w$]+(?:\.[\w$]+)+)`)},
			{header: "x-exception-message", field: description},
			{header: "x-exception-stacktrace", field: stackTrace},
			{header: "x-original-topic", field: address},
			// Only the default exchange routes by a queue's name, and a replay may name its queue apart.
			{header: lazaret.HeaderReplayQueue, field: address, withEmpty: "x-original-exchange"},
			{header: "x-original-routingKey", field: address, withEmpty: "x-original-exchange"},
			{header: "x-original-partition", field: partition, format: bigEndian(4)},
			{header: "x-original-offset", field: offset, format: bigEndian(8)},
		},
		strip: []string{"x-exception-*", "x-original-*", "retry-count"},
		signs: []string{"x-exception-stacktrace", "x-exception-message", "x-exception-fqcn"},
	},
	{
		name: "Spring Kafka",
		facts: []fact{
			{header: "kafka_dlt-exception-cause-fqcn", field: exceptionType},
			{header: "kafka_dlt-exception-fqcn", field: exceptionType},
			{header: "kafka_dlt-key-exception-fqcn", field: exceptionType},
			{header: "kafka_dlt-exception-message", field: description},
			{header: "kafka_dlt-key-exception-message", field: description},
			{header: "kafka_dlt-exception-stacktrace", field: stackTrace},
			{header: "kafka_dlt-key-exception-stacktrace", field: stackTrace},
			{header: "kafka_dlt-original-topic", field: address},
			{header: "kafka_dlt-original-partition", field: partition, format: bigEndian(4)},
			{header: "kafka_dlt-original-offset", field: offset, format: bigEndian(8)},
			{header: "kafka_dlt-original-consumer-group", field: consumer},
			{header: "__TypeId__", field: messageType},
		},
		strip: []string{"kafka_dlt-*", "springDeserializerException*"},
	},
	{
		name: "Spring Kafka retry topics",
		facts: []fact{
			{header: "kafka_exception-cause-fqcn", field: exceptionType},
			{header: "kafka_exception-fqcn", field: exceptionType},
			{header: "kafka_key-exception-fqcn", field: exceptionType},
			{header: "kafka_exception-message", field: description},
			{header: "kafka_key-exception-message", field: description},
			{header: "kafka_exception-stacktrace", field: stackTrace},
			{header: "kafka_key-exception-stacktrace", field: stackTrace},
			{header: "kafka_original-topic", field: address},
			{header: "kafka_original-partition", field: partition, format: bigEndian(4)},
			{header: "kafka_original-offset", field: offset, format: bigEndian(8)},
			// This is the number of the next attempt. Old versions wrote one byte.
			{header: "retry_topic-attempts", field: attempts, format: plus(-1, bigEndian(4))},
			{header: "retry_topic-attempts", field: attempts, format: plus(-1, bigEndian(1))},
		},
		strip: []string{"kafka_original-*", "kafka_exception-*", "kafka_key-exception-*", "retry_topic-*"},
	},
	{
		name: "Kafka Connect",
		facts: []fact{
			{header: "__connect.errors.stage", field: reason},
			{header: "__connect.errors.exception.class.name", field: exceptionType},
			{header: "__connect.errors.exception.message", field: description},
			{header: "__connect.errors.exception.stacktrace", field: stackTrace},
			{header: "__connect.errors.topic", field: address},
			{header: "__connect.errors.partition", field: partition},
			{header: "__connect.errors.offset", field: offset},
			{header: "__connect.errors.connector.name", field: consumer},
		},
		strip: []string{"__connect.errors.*"},
	},
	{
		name: "Kafka Streams",
		facts: []fact{
			{header: "__streams.errors.exception", field: exceptionType},
			{header: "__streams.errors.message", field: description},
			{header: "__streams.errors.stacktrace", field: stackTrace},
			{header: "__streams.errors.topic", field: address},
			{header: "__streams.errors.partition", field: partition},
			{header: "__streams.errors.offset", field: offset},
		},
		strip: []string{"__streams.errors.*"},
	},
	{
		name: "SmallRye",
		facts: []fact{
			{header: "dead-letter-cause-class-name", field: exceptionType},
			{header: "dead-letter-exception-class-name", field: exceptionType},
			{header: "dead-letter-cause", field: description},
			{header: "dead-letter-reason", field: description},
			{header: "dead-letter-topic", field: address},
			{header: "dead-letter-partition", field: partition},
			{header: "dead-letter-offset", field: offset},
		},
		strip: []string{"dead-letter-*", "delayed-retry-*", "deserialization-failure-*"},
	},
	{
		name: "Watermill",
		facts: []fact{
			{header: "reason_poisoned", field: description},
			{header: "topic_poisoned", field: address},
			{header: "handler_poisoned", field: consumer},
			{header: "_watermill_message_uuid", field: messageID},
		},
		strip: []string{"reason_poisoned", "topic_poisoned", "handler_poisoned", "subscriber_poisoned"},
	},
	{
		name: "CloudEvents",
		facts: []fact{
			{header: "ce_id", field: messageID},
			{header: "ce_source", field: idScope, with: "ce_id"},
			{header: "ce_type", field: messageType},
			{header: "ce_dataschema", field: contract},
			{header: "cloudEvents_id", field: messageID},
			{header: "cloudEvents_source", field: idScope, with: "cloudEvents_id"},
			{header: "cloudEvents_type", field: messageType},
			{header: "cloudEvents_dataschema", field: contract},
			{header: "cloudEvents:id", field: messageID},
			{header: "cloudEvents:source", field: idScope, with: "cloudEvents:id"},
			{header: "cloudEvents:type", field: messageType},
			{header: "cloudEvents:dataschema", field: contract},
		},
	},
}
