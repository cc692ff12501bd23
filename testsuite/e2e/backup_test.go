package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/datadir"
	"github.com/lazaret-dlq/lazaret/testsuite/binary"
	"github.com/lazaret-dlq/lazaret/testsuite/wait"
)

func TestARestoredNodeHoldsIntakeAndEffectsUntilItIsReleased(t *testing.T) {
	t.Parallel()
	b := newBusiness(t)
	b.fix()
	settings := b.settings("")
	s, copied := newSite(t, settings), filepath.Join(t.TempDir(), "backup")
	kept := s.importOne("kept")
	plan := s.propose(kept.ID, "--route", "replay")
	require.Contains(t, s.Admin().Run("backup", copied), "It holds the master key")
	s.importOne("after the backup")
	require.Contains(t, s.Admin().Fail("restore", copied), "is not empty")
	s.Stop()

	server := binary.New(t, program, settings)
	require.Contains(t, server.Admin().Run("restore", copied), "knows nothing after")
	r := open(t, server)
	r.awaitCases(1)
	r.bob.Run("approve", plan.ID)
	r.Stop()
	r.Start()
	require.Contains(t, r.alice.Run("status"), "HELD")
	status, answer := r.post("orders", "", strings.NewReader(record("early")))
	require.Equal(t, http.StatusServiceUnavailable, status)
	require.Contains(t, answer, "lazaret release")
	require.Zero(t, r.plan(plan.ID).Progress.Sent)

	require.Contains(t, r.alice.Fail("release"), "may not release")
	require.Contains(t, r.Admin().Run("release"), "Plan "+plan.ID+" was running, and is now paused")
	r.bob.Run("resume", plan.ID)
	require.Equal(t, 1, r.awaitEnd(plan.ID).Progress.Sent)
	r.importOne("new")
	r.awaitCases(1, "--state", "investigating")

	require.NoError(t, os.WriteFile(filepath.Join(copied, datadir.Temporal), []byte("damaged"), 0o600))
	require.Contains(t, binary.New(t, program, settings).Admin().Fail("restore", copied), "has changed since")
}

func TestABackupOfABusyNodeHasAllThatWasAcknowledgedAndDoublesNothing(t *testing.T) {
	t.Parallel()
	const planned = 60
	b, ctx := newBusiness(t), t.Context()
	b.fix()
	s, copied := newSite(t, b.settings("")), filepath.Join(t.TempDir(), "backup")
	api, reported := s.API(), atomic.Int64{}
	report := func() error {
		_, err := api.ReportRecords(ctx, "orders", []byte(record(fmt.Sprint("m", reported.Load()))))
		if err == nil {
			reported.Add(1)
		}
		return err
	}
	for range planned {
		require.NoError(t, report())
	}
	plan := s.propose("--source", "orders", "--route", "replay", "--rate", "30")
	s.bob.Run("approve", plan.ID)
	b.awaitReplays(t, 10)
	var (
		service  sync.WaitGroup
		backedUp atomic.Bool
	)
	service.Go(func() {
		for !backedUp.Load() && assert.NoError(t, report()) {
			time.Sleep(time.Millisecond)
		}
	})
	wait.Equal(t, true, func() bool { return reported.Load() > planned+10 })
	acknowledged := reported.Load()
	s.Admin().Run("backup", copied)
	backedUp.Store(true)
	service.Wait()
	s.awaitEnd(plan.ID)
	s.Kill()

	server := binary.New(t, program, b.settings(""))
	server.Admin().Run("restore", copied)
	r := open(t, server)
	if strings.Contains(r.Admin().Run("release"), plan.ID) {
		r.bob.Run("resume", plan.ID)
	}
	r.Admin().Run("doctor")
	r.awaitCases(planned, "--state", "resolved")
	require.Len(t, b.replays(), planned, "the verifier sees what was sent after the backup")
	kept := r.awaitCases(r.stored()-planned, "--state", "investigating")
	require.GreaterOrEqual(t, int64(planned+len(kept)), acknowledged)
	for i, c := range kept {
		require.Equal(t, fmt.Sprint("m", planned+i), c.MessageID)
	}
}

func TestKeysRotateAndEvidenceIsHeldErasedAndAccountedForFromTheCommandLine(t *testing.T) {
	t.Parallel()
	s := newSite(t, "sources: [{name: orders}]")
	c, kept := s.importOne("one"), s.importOne("two")
	require.Contains(t, s.Admin().Fail("rotate-key"), "in use")
	s.Stop()
	old, err := s.Data().ReadLine(datadir.MasterKey)
	require.NoError(t, err)
	s.Admin().Run("rotate-key")
	next, err := s.Data().ReadLine(datadir.MasterKey)
	require.NoError(t, err)
	require.NotEqual(t, old, next)
	// A crash just before the last step leaves the folder like this.
	require.NoError(t, s.Data().WriteLine(datadir.MasterKey+".new", next))
	require.NoError(t, s.Data().WriteLine(datadir.MasterKey, old))
	s.Admin().Run("rotate-key")
	s.Write("lazaret.yaml", "sources: [{name: orders, approval: {expires_after: 1h}}]")
	s.Start()
	require.NotEmpty(t, s.alice.Run("show", c.ID, "--body"))
	changes := s.alice.Run("audit")
	for _, change := range []string{"the master key was rotated", "the policy of source orders changed", "admin made the operator token"} {
		require.Contains(t, changes, change)
	}

	erase := []string{"erase", c.ID, "--because", "the customer asked", "--evidence", "ticket 1"}
	s.alice.Run("hold", c.ID, "--because", "a dispute")
	require.Contains(t, s.alice.Fail(erase...), "under legal hold")
	s.Admin().Run("hold", c.ID, "--lift", "--because", "settled")
	s.bob.Run("approve", binary.JSON[lazaret.Plan](s.alice, erase...)[0].ID)
	wait.Equal(t, lazaret.ErasedAll, func() lazaret.Erasure { return binary.JSON[lazaret.Case](s.alice, "show", c.ID)[0].Erased })
	require.Contains(t, s.alice.Run("show", c.ID), lazaret.ErasedAll.Words())
	exported := s.alice.Run("export")
	require.Contains(t, exported, kept.ID)
	require.NotContains(t, exported, c.ID)

	for _, statement := range []string{s.alice.Run("audit", "--csv"), s.alice.Run("audit", c.ID, "--csv")} {
		require.Contains(t, s.bob.Run("audit", "--check", s.Write("audit.csv", statement)), "unchanged")
		require.Contains(t, s.bob.Fail("audit", "--check", s.Write("audit.csv", statement+"x")), "has been changed")
	}
}
