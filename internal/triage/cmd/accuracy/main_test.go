package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/client"
	"github.com/lazaret-dlq/lazaret/internal/record"
	"github.com/lazaret-dlq/lazaret/internal/triage"
)

// fakeLazaret takes dead letters in, and lists their cases one to a page.
func fakeLazaret(t *testing.T) *client.Client {
	t.Helper()
	casesOfType := map[string][]lazaret.Case{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var list lazaret.List[lazaret.Case]
		if r.Method == http.MethodPost {
			_ = record.Scan(r.Body, func(letter lazaret.DeadLetter) error {
				c := lazaret.Case{MessageID: letter.Message.ID, Group: triage.Group("logs", letter)}
				casesOfType[letter.Message.Type] = append(casesOfType[letter.Message.Type], c)
				return nil
			})
		} else {
			cases := casesOfType[r.FormValue("type")]
			if at, _ := strconv.Atoi(r.FormValue("after")); at < len(cases) {
				list = lazaret.List[lazaret.Case]{Items: cases[at : at+1], Next: strconv.Itoa(at + 1)}
			}
		}
		_ = json.NewEncoder(w).Encode(list)
	}))
	t.Cleanup(server.Close)
	return client.New(server.URL, "token")
}

func TestMeasure(t *testing.T) {
	folder := t.TempDir()
	for name, text := range map[string]string{
		"right.csv": "Content,EventId\norder 1 lost,A\norder 2 lost,A\nno stock,B\n",
		// A is split, B and C are merged, and only D is right.
		"wrong.csv": "EventId,Content\nA,HTTP 400\nA,HTTP 503\nB,order 1 lost\nC,order 2 lost\nD,no stock\n",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600))
	}
	for _, group := range []grouper{groupDirectly, intake{fakeLazaret(t), "logs"}.group} {
		var out strings.Builder
		require.NoError(t, measure(t.Context(), &out, folder, group))
		require.Equal(t, []string{"right", "1.000", "wrong", "0.200", "mean", "0.600"}, strings.Fields(out.String()))
	}
}

func TestMeasureRefusesOtherFolders(t *testing.T) {
	folder := t.TempDir()
	require.ErrorContains(t, measure(t.Context(), nil, folder, groupDirectly), "no CSV files")
	require.NoError(t, os.WriteFile(filepath.Join(folder, "other.csv"), []byte("a,b\n1,2\n"), 0o600))
	require.ErrorContains(t, measure(t.Context(), nil, folder, groupDirectly), "Content and EventId")
}
