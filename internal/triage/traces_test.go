package triage_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/triage"
)

var classOfBug = map[string]lazaret.Class{
	"null-billing":    lazaret.ClassConsumerDefect,
	"null-shipping":   lazaret.ClassConsumerDefect,
	"async-index":     lazaret.ClassConsumerDefect,
	"task-group":      lazaret.ClassConsumerDefect,
	"recovered-index": lazaret.ClassConsumerDefect,
	"http-400":        lazaret.ClassDeterministic,
	"bad-json":        lazaret.ClassDeterministic,
	"bad-number":      lazaret.ClassDeterministic,
	"http-503":        lazaret.ClassTransient,
	"refused":         lazaret.ClassTransient,
	"payment-timeout": lazaret.ClassUncertainEffect,
}

// placements are the ways in which consumers report a trace.
var placements = map[string]func(trace string) lazaret.Failure{
	"in the description": described,
	"in the stack trace": func(trace string) lazaret.Failure { return lazaret.Failure{StackTrace: trace} },
	"with CRLF":          func(trace string) lazaret.Failure { return described(strings.ReplaceAll(trace, "\n", "\r\n")) },
	"split after the first line": func(trace string) lazaret.Failure {
		first, rest, _ := strings.Cut(trace, "\n")
		return lazaret.Failure{Description: first, StackTrace: rest}
	},
}

func described(text string) lazaret.Failure { return lazaret.Failure{Description: text} }

func groupOf(f lazaret.Failure) string { return triage.Group("orders", lazaret.DeadLetter{Failure: f}) }

// recorded returns what a run of a bug, such as "go/http-400", printed.
func recorded(tb testing.TB, bug, run string) string {
	tb.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", "traces", bug+"."+run+".txt"))
	require.NoError(tb, err)
	return string(text)
}

func recordedBugs(tb testing.TB) (bugs []string) {
	tb.Helper()
	paths, err := filepath.Glob("testdata/traces/*/*.1.txt")
	require.NoError(tb, err)
	require.NotEmpty(tb, paths)
	for _, path := range paths {
		bugs = append(bugs, filepath.Base(filepath.Dir(path))+"/"+strings.TrimSuffix(filepath.Base(path), ".1.txt"))
	}
	return bugs
}

func TestEachBugIsOneGroupOfItsOwn(t *testing.T) {
	for name, place := range placements {
		t.Run(name, func(t *testing.T) {
			bugOf := map[string]string{}
			for _, bug := range recordedBugs(t) {
				first, second := recorded(t, bug, "1"), recorded(t, bug, "2")
				require.NotEqual(t, first, second, bug)
				group := groupOf(place(first))
				require.Equal(t, group, groupOf(place(second)), bug)
				require.NotContains(t, bugOf, group, bug)
				bugOf[group] = bug
			}
		})
	}
}

func TestEachBugHasItsClass(t *testing.T) {
	for name, place := range placements {
		for _, bug := range recordedBugs(t) {
			class, why := triage.Classify(place(recorded(t, bug, "1")))
			require.Equal(t, classOfBug[filepath.Base(bug)], class, "%s %s: %s", bug, name, why)
		}
	}
}

func TestFramesThatDoNotSplitAGroup(t *testing.T) {
	for _, test := range []struct{ bug, old, new string }{
		{"java/null-billing", "lambda$handle$1", "lambda$handle$12"},
		{"java/null-billing", "java.base/java.lang.Iterable.forEach", "org.springframework.aop.Proxy.invoke"},
		{"java/null-billing", "java.base/java.lang.Iterable.forEach", "shop.Orders$$SpringCGLIB$$0.handle"},
		{"java/null-billing", "java.base/java.lang.Iterable.forEach", "shop.Orders.city"},
		{"java/null-billing", "Caused by:", "\tSuppressed: java.io.IOException: 503\n\t\tat shop.Pool.close(Pool.java:1)\nCaused by:"},
		{"go/recovered-index", "handle.func2", "handle.func17"},
		{"go/recovered-index", "main.handle.func1", "main.recoverer"},
		{"go/null-billing", "created by", "\ngoroutine 9 [select]:\nmain.poll()\n\t/app/poll.go:3 +0x1\ncreated by"},
		{"node/null-billing", "Array.map (<anonymous>)", "map (/app/node_modules/lodash/map.js:4:2)"},
		{"node/null-billing", "/app/", "/releases/20270102/"},
		{"python/bad-json", `/usr/lib/python3/json/decoder.py`, `/venv/site-packages/simplejson/scanner.py`},
		{"dotnet/null-billing", "System.Linq.Enumerable", "Polly.Retry.RetryEngine"},
	} {
		trace := recorded(t, test.bug, "1")
		require.Contains(t, trace, test.old)
		require.Equal(t, groupOf(described(trace)), groupOf(described(strings.ReplaceAll(trace, test.old, test.new))), "%+v", test)
	}
}

func TestInnermostFrameSplitsAGroup(t *testing.T) {
	for bug, function := range map[string]string{
		"go/recovered-index": "handle.func2", "java/async-index": "lambda$handle", "node/payment-timeout": "async call",
		"python/async-index": "in last_line\n", "python/task-group": "in last_line\n", "dotnet/async-index": "TotalAsync",
	} {
		trace := recorded(t, bug, "1")
		other := strings.ReplaceAll(trace, function, function[:4]+"x"+function[4:])
		require.NotEqual(t, groupOf(described(trace)), groupOf(described(other)), bug)
	}
}

func TestRootCauseAtTheEndOfAHugeTrace(t *testing.T) {
	outer := "java.lang.RuntimeException: failed\n" + strings.Repeat("\tat org.apache.camel.Step.run(Step.java:1)\n", 30_000)
	defect := described(outer + "Caused by: java.lang.NullPointerException\n\tat shop.Orders.city(Orders.java:3)")
	class, _ := triage.Classify(defect)
	require.Equal(t, lazaret.ClassConsumerDefect, class)
	require.NotEqual(t, groupOf(described(outer)), groupOf(defect))
}
