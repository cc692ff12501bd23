package present

import (
	"fmt"
	"io"
	"strings"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/words"
)

var markdownEscape = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "&", "&amp;", "<", "&lt;", ">", "&gt;")

// text keeps someone's words from being read as Markdown or HTML.
func text(words string) string { return markdownEscape.Replace(Line(words)) }

// Account writes an incident's account as Markdown.
func Account(to io.Writer, a lazaret.Account) {
	item := func(label, value string) {
		if value != "" {
			fmt.Fprintf(to, "- **%s:** %s\n", label, text(value))
		}
	}
	eachGroup := func(title string, write func(lazaret.GroupDetail)) {
		fmt.Fprintf(to, "\n## %s\n", title)
		for _, g := range a.Groups {
			fmt.Fprint(to, only(len(a.Groups) > 1, "\n### Group "+g.ID+"\n")+"\n")
			write(g)
		}
	}
	fmt.Fprintf(to, "# Incident report: %s\n", a.Subject)
	eachGroup("Cause", func(g lazaret.GroupDetail) {
		item("Failure", joined(": ", g.Type, g.Reason, g.Error))
		item("Class", joined(": ", string(g.Class), g.ClassWhy))
		item("Consumer versions", versions(g))
		item("Regression", only(g.Regression, "this cause had been resolved before"))
		for _, note := range g.Notes {
			item("Note", fmt.Sprintf("%s (%s, %s)", note.Text, note.Person, when(note.At)))
		}
	})
	eachGroup("Impact", func(g lazaret.GroupDetail) {
		item("Capability", g.Capability)
		item("Source", joined(", owned by ", g.Source, g.Owner))
		item("Size of the group", words.Count(g.Cases, "case")+" on "+words.Count(g.Objects, "business object"))
		item("Dead-lettered", when(g.FirstSeen)+" to "+when(g.LastSeen))
	})

	fmt.Fprint(to, "\n## Timeline\n\n"+only(len(a.Timeline) == 0, "No plan has been proposed yet.\n")+only(len(a.Timeline) > 0, "| When | Step | What |\n|---|---|---|\n"))
	for _, e := range a.Timeline {
		fmt.Fprintf(to, "| %s | %s | %s |\n", when(e.At), text(string(e.Step)), text(e.Summary+only(e.Detail != "", " ("+e.Detail+")")))
	}

	fmt.Fprint(to, "\n## Decisions\n"+only(len(a.Plans) == 0, "\nNone yet.\n")+only(a.EarlierPlans > 0, "\n"+words.Count(a.EarlierPlans, "earlier plan")+" left out.\n"))
	for _, p := range a.Plans {
		fmt.Fprintf(to, "\n### Plan %s: %s %s\n\n", p.ID, p.Route, words.Count(p.Cases, "case"))
		item("It failed because", p.Sentence.Because)
		item("We changed", p.Sentence.Changed)
		item("We expected", p.Sentence.Expect)
		item("Evidence", p.Evidence)
		item("Proposed by", p.Proposer)
		item("Approved by", words.Names(p.Approvers))
		item("Not independent", p.NotIndependent)
		item("Emergency", p.Emergency+only(p.NeedsReview, " (not yet reviewed)"))
		item("Result", joined(": ", string(p.State), p.StopReason)+"; "+Counts(p.Progress))
	}
	eachGroup("Outcome", func(g lazaret.GroupDetail) { item("Cases of the group now", standing(g)) })
}
