package screen

import (
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/trailcount/trailcount/internal/process/warn"
)

const (
	gap = 2
	// Text is cut to no less than roomyText while a column can be left out instead,
	// and never to less than leastText.
	roomyText, leastText = 24, 8
)

// Column describes one of a table.
type Column struct {
	Title string
	// Number aligns the column to the right. It is never cut, where text may be.
	Number bool
	// Optional lets the column be left out of a narrow screen, the last one first.
	Optional bool
}

// Cell is any text, and how it stands out.
type Cell struct {
	Text  string
	Style Style
}

// Table is rows of cells under a line of titles. A row may have fewer cells than
// there are columns. A column in which no row has text is left out.
type Table struct {
	Columns []Column
	Rows    [][]Cell
}

// Add appends a row of plain cells.
func (t *Table) Add(texts ...string) {
	row := make([]Cell, len(texts))
	for i, text := range texts {
		row[i].Text = text
	}
	t.Rows = append(t.Rows, row)
}

// Table returns the titles and then a line for each row, none wider than the screen.
func (s Screen) Table(t Table) []string {
	rows, widths := make([][]Cell, 1+len(t.Rows)), make([]int, len(t.Columns))
	for i, row := range t.Rows {
		rows[i+1] = make([]Cell, len(t.Columns))
		for c, cell := range row {
			rows[i+1][c] = Cell{warn.Printable(cell.Text), cell.Style}
			widths[c] = max(widths[c], runewidth.StringWidth(rows[i+1][c].Text))
		}
	}
	for c, column := range t.Columns {
		if rows[0] = append(rows[0], Cell{warn.Printable(column.Title), Bold}); widths[c] > 0 || len(t.Rows) == 0 {
			widths[c] = max(widths[c], runewidth.StringWidth(rows[0][c].Text))
		}
	}
	if s.Width > 0 {
		fit(t.Columns, widths, s.Width)
	}
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = s.row(t.Columns, widths, row)
	}
	return lines
}

func (s Screen) row(columns []Column, widths []int, cells []Cell) string {
	var line strings.Builder
	owed := 0 // spaces, which are written only if text follows them
	for c, cell := range cells {
		if widths[c] == 0 {
			continue
		}
		text := cut(cell.Text, widths[c])
		before, after := 0, widths[c]-runewidth.StringWidth(text)
		if columns[c].Number {
			before, after = after, before
		}
		if owed += before; text != "" {
			line.WriteString(strings.Repeat(" ", owed) + s.paint(cell.Style, text))
			owed = 0
		}
		owed += after + gap
	}
	return line.String()
}

// fit narrows the widths until they have room. A width of 0 leaves a column out.
func fit(columns []Column, widths []int, room int) {
	// need is the table's width if no text is longer than a limit.
	need := func(limit int) int {
		total := -gap
		for c, width := range widths {
			if width > 0 && columns[c].Number {
				total += gap + width
			} else if width > 0 {
				total += gap + min(width, limit)
			}
		}
		return total
	}
	for c := range slices.Backward(columns) {
		if columns[c].Optional && need(roomyText) > room {
			widths[c] = 0
		}
	}
	for c := len(columns) - 1; c > 0 && need(leastText) > room; c-- {
		widths[c] = 0
	}
	limit := room
	for limit > 1 && need(limit) > room {
		limit--
	}
	for c := range widths {
		if !columns[c].Number || widths[c] > room {
			widths[c] = min(widths[c], limit)
		}
	}
}
