package store

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/vault"
	"github.com/lazaret-dlq/lazaret/testsuite/postgres"
)

func TestMain(m *testing.M) { os.Exit(postgres.Main(m)) }

// newPlace returns where to keep a store: a file's path, or with the build tag "services" a database's URL.
func newPlace(t *testing.T) string {
	t.Helper()
	return cmp.Or(postgres.ForStore(t), newFile(t))
}

func newFile(t *testing.T) string { return filepath.Join(t.TempDir(), "store.db") }

func openWith(t *testing.T, place string, master vault.Key) (*Store, error) {
	if strings.HasPrefix(place, "postgres:") {
		return Connect(t.Context(), place, master)
	}
	return Open(t.Context(), place, master)
}

func open(t *testing.T, place string) (*Store, error) {
	t.Helper()
	master, err := vault.ParseMasterKey(strings.Repeat("A", 43) + "=")
	require.NoError(t, err)
	return openWith(t, place, master)
}

func storeAt(t *testing.T, place string) *Store {
	t.Helper()
	s, err := open(t, place)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func newStore(t *testing.T) *Store {
	t.Helper()
	return storeAt(t, newPlace(t))
}

func number(t *testing.T, s *Store, query string) int {
	t.Helper()
	n, err := read(t.Context(), s, func(r *session) (n int, _ error) { r.query(query).one(&n); return n, nil })
	require.NoError(t, err)
	return n
}

func admit(t *testing.T, s *Store, letter lazaret.DeadLetter) lazaret.Receipt {
	t.Helper()
	receipts, err := s.Admit(t.Context(), []Incoming{{Source: "orders", Letter: letter}})
	require.NoError(t, err)
	return receipts[0]
}

// running returns a case that a running plan has released.
func running(t *testing.T, s *Store, letter lazaret.DeadLetter) Claim {
	t.Helper()
	id := admit(t, s, letter).CaseID
	members, err := s.Candidates(t.Context(), Selection{Filter: lazaret.Filter{Cases: []string{id}}, Limit: 1})
	require.NoError(t, err)
	plan, err := s.Freeze(t.Context(), Draft{
		Terms: lazaret.Terms{Source: "orders", Route: lazaret.Replay, Pace: lazaret.Pace{Rate: 1000}}, Members: members,
		Describe: func([]Candidate, []string) lazaret.Outlook { return lazaret.Outlook{} },
	})
	require.NoError(t, err)
	setState(t, s, plan.ID, lazaret.PlanRunning)
	released, err := s.Release(t.Context(), plan.ID, Wave{Number: 1, Effects: 1, Concurrency: 1}, 1)
	require.NoError(t, err)
	require.Equal(t, 1, released)
	return Claim{CaseID: id, PlanID: plan.ID, Generation: 1, Try: 1, Before: Observation{Verdict: lazaret.Absent}, Message: &letter.Message}
}

func setState(t *testing.T, s *Store, planID string, state lazaret.PlanState) {
	t.Helper()
	_, err := s.DecideOnPlan(t.Context(), planID, Decider{}, func(plan *lazaret.Plan, _ []Decision, now time.Time) (string, error) {
		plan.State, plan.StartedAt, plan.ApprovalExpires = state, now, now.Add(time.Hour)
		return "", nil
	})
	require.NoError(t, err)
}
