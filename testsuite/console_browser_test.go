//go:build services

package testsuite_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/config"
	"github.com/lazaret-dlq/lazaret/testsuite/browser"
)

func argue(tab *browser.Tab) {
	tab.Fill("sentence.because", "1.7.2 cannot read the new address")
	tab.Fill("sentence.changed", "deployed 1.8.0")
	tab.Fill("sentence.expect", "one notification job for each order")
}

func TestInABrowserTwoPeopleRecoverAnIncidentAndStopABadPlan(t *testing.T) {
	s := openShop(t, func(source *config.Source) { source.Capability, source.Owner = "order confirmation", "mail-team" })
	alice, bob := browser.Open(t), browser.Open(t)
	alice.Go(s.URL + s.SignInPath(s.Alice.Token))
	for _, section := range []string{"Groups", "Cases", "Plans", "Audit", "Overview"} {
		alice.Press(section)
		alice.Check("empty-" + section)
	}
	alice.See("lazaret import")

	all := letters(40)
	for i := range all {
		all[i].Failure.StackTrace = "main.decodeAddress(...)\n\t/app/notify.go:61\nmain.(*notifier).handle(0xc000112000)\n\t/app/notify.go:34 +0x1d"
		all[i].Message.Headers = []lazaret.Header{lazaret.StringHeader("tenant", "acme"), {Name: "attempt", Type: lazaret.TypeInt, Value: "5"}}
	}
	s.Report(t, orders, all...)
	s.AwaitCases(t, lazaret.Filter{State: lazaret.Investigating}, 40)
	alice.Press("Overview")
	alice.See("40 stuck")
	propose := func(rate string) {
		alice.Press("Recover")
		argue(alice)
		alice.Fill("rate", rate)
		alice.Press("Preview")
		alice.See("0 of")
	}

	// The consumer is still broken, and the canary stops the plan.
	s.breaks("*", true)
	alice.Press("unsupported schema version")
	propose("")
	alice.Check("propose")
	alice.Press("Propose this plan")
	alice.See("someone else approves")
	bob.Go(s.URL + alice.Eval("location.pathname"))
	bob.Check("sign-in")
	bob.Fill("token", s.Bob.Token)
	bob.Press("Sign in")
	bob.Check("approve")
	bob.Press("Approve")
	bob.See("the canary failed")
	s.AwaitEnd(t, alice.Eval(`location.pathname.split("/")[2]`))
	bob.Go(bob.Eval("location.href"))
	bob.Check("stopped")
	require.LessOrEqual(t, len(s.sent()), 5)

	// A plan that is far too slow is paused and cancelled by hand.
	s.breaks("*", false)
	alice.Press("Cases")
	propose("0.05")
	alice.Press("Propose this plan")
	bob.Press("Overview")
	bob.See("Waiting for you")
	bob.Check("overview")
	bob.Press("Replay")
	bob.Press("Approve")
	bob.See("1 resolved")
	bob.Check("running")
	bob.Press("Pause")
	bob.Press("Resume")
	bob.Press("Cancel the plan")
	bob.See("bob cancelled plan")
	s.AwaitEnd(t, bob.Eval(`location.pathname.split("/")[2]`))

	for _, section := range []string{"Cases", "Plans", "Audit", "Groups"} {
		alice.Press(section)
		alice.Check(section)
	}
	alice.Press("unsupported schema version")
	alice.Check("group")
	alice.Press("Cases")
	propose("200")
	alice.Press("Propose this plan")
	bob.Press("Overview")
	bob.Press("Replay")
	bob.Press("Approve")
	alice.See("is done") // Her page follows by itself.
	s.AwaitCases(t, lazaret.Filter{State: lazaret.Resolved}, 40)
	s.with(func() {
		for order, times := range s.applied {
			require.Equal(t, 1, times, order)
		}
	})
	alice.Press("event-")
	alice.Press("Show the body")
	alice.See("resolved on the verifier's word")
	require.Contains(t, alice.Eval(`document.querySelector(".timeline time").innerText`), "GMT+5:30")
	alice.Check("case")
	alice.Press("Overview")
	alice.See("Nothing is stuck")
}

func TestInABrowserCasesArePickedABodyIsEditedAndAHugeOneOpens(t *testing.T) {
	s, tab := openShop(t), browser.Open(t)
	all := letters(3)
	all[0].Message.Body = []byte("\n<order id=\"o0\">\n  <city>Trieste</city>\n</order>\n")
	all[2].Message.Body = bytes.Repeat([]byte(`{"a":1},`), 50<<20/8)
	ids := s.Report(t, orders, all...)
	tab.Go(s.URL + s.SignInPath(s.Alice.Token))
	for _, view := range []string{"formatted", "text", "hex"} {
		tab.Go(fmt.Sprintf("%s/cases/%s?body=%s", s.URL, ids[2], view))
		tab.See("Only the beginning is shown")
	}

	tab.Press("Cases")
	tab.Eval(`((e) => { e.value = "2027-01-02T05:30"; e.dispatchEvent(new Event("change")) })(document.querySelector("[type=datetime-local]"))`)
	require.Equal(t, "2027-01-02T00:00:00.000Z", tab.Eval(`document.querySelector("[name=since]").value`))
	tab.Eval(`document.querySelector("[name=cases]").click()`)
	tab.Press("Recover 1 selected")
	tab.Fill("route", "transform")
	tab.Press("Edit this message")
	tab.Eval(`((e) => { e.value = e.value.replace("Trieste", "Venezia") })(document.querySelector("[name=edited]"))`)
	argue(tab)
	tab.Press("Preview")
	tab.See("+  <city>Venezia</city>")
	tab.Check("edit")
	tab.Press("Propose this plan")
	plan := s.planOf(t, tab.Eval(`location.pathname.split("/")[2]`))
	accepted(t)(s.Bob.Approve(t.Context(), plan.Plan))
	s.AwaitEnd(t, plan.ID)
	require.Equal(t, "\n<order id=\"o0\">\n  <city>Venezia</city>\n</order>\n", string(s.sent()[0].Published.Body))
}
