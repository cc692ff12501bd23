package e2e

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/testsuite/binary"
	"github.com/lazaret-dlq/lazaret/testsuite/servicebus"
	"github.com/lazaret-dlq/lazaret/testsuite/wait"
)

func TestADeadLettersWholeLife(t *testing.T) {
	onEachBroker(t, func(t *testing.T, b *business, q queue) {
		s := newSite(t, b.settings(q.settings))
		original := message{"event-44", []byte("\x08\x96\x01\xff\xfe\x00 not JSON"), map[string]string{"tenant": "acme", "attempts": "7"}}
		if q.textOnly {
			original.body = []byte("<order>héllo</order>\r\n")
		}
		q.send(original)
		c := s.awaitCases(1, "--state", "investigating")[0]
		require.Equal(t, "event-44", c.MessageID)
		require.Equal(t, string(original.body), s.alice.Run("show", c.ID, "--body"))
		replay := append([]string{c.ID, "--route", "replay"}, q.flags...)

		// Too early: the consumer is still broken, and the replay comes back to the same case.
		require.Contains(t, s.bob.Fail("approve", s.propose(replay...).ID, "--wait"), "the canary failed: 1 failed again")
		require.Equal(t, c.ID, s.awaitCases(1, "--state", "investigating")[0].ID)

		b.with(func() { b.broken, b.shy, b.received = false, true, nil })
		plan := s.propose(replay...)
		require.Contains(t, s.alice.Fail("approve", plan.ID), "Ask another operator")
		s.restart()
		s.bob.Run("approve", plan.ID)
		b.awaitReplays(t, 1)
		time.Sleep(time.Second)
		s.awaitCases(1, "--state", "reprocessing")

		b.with(func() { b.shy = false })
		s.awaitCases(1, "--state", "resolved")
		require.Len(t, b.replays(), 1)
		got := b.replays()[0]
		require.Equal(t, []string{original.id, string(original.body)}, []string{got.id, string(got.body)})
		require.Subset(t, got.headers, map[string]string{"tenant": "acme", "attempts": "7", lazaret.HeaderCaseID: c.ID, lazaret.HeaderApprovedBy: "bob"})
		require.Regexp(t, `(?s)attempt 1: sent.*dead-lettered again.*alice proposed.*bob approved.*attempt 2: sent.*says confirmed.*resolved on the verifier's word`,
			s.bob.Run("audit", c.ID))
		s.Stop()
	})
}

func TestAnExportReadsBackExactlyAndCanBeReplayed(t *testing.T) {
	t.Parallel()
	b := newBusiness(t)
	q := onServiceBus(t, b)
	first := newSite(t, b.settings(q.settings))
	sent := []message{{"binary", []byte{0xff, 0}, map[string]string{"a": "<b>"}}, {"spaced", []byte(`{ "order": 1.10 }`), nil}, {"empty", []byte{}, nil}}
	q.send(sent...)
	first.awaitCases(len(sent))
	export := first.alice.Run("export")
	evidenceOf := func(s *site, m message) *lazaret.DeadLetter {
		return binary.JSON[lazaret.CaseDetail](s.alice, "show", m.id, "--body")[0].Evidence
	}
	want := []*lazaret.DeadLetter{evidenceOf(first, sent[0]), evidenceOf(first, sent[1]), evidenceOf(first, sent[2])}
	first.Stop()

	second := newSite(t, b.settings(q.settings))
	file := second.Write("export.jsonl", export)
	require.Contains(t, second.alice.Fail("import", file, "--source", "orders"), "may not import an export")
	require.Contains(t, second.admin.Run("import", file, "--source", "orders"), "3 new cases")
	require.Contains(t, second.admin.Run("import", file, "--source", "orders"), "3 already stored")
	for i, m := range sent {
		require.Equal(t, want[i], evidenceOf(second, m))
	}
	b.fix()
	second.bob.Run("approve", second.propose("binary", "--route", "replay").ID, "--wait")
	require.Equal(t, []any{sent[0].body, "<b>"}, []any{b.replays()[0].body, b.replays()[0].headers["a"]})
}

func TestNoBodyHeaderNoteOrAnswerIsStoredOrLoggedInClear(t *testing.T) {
	t.Parallel()
	const marker = "zq7marker"
	b := newBusiness(t)
	b.evidence = "saw " + marker + "-answer"
	q := onServiceBus(t, b)
	s := newSite(t, b.settings(q.settings))
	q.send(message{"m1", []byte(`{"order": "o1", "name": "` + marker + `-body"}`), map[string]string{marker + "-name": marker + "-header"}})
	c := s.awaitCases(1)[0]
	s.alice.Run("note", c.ID, marker+"-note")
	s.bob.Fail("approve", s.propose(c.ID, "--route", "transform", "--jq", `.extra = "`+marker+`-jq"`).ID, "--wait")
	b.fix()
	edited := s.Write("edited.json", marker+"-edited")
	plan := s.propose(c.ID, "--route", "transform", "--body", edited, "--evidence", marker+"-evidence")
	s.bob.Run("reject", plan.ID, "--because", marker+"-remark")
	s.bob.Run("approve", s.propose(c.ID, "--route", "replay").ID, "--wait")
	require.Contains(t, s.alice.Run("audit", c.ID), marker+"-answer")
	require.NoError(t, os.Remove(filepath.Join(s.Dir, edited)))
	s.Kill() // The write-ahead logs are then searched too.

	forbidden := [][]byte{[]byte(marker), []byte(s.alice.Token)}
	for _, lead := range []string{"", "x", "xx"} {
		encoded := base64.StdEncoding.EncodeToString([]byte(lead + marker + "-"))
		forbidden = append(forbidden, []byte(encoded[4:12]))
	}
	var searched []byte
	require.NoError(t, filepath.WalkDir(s.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		for _, text := range forbidden {
			require.False(t, bytes.Contains(content, text), "%s holds %s", path, text)
		}
		if info, _ := entry.Info(); filepath.Dir(path) == string(s.Data()) {
			require.Zero(t, info.Mode().Perm()&0o077, "%s is readable by others", path)
		}
		searched = append(searched, content...)
		return err
	}))
	require.True(t, bytes.Contains(searched, []byte("resolved on the verifier's word")), "the search can see into the histories")
}

