package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/survey"
	"github.com/lazaret-dlq/lazaret/testsuite/binary"
	"github.com/lazaret-dlq/lazaret/testsuite/servicebus"
	"github.com/lazaret-dlq/lazaret/testsuite/wait"
)

func namespaceWithDeadLetters(t *testing.T, b *business, counts map[string]int) (*servicebus.Server, *azservicebus.Client) {
	t.Helper()
	namespace, client := startServiceBus(t)
	for name, count := range counts {
		require.NoError(t, namespace.CreateQueue(name, servicebus.QueueOptions{}))
		receiver, err := client.NewReceiverForQueue(name, nil)
		require.NoError(t, err)
		consumeServiceBus(t, receiver, b)
		sendServiceBus(t, client, name)(orders(count)...)
		wait.Equal(t, count, func() int { return namespace.DeadLetterCount(name) })
	}
	return namespace, client
}

func TestPeekShowsANamespaceByCauseAndTakesNothing(t *testing.T) {
	t.Parallel()
	namespace, client := namespaceWithDeadLetters(t, newBusiness(t), map[string]int{"orders": 3, "quiet": 0})
	user := binary.New(t, program, "").Admin()
	require.Regexp(t, `(?s)/orders: 3 dead letters.*3 .*unsupported schema version.*2 dead-letter queues, 1 empty`, user.Run("peek", namespace.ConnectionString()))

	queues := binary.JSON[survey.Queue](user, "peek", namespace.ConnectionString(), "--queue", "orders", "--limit", "2")
	require.Equal(t, []int{3, 2}, []int{int(queues[0].Count), queues[0].Causes[0].Count})
	require.Contains(t, user.Fail("peek", namespace.ConnectionString(), "--queue", "missing"), "PROBLEM")
	require.Contains(t, user.Fail("peek", ""), "the connection string is empty")
	require.Contains(t, user.Fail("peek", "orders"), "for Kafka's brokers add --topic")

	receiver, err := client.NewReceiverForQueue("orders", &azservicebus.ReceiverOptions{SubQueue: azservicebus.SubQueueDeadLetter})
	require.NoError(t, err)
	first, err := receiver.ReceiveMessages(t.Context(), 1, nil)
	require.NoError(t, err)
	require.Equal(t, "m0", first[0].MessageID, "nothing is locked")
}

func TestPeekAndCheckTakeNoMessageFromAnyBroker(t *testing.T) {
	onEachBroker(t, func(t *testing.T, b *business, q queue) {
		q.send(orders(3)...)
		server := binary.New(t, program, b.settings(q.settings))
		wait.Equal(t, 3, func() int { return int(binary.JSON[survey.Queue](server.Admin(), "peek")[0].Count) })
		findings := server.Admin().Run("check")
		require.Contains(t, findings, "reached the verifier")
		require.Contains(t, findings, "no team owns this source")

		s := &site{Server: server.Start(), t: t}
		wait.Equal(t, 3, s.stored)
	})
}

func TestCheckFailsOnAHookThatCannotBeReached(t *testing.T) {
	t.Parallel()
	namespace, _ := startServiceBus(t)
	gone := "http://" + namespace.Address()
	namespace.Close()
	user := binary.New(t, program, fmt.Sprintf("sources: [{name: a, hooks: {reconcile: {url: %q}}, verify: {sql: {driver: sqlite, dsn: none.db, query: SELECT $1}}}]", gone)).Admin()
	findings := user.Fail("check")
	require.Contains(t, findings, "the reconcile hook cannot be used")
	require.Contains(t, findings, "the verifier's database cannot be used")
}

func TestDiscoveredEntitiesAreOnlyWatchedUntilTheSettingsSayDrain(t *testing.T) {
	t.Parallel()
	b := newBusiness(t)
	namespace, _ := namespaceWithDeadLetters(t, b, map[string]int{"pay-cards": 1, "pay-banks": 2, "mail": 3, "named": 4})
	s := newSite(t, strings.ReplaceAll(fmt.Sprintf(`sources:
  - {name: payments, owner: payments-team, drain: true, servicebus: {connection_string: BUS, discover: "pay-*"}, verify: {url: "%s/verify"}}
  - {name: rest, owner: platform, servicebus: {connection_string: BUS, discover: "*"}}
  - {name: by-name, servicebus: {connection_string: BUS, queue: named}}
`, b.url), "BUS", fmt.Sprintf("%q", namespace.ConnectionString())))
	prefix := namespace.Address() + "/"
	s.awaitCases(7)
	s.awaitCases(4, "--source", "by-name")
	wait.Equal(t, "mail platform 3; pay-banks payments-team drained; pay-cards payments-team drained; ", func() (text string) {
		for _, source := range binary.JSON[lazaret.SourceStatus](s.alice, "sources") {
			if name, discovered := strings.CutPrefix(source.Name, prefix); discovered && source.Watched && source.Waiting != nil {
				text += fmt.Sprintf("%s %s %d; ", name, source.Owner, *source.Waiting)
			} else if discovered {
				text += fmt.Sprintf("%s %s drained; ", name, source.Owner)
			}
		}
		return text
	})
	require.Equal(t, 3, namespace.DeadLetterCount("mail"))

	b.fix()
	plan := s.propose("--source", prefix+"pay-banks", "--route", "replay")
	s.restart()
	wait.Equal(t, true, func() bool { return strings.Contains(s.alice.Run("sources"), "pay-banks") })
	require.Contains(t, s.bob.Run("approve", plan.ID, "--wait"), "2 resolved")
}
