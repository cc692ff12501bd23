// Package browser drives the console in a real Chromium, which must be on the PATH.
package browser

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret/testsuite/wait"
)

// Zone is the time zone of every reader.
const Zone = "Asia/Kolkata"

// Tab is one person's browser. Its test fails if a page logs an error or throws.
type Tab struct {
	t   *testing.T
	ctx context.Context //nolint:containedctx // chromedp keeps the tab in it.

	mu       sync.Mutex
	problems []string
}

// Open starts a browser that can reach only this machine.
func Open(t *testing.T) *Tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Env("TZ="+Zone))
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, options...)
	tab := &Tab{t: t}
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		tab.mu.Lock()
		defer tab.mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			tab.problems = append(tab.problems, e.ExceptionDetails.Text)
		case *log.EventEntryAdded:
			if e.Entry.Level != log.EntryLevelVerbose {
				tab.problems = append(tab.problems, e.Entry.Text+" "+e.Entry.URL)
			}
		}
	}))
	tab.ctx = ctx
	t.Cleanup(func() {
		closeTab()
		closeBrowser()
		cancel()
		require.Empty(t, tab.takeProblems(), "the browser's console")
	})
	return tab
}

// takeProblems returns what the browser's console has shown, which then fails no test.
func (b *Tab) takeProblems() (problems []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	problems, b.problems = b.problems, nil
	return problems
}

func (b *Tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

// Eval returns the value of a JavaScript expression, as text.
func (b *Tab) Eval(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("(async () => String(await ("+expression+")))()", chromedp.EvalAwaitPromise))
	require.NoError(b.t, err, expression)
	return value
}

// Go loads a page.
func (b *Tab) Go(address string) {
	b.t.Helper()
	b.do(chromedp.Navigate(address))
}

// await polls, through any number of page loads, until the expression is true.
func (b *Tab) await(expression string) {
	b.t.Helper()
	wait.Until(b.t, func() (string, error) {
		text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.readyState === "complete" && (`+expression+`) ? "" : "." + document.body?.innerText`))
		if err != nil {
			text = err.Error() // The page was being replaced.
		}
		return text, nil
	}, func(text string) bool { return text == "" })
}

// See waits until the page shows the text, in any case.
func (b *Tab) See(text string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`document.body.innerText.toLowerCase().includes(%q)`, strings.ToLower(text)))
}

// Press focuses the first link or button whose text begins so, presses Enter, and waits for the next page.
func (b *Tab) Press(text string) {
	b.t.Helper()
	found := fmt.Sprintf(`[...document.querySelectorAll("a, button")].find((e) => e.checkVisibility() && e.innerText.toLowerCase().startsWith(%q))`, strings.ToLower(text))
	b.await(found)
	b.Eval(`(window.left = true, ` + found + `.focus())`)
	b.do(chromedp.KeyEvent("\r"))
	b.await(`!window.left`)
}

// Fill sets a field of the page's content, as choosing or typing would.
func (b *Tab) Fill(name, value string) {
	b.t.Helper()
	b.Eval(fmt.Sprintf(`((e) => { e.value = %q; e.dispatchEvent(new Event("change", {bubbles: true})) })(document.querySelector('main [name=%q]'))`, value, name))
}

// Check holds the page to axe-core and to the window's width: wide and light, then narrow and dark.
// With LAZARET_SCREENSHOTS set, it saves each there.
func (b *Tab) Check(name string) {
	b.t.Helper()
	axe, err := os.ReadFile(filepath.Join(os.Getenv("LAZARET_TEST_NODE_MODULES"), "axe-core", "axe.min.js"))
	require.NoError(b.t, err, "run the test through .ci/with-tools")
	_, err = chromedp.Run(b.ctx, chromedp.Evaluate[bool](string(axe)+"\n;true"))
	require.NoError(b.t, err)
	for _, look := range []struct {
		width  int64
		scheme string
	}{{390, "dark"}, {1280, "light"}} {
		b.do(chromedp.EmulateViewport(look.width, 800))
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}}})
		require.NoError(b.t, err)
		if dir := os.Getenv("LAZARET_SCREENSHOTS"); dir != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			require.NoError(b.t, err)
			require.NoError(b.t, os.WriteFile(filepath.Join(dir, name+"-"+look.scheme+".png"), picture, 0o600))
		}
		if findings := b.Eval(`axe.run({resultTypes: ["violations"], preload: false}).then((r) => r.violations.filter((v) => ["serious", "critical"].includes(v.impact))
			.map((v) => v.id + ": " + v.nodes[0].html + v.nodes[0].failureSummary).join("\n"))`); findings != "" {
			b.t.Errorf("%s, %s: %s", name, look.scheme, findings)
		}
		if width, _ := strconv.ParseInt(b.Eval(`document.documentElement.scrollWidth`), 10, 64); width > look.width {
			b.t.Errorf("%s is %d wide in a window of %d", name, width, look.width)
		}
	}
}