func TestASubscriptionIsReplayedOnlyWhereThePlanSays(t *testing.T) {
	t.Parallel()
	b := newBusiness(t)
	namespace, client := startServiceBus(t)
	require.NoError(t, namespace.CreateTopic("events", servicebus.TopicOptions{}))
	require.NoError(t, namespace.CreateQueue("recovery", servicebus.QueueOptions{}))
	for _, name := range []string{"billing", "shipping"} {
		require.NoError(t, namespace.CreateSubscription("events", name, servicebus.SubscriptionOptions{}))
	}
	billing, err := client.NewReceiverForSubscription("events", "billing", nil)
	require.NoError(t, err)
	consumeServiceBus(t, billing, b)
	recovery, err := client.NewReceiverForQueue("recovery", nil)
	require.NoError(t, err)
	consumeServiceBus(t, recovery, b)
	s := newSite(t, b.settings(fmt.Sprintf("servicebus: {connection_string: %q, topic: events, subscription: billing}\n    destinations: {side: {queue: recovery}}",
		namespace.ConnectionString())))
	sendServiceBus(t, client, "events")(orders(2)...)
	s.awaitCases(2)
	b.fix()
	shipping := servicebus.SubscriptionPath("events", "shipping")

	require.Contains(t, s.alice.Fail("recover", "m0", "--route", "replay", "--because", "a", "--changed", "b", "--expect", "c"), "would also reach consumers that did not fail")
	s.bob.Run("approve", s.propose("m0", "--route", "replay", "--to", "side").ID, "--wait")
	require.Equal(t, 2, namespace.Count(shipping), "it has only the two originals")

	plan := s.propose("m1", "--route", "replay", "--accept-fan-out")
	require.Contains(t, s.bob.Run("plan", plan.ID), "fan out:")
	s.bob.Run("approve", plan.ID, "--wait")
	require.Equal(t, 3, namespace.Count(shipping))
}

func TestAReplayWaitsOutDuplicateDetection(t *testing.T) {
	t.Parallel()
	b := newBusiness(t)
	namespace, client := startServiceBus(t)
	require.NoError(t, namespace.CreateQueue("orders", servicebus.QueueOptions{DuplicateWindow: 8 * time.Second}))
	receiver, err := client.NewReceiverForQueue("orders", nil)
	require.NoError(t, err)
	consumeServiceBus(t, receiver, b)
	s := newSite(t, b.settings(fmt.Sprintf(`servicebus: {connection_string: %q, queue: orders}`, namespace.ConnectionString())))
	sendServiceBus(t, client, "orders")(orders(1)...)
	s.awaitCases(1)
	b.fix()

	plan := s.propose("m0", "--route", "replay")
	require.Equal(t, lazaret.HazardDuplicateDetection, plan.Outlook.Hazards[0].Kind)
	s.bob.Run("approve", plan.ID, "--wait")
	require.Len(t, b.replays(), 1)
	require.Equal(t, "m0", b.replays()[0].id)
}

func TestAChangedDestinationOrVerifierStopsThePlan(t *testing.T) {
	t.Parallel()
	for changed, path := range map[string]string{"destination": "/replay", "verifier": "/verify"} {
		t.Run(changed, func(t *testing.T) {
			t.Parallel()
			b := newBusiness(t)
			s := newSite(t, b.settings(""))
			plan := s.propose(s.importOne("m1").ID, "--route", "replay")
			s.Write("lazaret.yaml", string(bytes.Replace([]byte(b.settings("")), []byte(path), []byte(path+"?tenant=other"), 1)))
			s.restart()
			require.Contains(t, s.bob.Fail("approve", plan.ID, "--wait"), "the "+changed+" has changed since the plan was proposed")
			s.awaitCases(1, "--state", "investigating")
			require.Empty(t, b.replays())
		})
	}
}

func TestOneBrokenSourceShowsItsCauseAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	b := newBusiness(t)
	q := onServiceBus(t, b)
	empty, _ := startServiceBus(t)
	s := newSite(t, b.settings(q.settings)+fmt.Sprintf("  - name: lost\n    servicebus: {connection_string: %q, queue: missing}\n", empty.ConnectionString()))
	q.send(orders(3)...)
	s.awaitCases(3)
	lost := wait.Until(t, func() (lazaret.SourceStatus, error) {
		return binary.JSON[lazaret.SourceStatus](s.alice, "sources")[0], nil
	},
		func(status lazaret.SourceStatus) bool { return status.Problem != "" })
	require.Contains(t, lost.Problem, "missing")
}
