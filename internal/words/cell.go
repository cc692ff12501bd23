package words

import "strings"

// Cell puts an apostrophe before text that a spreadsheet would run as a formula.
func Cell(text string) string {
	if strings.IndexAny(strings.TrimSpace(text), "=+-@＝＋－＠") == 0 {
		return "'" + text
	}
	return text
}
