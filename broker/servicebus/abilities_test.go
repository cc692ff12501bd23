package servicebus

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/broker"
	"github.com/lazaret-dlq/lazaret/broker/servicebus/wire"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/testsuite/brokertest"
	double "github.com/lazaret-dlq/lazaret/testsuite/servicebus"
)

var billingSource = config.ServiceBus{Topic: "events", Subscription: "billing", TargetProperty: "replay_for"}

func TestSettingsThatMayNotBeReadAreAHazardNotAnError(t *testing.T) {
	r := newRig(t)
	r.Deny(double.Manage)

	traits := inspect(t, r.openOrders(), lazaret.Origin{})

	require.Len(t, traits.Hazards, 1)
	require.Contains(t, traits.Hazards[0], "lack the Manage right")
	require.Contains(t, traits.Hazards[0], "silently dropped")
}

// managedBy opens "orders" in a namespace whose management API is that handler.
func managedBy(t *testing.T, handler http.HandlerFunc) *bus {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	connectionString := "Endpoint=sb://" + server.Listener.Addr().String() + ";SharedAccessKeyName=k;SharedAccessKey=v;UseDevelopmentEmulator=true"
	source, ok := brokertest.Open(t, Adapter(), sourceOf(config.ServiceBus{ConnectionString: connectionString, Queue: orders})).(*bus)
	require.True(t, ok)
	return source
}

func TestAManagementFailureThatMayPassIsAnErrorToo(t *testing.T) {
	t.Parallel()
	for cause, source := range map[string]*bus{
		"did not answer": startRig(t, double.Options{NoManagement: true}, double.QueueOptions{}).openOrders(),
		"status 429":     managedBy(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) }),
	} {
		traits, err := source.Inspect(patient(t), resolve(t, source, lazaret.Origin{}))

		require.ErrorContains(t, err, cause)
		require.Len(t, traits.Hazards, 1)
		require.Contains(t, traits.Hazards[0], "silently dropped")
		require.NotContains(t, traits.Hazards[0], "any-key-will-do")
	}
}

func TestADescriptionThatPanicsTheSDKIsAHazard(t *testing.T) {
	t.Parallel()
	source := managedBy(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<entry><title>orders</title></entry>")
	})

	require.Contains(t, inspect(t, source, lazaret.Origin{}).Hazards[0], "answer could not be read")
}

func TestInspectWarnsOfAMissingEntityAndOfTheWrongKind(t *testing.T) {
	r := newRig(t)
	r.topic(double.SubscriptionOptions{}, double.SubscriptionOptions{})
	require.Equal(t, []string{"typo does not exist."}, inspect(t, r.open(config.ServiceBus{Queue: "typo"}), lazaret.Origin{}).Hazards)
	require.Contains(t, inspect(t, r.open(config.ServiceBus{Queue: "events"}), lazaret.Origin{}).Hazards[0], "a topic where a queue was named")
}

func TestTheApproverIsToldThatATopicCanAcceptAndDropAReplay(t *testing.T) {
	r := newRig(t)
	r.topic(double.SubscriptionOptions{Subject: "Paid"}, double.SubscriptionOptions{Subject: "Shipped"})
	source := r.open(billingSource)

	hazards := inspect(t, source, lazaret.Origin{}).Hazards

	require.Len(t, hazards, 2)
	require.Contains(t, hazards[0], "no subscription's filter matches")
	require.Contains(t, hazards[1], "a rule of shipping does not look at replay_for")
	require.NoError(t, replay(t, source, pushed, "replay-1"))
	require.Zero(t, r.Count("events/Subscriptions/billing"))
}

func TestDuplicateWindowsAreReadAsAzureWritesThem(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]time.Duration{"PT20S": 20 * time.Second, "PT10M": 10 * time.Minute, "P7D": 168 * time.Hour, "P1DT2H0.5S": 26*time.Hour + time.Second/2} {
		got, err := duplicateWindow(new(true), &text)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	_, err := duplicateWindow(new(true), nil)
	require.Error(t, err)
}

func TestPeekShowsEveryDeadLetterOldestFirstAndTakesNone(t *testing.T) {
	r := newRig(t)
	var want, seen []string
	for i := range 600 {
		want = append(want, fmt.Sprint(i))
		r.put(ordersDead, plain(want[i], property(wire.DeadLetterReason, wire.Null()), property("initial", wire.Number(wire.KindChar, 'é')),
			property("padding", wire.Binary(make([]byte, 1000)))))
	}
	source, before := r.openOrders(), r.Messages(ordersDead)

	backlog, err := source.Peek(patient(t), func(letter lazaret.DeadLetter) bool {
		seen = append(seen, letter.Message.ID)
		return true
	})

	require.NoError(t, err)
	require.Equal(t, want, seen)
	require.Equal(t, broker.Backlog{Count: 600}, backlog)
	require.Equal(t, before, r.Messages(ordersDead))

	for _, denied := range []double.Rights{0, double.Manage} {
		r.Deny(denied)
		shown := 0
		backlog, err = source.Peek(patient(t), func(lazaret.DeadLetter) bool { shown++; return false })
		require.NoError(t, err)
		require.Equal(t, 1, shown)
		require.Equal(t, broker.Backlog{Count: 600}, backlog)
	}
}

