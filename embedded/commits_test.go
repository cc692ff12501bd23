package embedded

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/serviceerror"
	persistencepb "go.temporal.io/server/api/persistence/v1"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/persistence"
	"go.temporal.io/server/common/persistence/serialization"
	persistencesql "go.temporal.io/server/common/persistence/sql"

	"github.com/lazaret-dlq/lazaret/internal/datadir"
)

type commitRig struct {
	*groupedStore
	t    *testing.T
	dir  datadir.Dir
	file openFile
}

func newCommitRig(t *testing.T) commitRig {
	t.Helper()
	dir := datadir.Dir(t.TempDir())
	file, err := mainDatabase.prepare(t.Context(), dir)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, file.connection.Close()) })
	stores := groupedStores{db: file.plugin, logger: log.NewNoopLogger(), serializer: serialization.NewSerializer()}
	alone, err := persistencesql.NewSQLExecutionStore(file.plugin, stores.logger, stores.serializer)
	require.NoError(t, err)
	store, err := stores.group(alone)
	require.NoError(t, err)
	t.Cleanup(store.Close)
	return commitRig{store, t, dir, file}
}

// appending is a step that writes one node of history, and then ends as then says.
func appending(node int64, then func() error) step {
	branch := &persistencepb.HistoryBranch{TreeId: uuid.NewString(), BranchId: uuid.NewString()}
	return step{done: make(chan error, 1), write: func(ctx context.Context, store persistence.ExecutionStore) error {
		return errors.Join(store.AppendHistoryNodes(ctx, &persistence.InternalAppendHistoryNodesRequest{
			BranchInfo: branch, Node: persistence.InternalHistoryNode{NodeID: node, Events: &common.DataBlob{Data: []byte("events")}},
		}), then())
	}}
}

func succeed() error { return nil }

// committed reads the nodes as another process would.
func (r commitRig) committed() (nodes string) {
	require.NoError(r.t, withDatabase(r.dir.Path(mainDatabase.file), func(db *sql.DB) error {
		return db.QueryRowContext(r.t.Context(), `SELECT coalesce(group_concat(node_id ORDER BY node_id), '') FROM history_node`).Scan(&nodes)
	}))
	return nodes
}

func TestNoStepIsAnsweredBeforeItsGroupIsCommitted(t *testing.T) {
	t.Parallel()
	r, first := newCommitRig(t), appending(1, succeed)
	last := appending(2, func() error {
		require.Empty(t, r.committed())
		require.Empty(t, first.done)
		return nil
	})
	r.commit([]step{first, last})
	require.NoError(t, errors.Join(<-first.done, <-last.done))
	require.Equal(t, "1,2", r.committed())
}

func TestAStepThatFailsIsJudgedAloneAndUndoesNoOther(t *testing.T) {
	t.Parallel()
	r, refusal, seen := newCommitRig(t), errors.New("already started"), []string{}
	before, after := appending(1, succeed), appending(3, succeed)
	failing := step{done: make(chan error, 1), write: func(ctx context.Context, store persistence.ExecutionStore) error {
		if seen = append(seen, r.committed()); len(seen) == 1 {
			require.NoError(t, appending(2, succeed).write(ctx, store))
		}
		return refusal
	}}
	r.commit([]step{before, failing, after})
	require.NoError(t, errors.Join(<-before.done, <-after.done))
	require.ErrorIs(t, <-failing.done, refusal)
	require.Equal(t, []string{"", "1,3"}, seen)
	require.Equal(t, "1,3", r.committed())
}

func TestACommitThatFailsFailsEveryStep(t *testing.T) {
	t.Parallel()
	r := newCommitRig(t)
	// A deferred foreign key lets every statement pass, and stops the commit.
	_, err := r.file.connection.ExecContext(t.Context(), `PRAGMA foreign_keys = ON;
		CREATE TABLE parents (id INTEGER PRIMARY KEY);
		CREATE TABLE orphans (parent INTEGER REFERENCES parents DEFERRABLE INITIALLY DEFERRED);
		CREATE TRIGGER spoil AFTER INSERT ON history_node WHEN new.node_id = 2 BEGIN INSERT INTO orphans VALUES (1); END`)
	require.NoError(t, err)
	group := []step{appending(1, succeed), appending(2, succeed)}
	r.commit(group)
	for _, each := range group {
		require.ErrorAs(t, <-each.done, new(*serviceerror.Unavailable))
	}
	require.NoError(t, r.write(t.Context(), appending(3, succeed).write))
	require.Equal(t, "3", r.committed())
}

func TestMoreStatementsThanAreKeptAllRun(t *testing.T) {
	t.Parallel()
	r := newCommitRig(t)
	for i := range 3 * maxPrepared {
		var sum int
		form := i % (maxPrepared + 1)
		require.NoError(t, r.file.connection.QueryRowContext(t.Context(), "SELECT ? + "+strconv.Itoa(form), i).Scan(&sum))
		require.Equal(t, i+form, sum)
	}
}
