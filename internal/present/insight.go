package present

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/words"
)

// Groups writes a table of groups.
func Groups(to io.Writer, groups []lazaret.Group) {
	t := NewTable(to, "GROUP", "OPEN", "CASES", "SOURCE", "TYPE", "CLASS", "FIRST", "LAST", "CAUSE")
	for _, g := range groups {
		t.Row(g.ID, strconv.Itoa(g.Open), strconv.Itoa(g.Cases), g.Source, clip(g.Type, 28), string(g.Class),
			Age(g.FirstSeen), Age(g.LastSeen), only(g.Regression, "REGRESSION: ")+clip(joined(": ", g.Reason, g.Error), 70))
	}
	t.End()
}

// CountsBy returns the writer of a table of cases counted by one field.
func CountsBy(field lazaret.Field) func(io.Writer, []lazaret.Group) {
	return func(to io.Writer, groups []lazaret.Group) {
		t := NewTable(to, strings.ToUpper(string(field)), "OPEN", "CASES", "FIRST", "LAST", "SAMPLE")
		for _, g := range groups {
			t.Row(clip(g.ID, 60)+only(g.ID == "", "(none)"), strconv.Itoa(g.Open), strconv.Itoa(g.Cases), Age(g.FirstSeen), Age(g.LastSeen), g.Sample)
		}
		t.End()
	}
}

// Group writes a cause with its history.
func Group(to io.Writer, g lazaret.GroupDetail) {
	fmt.Fprintf(to, "Group %s: %s%s\n", g.ID, standing(g), only(g.Regression, "; a REGRESSION"))
	t := NewTable(to)
	ownershipFields(t, g.Source, g.Ownership)
	t.field("message type", g.Type)
	t.field("cause", joined(": ", g.Reason, g.Error))
	t.field("class", joined(": ", string(g.Class), g.ClassWhy))
	t.field("seen", fmt.Sprintf("%s to %s, on %s", when(g.FirstSeen), when(g.LastSeen), words.Count(g.Objects, "business object")))
	t.field("arrivals", fmt.Sprintf("%s until now; a step is %s, and the highest %d", sparkline(g.Arrivals), g.Step, slices.Max(g.Arrivals)))
	t.field("versions", versions(g))
	t.field("sample", "lazaret show "+g.Sample)
	t.field("to try", only(g.Open > 0 && g.SuggestedRoute != "", fmt.Sprintf("lazaret recover --group %s --route %s --dry-run", g.ID, g.SuggestedRoute)))
	t.End()
	writeNotes(to, g.Notes)
}

func standing(g lazaret.GroupDetail) string {
	return fmt.Sprintf("%d open, %d resolved, %d discarded", g.Open, g.Resolved, g.Discarded)
}

func versions(g lazaret.GroupDetail) string {
	var counts []string
	for _, v := range g.Versions {
		counts = append(counts, fmt.Sprintf("%s (%d)", v.Version, v.Arrivals))
	}
	return joined("; ", only(g.BeganWith != "", "began with "+g.BeganWith), only(len(counts) > 0, "seen in "+strings.Join(counts, ", ")))
}

func sparkline(counts []int) string {
	bars, highest := []rune("·▁▂▃▄▅▆▇█"), max(slices.Max(counts), 1)
	line := make([]rune, len(counts))
	for i, count := range counts {
		line[i] = bars[(count*(len(bars)-1)+highest-1)/highest]
	}
	return string(line)
}

func ownershipFields(t Table, source string, o lazaret.Ownership) {
	t.field("source", joined(", ", source, only(o.Owner != "", "owned by "+o.Owner), o.Capability, only(o.Criticality == lazaret.Critical, "CRITICAL")))
	role := func(name, team string) string { return only(team != "", name+": "+team) }
	t.field("owners", joined(", ", role("platform", o.Owners.Platform), role("consumer", o.Owners.Consumer), role("producer", o.Owners.Producer), role("workflow", o.Owners.Workflow)))
	t.field("runbook", o.Runbook)
}

func writeNotes(to io.Writer, notes []lazaret.Note) {
	for _, note := range notes {
		fmt.Fprintf(to, "\nNote by %s, %s\n%s\n", note.Person, when(note.At), indent(note.Text, "  "))
	}
}

