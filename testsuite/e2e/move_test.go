//go:build services

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/datadir"
	"github.com/lazaret-dlq/lazaret/internal/vault"
	"github.com/lazaret-dlq/lazaret/testsuite/binary"
	"github.com/lazaret-dlq/lazaret/testsuite/postgres"
	"github.com/lazaret-dlq/lazaret/testsuite/wait"
	"github.com/lazaret-dlq/lazaret/worker"
)

func (s *site) facts(id string) (facts []string) {
	s.t.Helper()
	for _, entry := range binary.JSON[lazaret.AuditEntry](s.alice, "audit", id) {
		require.NotEqual(s.t, lazaret.StepGap, entry.Step, entry.Summary)
		facts = append(facts, fmt.Sprint(entry.At.UnixMicro(), entry.Person, entry.Summary, entry.Detail))
	}
	return facts
}

func (s *site) importMany(prefix string, count int) {
	s.t.Helper()
	var records strings.Builder
	for i := range count {
		fmt.Fprintln(&records, record(fmt.Sprint(prefix, i)))
	}
	s.alice.Run("import", s.Write("records.jsonl", records.String()), "--source", "orders")
}

func TestANodeMovesToPostgreSQLAndAClusterWithItsOpenCases(t *testing.T) {
	t.Parallel()
	b, databases := newBusiness(t), postgres.New(t)
	b.fix()
	s, database := newSite(t, b.settings("")+"  - {name: unverified, hooks: {replay: {url: \""+b.url+"/replay\"}}}\n"), databases.NewDatabase(t)

	resolved, erased, waiting, proposed := s.importOne("resolved"), s.importOne("erased"), s.importOne("waiting"), s.importOne("proposed")
	s.alice.Run("import", s.Write("record.json", record("sent")), "--source", "unverified")
	sent := s.awaitCases(1, "--message-id", "sent")[0]
	for _, c := range []lazaret.Case{resolved, sent} {
		plan := s.propose(c.ID, "--route", "replay")
		s.bob.Run("approve", plan.ID)
		s.awaitEnd(plan.ID)
	}
	s.bob.Run("approve", binary.JSON[lazaret.Plan](s.alice, "erase", erased.ID, "--because", "asked", "--evidence", "ticket 1")[0].ID)
	wait.Equal(t, lazaret.ErasedAll, func() lazaret.Erasure { return binary.JSON[lazaret.Case](s.alice, "show", erased.ID)[0].Erased })
	s.alice.Run("note", waiting.ID, "the producer's team knows")
	unapproved := s.propose(proposed.ID, "--route", "replay")
	s.importMany("midway-", 30)
	midway := s.propose("--search", "midway-", "--route", "replay", "--rate", "4", "--canary", "1")
	before := map[string][]string{}
	for _, id := range []string{resolved.ID, erased.ID, waiting.ID, proposed.ID, sent.ID, unapproved.ID} {
		before[id] = s.facts(id)
	}
	body := s.alice.Run("show", waiting.ID, "--body")
	require.Contains(t, s.Admin().Fail("move", "--database", database), "in use")
	s.bob.Run("approve", midway.ID)
	b.awaitReplays(t, 4)
	s.importMany("backlog-", 150)
	s.Stop()
	require.Less(t, len(b.replays()), 32, "the plan is under way")

	cluster := []string{"--temporal", binary.StartTemporal(t)}
	serve := append([]string{"serve", "--listen", "127.0.0.1:0"}, cluster...)
	require.Contains(t, s.Admin().Fail(append(serve, "--database", database)...), "lazaret move")
	other := binary.New(t, program, "")
	other.Env = append(other.Env, worker.EnvMasterKey+"="+vault.NewMasterKey())
	other.Flags = append([]string{"--database", databases.NewDatabase(t), "--namespace", "other"}, cluster...)
	other.Start().Stop()
	require.Contains(t, s.Admin().Fail("move", "--database", other.Flags[1]), "another Lazaret's store")

	require.Contains(t, s.Admin().Run("move", "--database", database), "Moved 185 cases")
	// A crash just after the commit leaves the folder like this.
	require.NoError(t, os.Rename(s.Data().Path(datadir.InDatabase), s.Data().Path("moving")))
	require.Contains(t, s.Admin().Fail(serve...), "was cut short")
	require.Contains(t, s.Admin().Run("move", "--database", database), "Moved 185 cases")
	require.Contains(t, s.Admin().Fail(serve...), "are in PostgreSQL")
	require.Contains(t, s.Admin().Fail("backup", t.TempDir()), "are in PostgreSQL")
	empty := databases.NewDatabase(t)
	require.Contains(t, s.Admin().Fail(append(serve, "--database", empty)...), "it has no store")
	require.Contains(t, s.Admin().Fail("rotate-key", "--database", empty), "it has no store")
	s.Admin().Run("rotate-key", "--database", database)
	for _, name := range []string{datadir.Store, datadir.Temporal, datadir.Visibility} {
		require.NoError(t, os.Remove(s.Data().Path(name)))
	}

	s.Flags = append([]string{"--database", database}, cluster...)
	s.Start()
	require.Equal(t, body, s.alice.Run("show", waiting.ID, "--body"))
	require.Equal(t, lazaret.Tally{lazaret.OutcomeResolved: 30}, s.awaitEnd(midway.ID).Progress.Outcomes)
	s.bob.Run("approve", unapproved.ID)
	s.bob.Run("attest", sent.ID, "--evidence", "seen in the shop")
	s.importOne("after")
	s.awaitCases(152, "--state", "investigating")
	s.bob.Run("approve", s.propose("--state", "investigating", "--route", "replay", "--rate", "500").ID)
	s.awaitCases(185, "--state", "resolved")
	b.with(func() {
		require.Len(t, b.applied, 185)
		require.Len(t, b.received, 185, "nothing was sent twice")
	})
	for id, facts := range before {
		require.Subset(t, s.facts(id), facts)
	}
	require.Contains(t, strings.Join(s.facts(midway.ID), "\n"), "the canary passed")
}
