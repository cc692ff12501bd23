package present

import "strings"

// Cells returns a row for a spreadsheet, in which nothing is read as a formula.
func Cells(cells ...string) []string {
	for i, cell := range cells {
		if cells[i] = Line(cell); strings.IndexAny(cells[i], "=+-@＝＋－＠") == 0 {
			cells[i] = "'" + cells[i]
		}
	}
	return cells
}