// Alerts writes a table of alerts.
func Alerts(to io.Writer, alerts []lazaret.Alert) {
	t := NewTable(to, "ALERT", "KIND", "SOURCE", "TEAM", "AGE", "STAGE", "SUMMARY")
	for _, a := range alerts {
		stage := string(a.Stage)
		if a.AckedBy != "" && a.Stage != lazaret.AlertResolved {
			stage = "acked by " + a.AckedBy
		}
		t.Row(a.ID, string(a.Kind), a.Source, a.Team, Age(a.OpenedAt), stage, joined("; now ", clip(a.Summary, 90), a.Evidence))
	}
	t.End()
}

// Status writes one screen: the business first.
func Status(to io.Writer, s lazaret.Status) {
	if s.Held != "" {
		fmt.Fprintf(to, "HELD: %s\n\n", s.Held)
	}
	if len(s.Impact) == 0 {
		fmt.Fprintln(to, "No case is open.")
	}
	section(to, "", s.Impact, len(s.Impact), "status --json", func(to io.Writer, impacts []lazaret.Impact) {
		t := NewTable(to, "CAPABILITY", "STUCK OBJECTS", "CASES", "OLDEST", "OWNER")
		for _, i := range impacts {
			t.Row(i.Capability, strconv.Itoa(i.Objects), strconv.Itoa(i.Cases),
				joined(", ", clip(i.OldestObject, 36)+only(i.OldestObject == "", i.OldestCase), Age(i.OldestSince), only(i.Overdue, "OVERDUE")), words.Names(i.Owners))
		}
		t.End()
	})
	section(to, "\n", s.Groups, s.OpenGroups, "groups", Groups)
	if len(s.Groups) > 0 {
		fmt.Fprintf(to, "`lazaret show %s` says what is safe to do.\n", s.Groups[0].ID)
	}
	section(to, "\n", slices.SortedFunc(slices.Values(s.Alerts), ByUrgency), len(s.Alerts), "alerts", Alerts)
	section(to, "\n", s.Plans, len(s.Plans), "plans", Plans)
	troubled := slices.DeleteFunc(slices.Clone(s.Sources), func(source lazaret.SourceStatus) bool { return !Undrained(source) })
	section(to, "\n", troubled, len(troubled), "sources", Sources)
	calm := slices.DeleteFunc(slices.Clone(s.Sources), func(source lazaret.SourceStatus) bool {
		return Undrained(source) || slices.ContainsFunc(s.Alerts, func(a lazaret.Alert) bool { return a.Source == source.Name })
	})
	fmt.Fprintf(to, "\n%d of %s need%s no attention%s.\n", len(calm), words.Count(len(s.Sources), "source"), only(len(calm) == 1, "s"),
		only(s.StartBacklog > 0, "; "+words.Count(s.StartBacklog, "workflow")+" yet to start"))
	for _, problem := range s.DeliveryProblems {
		fmt.Fprintln(to, "Alerts are waiting for", Line(problem))
	}
}

// Undrained reports whether dead letters may be piling up on a source's broker.
func Undrained(source lazaret.SourceStatus) bool {
	return source.Problem != "" || source.Watched && source.Waiting != nil && *source.Waiting > 0
}

// ByUrgency puts the unanswered alerts first, then the critical, then the newest.
func ByUrgency(a, b lazaret.Alert) int {
	rank := func(alert lazaret.Alert) (rank int) {
		if alert.AckedBy != "" {
			rank += 2
		}
		if alert.Criticality != lazaret.Critical {
			rank++
		}
		return rank
	}
	return cmp.Or(rank(a)-rank(b), cmp.Or(b.RenewedAt, b.OpenedAt).Compare(cmp.Or(a.RenewedAt, a.OpenedAt)), strings.Compare(a.ID, b.ID))
}

// section keeps a list to a few rows, and names the command that has the rest of the total.
func section[T any](to io.Writer, gap string, items []T, total int, command string, write func(io.Writer, []T)) {
	shown := min(len(items), 6)
	if shown > 0 {
		fmt.Fprint(to, gap)
		write(to, items[:shown])
	}
	if total > shown {
		fmt.Fprintf(to, "and %d more: lazaret %s\n", total-shown, command)
	}
}
