// Package present writes cases, plans and audit trails for people at a terminal.
package present

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// Safe escapes all that a terminal would obey rather than show, except line ends and tabs.
func Safe(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

// Line makes one safe line of any text.
func Line(text string) string { return Safe(strings.Join(strings.Fields(text), " ")) }

func clip(text string, width int) string {
	if runes := []rune(Line(text)); len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return text
}

func indent(text, by string) string {
	return by + strings.ReplaceAll(Safe(strings.TrimRight(strings.ReplaceAll(text, "\r\n", "\n"), "\n")), "\n", "\n"+by)
}

// Table lines up columns. Each cell is made one safe line.
type Table struct{ writer *tabwriter.Writer }

// NewTable starts a table, with a heading unless none is given.
func NewTable(to io.Writer, heading ...string) Table {
	t := Table{tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)}
	if len(heading) > 0 {
		t.Row(heading...)
	}
	return t
}

// Row adds a row.
func (t Table) Row(cells ...string) {
	for i, cell := range cells {
		cells[i] = Line(cell)
	}
	fmt.Fprintln(t.writer, strings.Join(cells, "\t"))
}

// field adds a labelled row, unless the value is empty.
func (t Table) field(label, value string) {
	if value != "" {
		fmt.Fprintf(t.writer, "  %s\t%s\n", label, Line(value))
	}
}

// End writes the table out.
func (t Table) End() { _ = t.writer.Flush() }

func when(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format("2006-01-02 15:04:05Z")
}

// Age gives how long ago a time was, in one unit.
func Age(since time.Time) string {
	const day = 24 * time.Hour
	switch d := time.Since(since); {
	case since.IsZero():
		return ""
	case d >= 2*day:
		return fmt.Sprintf("%dd", d/day)
	case d >= 2*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d >= 2*time.Minute:
		return fmt.Sprintf("%dm", d/time.Minute)
	default:
		return fmt.Sprintf("%ds", max(d, 0)/time.Second)
	}
}

// joined leaves out the parts that are empty.
func joined(separator string, parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, separator)
}

// only returns the text if the condition holds.
func only(condition bool, text string) string {
	if !condition {
		return ""
	}
	return text
}
