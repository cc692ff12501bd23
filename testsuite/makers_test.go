package testsuite_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/testsuite"
)

func TestAnAdminCannotQuietlyMakeTheirOwnApprover(t *testing.T) {
	t.Parallel()
	s, ctx := openShop(t), t.Context()
	own, err := s.Admin.Propose(ctx, testsuite.Argued(of(lazaret.Discard, s.open(t, "o1"))))
	require.NoError(t, err)
	refused(t, lazaret.ErrForbidden, "made the token of bob")(s.Bob.Approve(ctx, own.Plan))

	// Nor through another admin of their making.
	remote, err := s.NewPerson(t, "deputy", lazaret.RoleAdmin).CreateToken(ctx, lazaret.TokenRequest{Person: "carol", Role: lazaret.RoleOperator})
	require.NoError(t, err)
	require.Equal(t, []string{"admin", "deputy"}, remote.Makers)
	refused(t, lazaret.ErrForbidden, "made the token of carol")(s.HolderOf(remote.Secret).Approve(ctx, own.Plan))

	// Where nobody can tell one person from two, workflow history says so.
	both := s.Recover(t, of(lazaret.Replay, s.open(t, "o2")))
	require.Contains(t, s.rawHistory(t, both.WorkflowID), "(admin made tokens of both alice and bob)")
	const how = "admin made tokens of both alice and bob"
	require.Equal(t, how, s.planOf(t, both.ID).NotIndependent)
	require.Contains(t, s.trail(t, both.ID), how)
	require.Contains(t, s.reader(t, s.Alice.Token).get("/plans/"+both.ID).text, "<strong>Not independent</strong> "+how)
	statement, err := s.Alice.ExportAudit(ctx, lazaret.AuditExportRequest{})
	require.NoError(t, err)
	require.Regexp(t, "not_independent,orders,.*,1,"+both.ID+",,bob,"+how, statement.CSV)
	mirrored := s.Propose(t, of(lazaret.Replay, s.open(t, "o3")))
	decision, err := s.Admin.Approve(ctx, mirrored)
	require.NoError(t, err)
	require.Contains(t, decision.Summary, "(admin made a token of alice)")
}
