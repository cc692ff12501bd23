package present

import (
	"fmt"
	"io"
	"strings"

	"github.com/lazaret-dlq/lazaret"
)

// Audit writes a timeline. A run of equal entries, such as a verifier being asked again, is one line.
func Audit(to io.Writer, entries []lazaret.AuditEntry) {
	const margin = "                                    "
	for len(entries) > 0 {
		entry, run := entries[0], 1
		for run < len(entries) && entries[run].Summary == entry.Summary && entries[run].Detail == entry.Detail && entries[run].Case == entry.Case {
			run++
		}
		again := only(run > 1, fmt.Sprintf(" (%d times, until %s)", run, when(entries[run-1].At)))
		fmt.Fprintf(to, "%s  %-13s %s%s\n", when(entry.At), strings.ReplaceAll(string(entry.Step), "_", " "), Line(entry.Summary)+only(entry.Case != "", " ("+entry.Case+")"), again)
		if entry.Detail != "" {
			fmt.Fprintln(to, indent(entry.Detail, margin+"│ "))
		}
		entries = entries[run:]
	}
}