func TestACountReadsNoMessagesOrIsUnknown(t *testing.T) {
	r := newRig(t)
	source := r.openOrders()
	countWithout := func(denied double.Rights) broker.Backlog {
		r.Deny(denied)
		backlog, err := source.Peek(patient(t), nil)
		require.NoError(t, err)
		return backlog
	}
	require.Equal(t, broker.Backlog{}, countWithout(double.Manage))

	r.put(ordersDead, plain("m1"), plain("m2"))
	require.Equal(t, broker.Backlog{Count: 2}, countWithout(double.Listen))
	require.Equal(t, broker.Backlog{Unknown: true}, countWithout(double.Manage))
}

func TestCheckExplainsWhatItSees(t *testing.T) {
	t.Parallel()
	guarded := double.SubscriptionOptions{TargetProperty: "replay_for"}
	onOrders := config.ServiceBus{Queue: orders}
	for name, test := range map[string]struct {
		settings config.ServiceBus
		arrange  func(*rig)
		severity broker.Severity
		says     string
	}{
		"a sound queue":        {onOrders, func(*rig) {}, "", ""},
		"a sound subscription": {billingSource, func(r *rig) { r.topic(guarded, guarded) }, "", ""},
		"a sound pattern":      {config.ServiceBus{Discover: "*"}, func(*rig) {}, "", ""},
		"no such queue":        {config.ServiceBus{Queue: "typo"}, func(*rig) {}, broker.Problem, "Check the names"},
		"no Listen right":      {onOrders, func(r *rig) { r.Deny(double.Listen) }, broker.Problem, "Data Receiver"},
		"no Send right":        {onOrders, func(r *rig) { r.Deny(double.Send) }, broker.Problem, "Data Sender"},
		"no Manage right":      {onOrders, func(r *rig) { r.Deny(double.Manage) }, broker.Warning, "Cannot tell whether orders detects duplicates"},
		"no right to discover": {config.ServiceBus{Discover: "*"}, func(r *rig) { r.Deny(double.Manage) }, broker.Problem, "Data Owner"},
		"nothing matches":      {config.ServiceBus{Discover: "x*"}, func(*rig) {}, broker.Warning, "No queue or subscription matches"},
		"transfer dead letters": {
			onOrders, func(r *rig) { r.put(orders+double.TransferDeadLetterSuffix, plain("m1")) }, broker.Warning, "transfer: true",
		},
		"duplicate detection": {
			config.ServiceBus{Queue: "once"},
			func(r *rig) {
				require.NoError(r.tb, r.CreateQueue("once", double.QueueOptions{DuplicateWindow: 10 * time.Minute}))
			},
			broker.Warning, "in the last 10m",
		},
		"forwarded elsewhere": {
			config.ServiceBus{Queue: "invoices"},
			func(r *rig) {
				require.NoError(r.tb, r.CreateQueue("invoices", double.QueueOptions{ForwardDeadLettersTo: orders}))
			},
			broker.Problem, "forwards its dead letters to orders",
		},
		"fan-out": {
			config.ServiceBus{Topic: "events", Subscription: "billing"},
			func(r *rig) { r.topic(guarded, guarded) },
			broker.Warning, "[replay_for] IS NULL OR [replay_for] =",
		},
		"a sibling with no filter": {
			billingSource, func(r *rig) { r.topic(guarded, double.SubscriptionOptions{}) }, broker.Warning, "a rule of shipping does not look at",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			test.arrange(r)
			r.put(ordersDead, plain("m1"))

			findings := r.open(test.settings).Check(patient(t))

			require.NotEmpty(t, findings)
			var severities, said string
			for _, finding := range findings {
				if finding.Severity != broker.OK {
					severities, said = severities+string(finding.Severity), said+finding.Text+finding.Fix
				}
			}
			require.Equal(t, string(test.severity), severities, said)
			require.Contains(t, said, test.says)
			require.Equal(t, []int{0, 1}, []int{r.Count(orders), r.Count(ordersDead)})
		})
	}
}

func TestDiscoverTurnsEachMatchIntoSettingsThatWork(t *testing.T) {
	r := newRig(t)
	r.topic(double.SubscriptionOptions{}, double.SubscriptionOptions{QueueOptions: double.QueueOptions{ForwardDeadLettersTo: orders}})
	for i := range 200 {
		require.NoError(t, r.CreateQueue(fmt.Sprintf("shop/q%03d", i), double.QueueOptions{}))
	}
	discover := func(pattern string) (entities []config.Brokers, paths string) {
		entities, err := r.open(config.ServiceBus{Discover: pattern, FreshID: true}).Discover(patient(t))
		require.NoError(t, err)
		for _, found := range entities {
			paths += " " + found.ServiceBus.Path()
		}
		return entities, strings.TrimSpace(paths)
	}

	all, _ := discover("*")
	require.Len(t, all, 202)
	_, paths := discover("SHOP/q19[89]")
	require.Equal(t, "shop/q198 shop/q199", paths)
	subscriptions, paths := discover("events/Subscriptions/*")
	require.Equal(t, "events/Subscriptions/billing", paths)

	r.put(paths+double.DeadLetterSuffix, plain("m1"))
	source := r.open(*subscriptions[0].ServiceBus)
	require.True(t, source.settings.FreshID)
	require.Equal(t, paths, r.captureOne(source).Origin.Address)
	require.ErrorIs(t, r.open(config.ServiceBus{Discover: "*"}).Drain(t.Context(), &healthSink{}), errPattern)
}
