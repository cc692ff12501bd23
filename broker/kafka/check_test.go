package kafka_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lazaret-dlq/lazaret/broker"
	"github.com/lazaret-dlq/lazaret/broker/kafka"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/testsuite/brokertest"
)

// check returns the findings, a line each.
func check(t *testing.T, source config.Source) string {
	t.Helper()
	checker, ok := brokertest.Open(t, kafka.Adapter(), source).(broker.Checker)
	require.True(t, ok)
	var lines strings.Builder
	for _, finding := range checker.Check(t.Context()) {
		fmt.Fprintf(&lines, "%s: %s\n", finding.Severity, finding.Text)
	}
	return lines.String()
}

func allow(resource kmsg.ACLResourceType, name string, operation kmsg.ACLOperation) kfake.ACL {
	return kfake.ACL{Resource: resource, Name: name, Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: operation, Allow: true}
}

// restricted returns a fixture whose settings have only those rights.
func restricted(t *testing.T, rights ...kfake.ACL) *fixture {
	t.Helper()
	f := newFixture(t, kfake.EnableSASL(), kfake.EnableACLs(), kfake.User(config.SASLScramSHA256, "lazaret", "secret", rights...))
	f.settings.SASL = &config.KafkaSASL{Mechanism: config.SASLScramSHA256, Username: "lazaret", Password: "secret"}
	return f
}

func TestTheDocumentedRightsAreEnough(t *testing.T) {
	t.Parallel()
	f := restricted(t,
		allow(kmsg.ACLResourceTypeTopic, deadLetterTopic, kmsg.ACLOperationRead),
		allow(kmsg.ACLResourceTypeTopic, deadLetterTopic, kmsg.ACLOperationDescribeConfigs),
		allow(kmsg.ACLResourceTypeGroup, group, kmsg.ACLOperationRead),
		allow(kmsg.ACLResourceTypeTopic, workTopic, kmsg.ACLOperationWrite),
		// This one is for the test, which has no other way to make a dead letter.
		allow(kmsg.ACLResourceTypeTopic, deadLetterTopic, kmsg.ACLOperationWrite))
	f.settings.OriginTopic = "shared-orders"
	source := f.Source()
	source.ReplayTo.Topic = workTopic
	require.Equal(t, "ok: Reached topic orders-dlt, with 3 partition(s).\nok: Reached destination topic orders.\n", check(t, source))
	require.Nil(t, f.cluster.GroupInfo(group))

	opened := f.open(t)
	require.NoError(t, opened.Publish(t.Context(), broker.Destination{Target: config.Target{Topic: deadLetterTopic}}, pushed("dead")))
	letter := brokertest.StartDrain(t, opened, nil).Next(t)
	brokertest.AwaitUnacknowledged(t, f, 0)
	require.NoError(t, publish(t.Context(), opened, workTopic, replayOf(letter, 1)))
}

func TestCheckNamesEachMissingRight(t *testing.T) {
	t.Parallel()
	found := check(t, restricted(t,
		allow(kmsg.ACLResourceTypeTopic, deadLetterTopic, kmsg.ACLOperationDescribe),
		allow(kmsg.ACLResourceTypeTopic, workTopic, kmsg.ACLOperationDescribe)).Source())

	require.Contains(t, found, "problem: Lazaret may not read topic orders-dlt.")
	require.Contains(t, found, "problem: Lazaret may not use consumer group lazaret.orders-dlt.")
	require.Contains(t, found, "problem: Lazaret may not write to topic orders.")
	require.Contains(t, found, "warning: The retention of topic orders-dlt could not be read")
	require.Contains(t, check(t, restricted(t).Source()), "problem: The dead-letter topic cannot be reached")
}

func TestCheckExplainsRiskySettings(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	require.NoError(t, f.cluster.CreateTopic("risky", 1, map[string]string{"cleanup.policy": "compact,delete", "retention.ms": "3600000"}))
	f.newClient(t, kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("risky"))
	_, err := f.cluster.WaitGroupStable(t.Context(), "billing", 1)
	require.NoError(t, err)
	f.settings.Topic, f.settings.Group = "risky", "billing"
	source := f.Source()
	source.Destinations = map[string]config.Target{"recovery": f.Missing()}

	found := check(t, source)

	require.Contains(t, found, "warning: Topic risky is compacted")
	require.Contains(t, found, "warning: Topic risky keeps records for only 1h")
	require.Contains(t, found, "warning: A replay reaches every consumer group")
	require.Contains(t, found, "problem: Another program is in consumer group billing")
	require.Contains(t, found, "problem: Destination missing cannot be used")
}

func TestCheckWarnsOfAFanOutWhenReplayToIsTheTopicThatFailed(t *testing.T) {
	t.Parallel()
	source := newFixture(t).Source()
	source.ReplayTo.Topic = source.Kafka.OriginTopic

	require.Contains(t, check(t, source), "warning: A replay reaches every consumer group")
}
