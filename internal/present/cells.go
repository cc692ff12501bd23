package present

import "github.com/lazaret-dlq/lazaret/internal/words"

// Cells returns a row for a spreadsheet, in which nothing is read as a formula.
func Cells(cells ...string) []string {
	for i, cell := range cells {
		cells[i] = words.Cell(Line(cell))
	}
	return cells
}
