package testsuite_test

import (
	"archive/zip"
	"bytes"
	"flag"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/internal/backup"
	"github.com/lazaret-dlq/lazaret/internal/datadir"
	"github.com/lazaret-dlq/lazaret/testsuite"
	"github.com/lazaret-dlq/lazaret/worker"
)

var updateFixture = flag.Bool("update-fixture", false, "write the data folder in testdata anew; never once its schema has been released")

// fixture is a backup. Its master key and its token guard nothing else.
const fixture = "testdata/data-folder-1.zip"

func shopOn(t *testing.T, dir string) *shop {
	t.Helper()
	s := newShop()
	unverified := s.source("unverified")
	withoutVerifier(&unverified)
	s.Engine = testsuite.Start(t, worker.Options{DataDir: dir, Config: config.Config{Sources: []config.Source{s.source(orders), unverified}}})
	return s
}

func writeFixture(t *testing.T) {
	t.Helper()
	dir, copied := t.TempDir(), t.TempDir()
	s := shopOn(t, dir)
	s.Recover(t, of(lazaret.Replay, s.open(t, "resolved")))
	s.Recover(t, of(lazaret.Replay, s.Report(t, "unverified", letter("sent"))...))
	s.Propose(t, of(lazaret.Replay, s.open(t, "proposed")))
	s.AwaitState(t, s.open(t, "waiting"), lazaret.Investigating)
	for _, order := range []string{"resolved", "sent", "proposed", "waiting"} {
		s.trail(t, "event-"+order) // It waits for the workflow's task to end.
	}
	accepted(t)(backup.Take(t.Context(), datadir.Dir(dir), datadir.Dir(copied), true))
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	require.NoError(t, archive.AddFS(os.DirFS(copied)))
	require.NoError(t, archive.Close())
	require.NoError(t, os.MkdirAll("testdata", 0o750))
	require.NoError(t, os.WriteFile(fixture, packed.Bytes(), 0o600))
}

func TestTheFirstReleasesDataFolderOpensAndItsCasesFinish(t *testing.T) {
	t.Parallel()
	if *updateFixture {
		writeFixture(t)
	}
	archive, err := zip.OpenReader(fixture)
	require.NoError(t, err)
	defer archive.Close()
	unpacked, dir, ctx := t.TempDir(), t.TempDir(), t.Context()
	require.NoError(t, os.CopyFS(unpacked, archive))
	accepted(t)(backup.Restore(datadir.Dir(unpacked), datadir.Dir(dir)))
	s := shopOn(t, dir)
	accepted(t)(s.Admin.Release(ctx))

	accepted(t)(s.Bob.Approve(ctx, s.planOf(t, "event-proposed").Plan))
	accepted(t)(s.Bob.Attest(ctx, "event-sent", "seen"))
	s.Recover(t, of(lazaret.Replay, "event-waiting"))
	for _, c := range s.AwaitCases(t, lazaret.Filter{State: lazaret.Resolved}, 4) {
		require.Equal(t, 1, c.Generation, "the workflow that was open went on")
		require.NotContains(t, s.trail(t, c.ID), "gap:")
	}
	require.ElementsMatch(t, []string{"proposed", "waiting"}, s.sentOrders())
}
