package screen

import (
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/trailcount/trailcount/internal/process/warn"
)

const (
	// gap is the space between two columns.
	gap = 2
	// roomyText is the width to which text is cut before an optional column is left out.
	roomyText = 24
	// leastText is the width to which text is cut before any other column is left out.
	leastText = 8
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
	titles := make([]Cell, len(t.Columns))
	for c, column := range t.Columns {
		titles[c] = Cell{Text: warn.Printable(column.Title), Style: Bold}
	}
	rows := make([][]Cell, len(t.Rows))
	for i, row := range t.Rows {
		rows[i] = printable(row)
	}

	g := measure(t.Columns, titles, rows)
	if s.Width > 0 {
		g.fit(s.Width)
	}
	lines := []string{s.row(g, titles)}
	for _, row := range rows {
		lines = append(lines, s.row(g, row))
	}
	return lines
}

func printable(row []Cell) []Cell {
	cells := make([]Cell, len(row))
	for c, cell := range row {
		cells[c] = Cell{Text: warn.Printable(cell.Text), Style: cell.Style}
	}
	return cells
}

func (s Screen) row(g grid, cells []Cell) string {
	var line strings.Builder
	spaces := 0 // written only if text follows them
	for c, cell := range cells {
		width := g.widths[c]
		if width == 0 {
			continue
		}
		text := cut(cell.Text, width)
		padding := width - runewidth.StringWidth(text)
		if g.columns[c].Number {
			spaces += padding
			padding = 0
		}
		if text != "" {
			line.WriteString(strings.Repeat(" ", spaces))
			line.WriteString(s.paint(cell.Style, text))
			spaces = 0
		}
		spaces += padding + gap
	}
	return line.String()
}

// grid is a table's columns and their widths. A width of 0 leaves a column out.
type grid struct {
	columns []Column
	widths  []int
}

// measure returns the grid in which nothing is cut.
func measure(columns []Column, titles []Cell, rows [][]Cell) grid {
	widths := make([]int, len(columns))
	for _, row := range rows {
		for c, cell := range row {
			widths[c] = max(widths[c], runewidth.StringWidth(cell.Text))
		}
	}
	for c, title := range titles {
		isShown := widths[c] > 0 || len(rows) == 0
		if isShown {
			widths[c] = max(widths[c], runewidth.StringWidth(title.Text))
		}
	}
	return grid{columns: columns, widths: widths}
}

// width returns that of the table if its text is cut to a limit.
func (g grid) width(textLimit int) int {
	total := -gap
	for c, width := range g.widths {
		switch {
		case width == 0:
		case g.columns[c].Number:
			total += gap + width
		default:
			total += gap + min(width, textLimit)
		}
	}
	return total
}

// fit leaves out optional columns, then the last ones, and then cuts text, until the table has room.
func (g grid) fit(room int) {
	for c, column := range slices.Backward(g.columns) {
		if column.Optional && g.width(roomyText) > room {
			g.widths[c] = 0
		}
	}
	for c := len(g.columns) - 1; c > 0 && g.width(leastText) > room; c-- {
		g.widths[c] = 0
	}

	textLimit := room
	for textLimit > 1 && g.width(textLimit) > room {
		textLimit--
	}
	for c, column := range g.columns {
		mayBeCut := !column.Number || g.widths[c] > room
		if mayBeCut {
			g.widths[c] = min(g.widths[c], textLimit)
		}
	}
}
