package present

import (
	"fmt"
	"io"
	"strconv"

	"github.com/lazaret-dlq/lazaret/internal/survey"
	"github.com/lazaret-dlq/lazaret/internal/words"
)

// Queues writes what a peek saw.
func Queues(to io.Writer, queues []survey.Queue) {
	const causesShown = 10
	empty := 0
	for _, queue := range queues {
		if queue.Count == 0 && queue.Problem == "" {
			empty++
			continue
		}
		fmt.Fprintf(to, "%s: %s\n", queue.Source, joined("; ",
			only(queue.Count > 0, words.Count(int(queue.Count), "dead letter")),
			only(queue.CountOnly, "this broker cannot be read without side effects, so they are only counted"),
			only(queue.Examined > 0 && int64(queue.Examined) < queue.Count, fmt.Sprintf("the oldest %d were read", queue.Examined)),
			only(queue.Problem != "", "PROBLEM: "+Line(queue.Problem))))
		if len(queue.Causes) > 0 {
			t := NewTable(to, "", "COUNT", "OLDEST", "NEWEST", "TYPE", "CLASS", "CAUSE")
			for _, c := range queue.Causes[:min(len(queue.Causes), causesShown)] {
				t.Row("", strconv.Itoa(c.Count), Age(c.Oldest), Age(c.Newest), clip(c.Type, 28), string(c.Class), clip(joined(": ", c.Reason, c.Error), 80))
			}
			t.End()
		}
		if more := len(queue.Causes) - causesShown; more > 0 {
			fmt.Fprintf(to, "  and %s; --json lists all\n", words.Count(more, "more cause"))
		}
	}
	fmt.Fprintf(to, "%s, %d empty. Nothing was locked or removed.\n", words.Count(len(queues), "dead-letter queue"), empty)
}

// Findings writes the results of a check, by source.
func Findings(to io.Writer, findings []survey.Finding) {
	for i, finding := range findings {
		if i == 0 || findings[i-1].Source != finding.Source {
			fmt.Fprintln(to, finding.Source)
		}
		fmt.Fprintf(to, "  %-8s %s\n", finding.Severity, Line(finding.Text))
		if finding.Fix != "" {
			fmt.Fprintf(to, "           fix: %s\n", Line(finding.Fix))
		}
	}
}
