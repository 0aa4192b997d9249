package show

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/output/screen"
)

// comfortableRows is how many rows each table keeps before a spare one is left out.
const comfortableRows = 5

// Page is what is laid out at once.
type Page struct {
	Fleets []Fleet
	// Problems go first.
	Problems []string
}

// section is a part of a page, whose length can be limited.
type section struct {
	// lines returns it with no more than so many rows.
	lines func(s screen.Screen, rows int) []string
	// A spare section is the first to go from a screen that is too low.
	spare bool
	// A joined section has no empty line above it.
	joined bool
}

// Lines returns the page with up to so many rows in each table, or all for 0.
func (p *Page) Lines(s screen.Screen, rows int) []string {
	s.Height = 0
	if rows == 0 {
		rows = math.MaxInt
	}
	return lay(p.sections(), s, rows, true)
}

// Fit returns as much of the page as the screen's height allows.
func (p *Page) Fit(s screen.Screen) []string {
	sections := p.sections()
	if s.Height == 0 {
		return p.Lines(s, comfortableRows)
	}
	var lines []string
	for rows := s.Height; rows > 0; rows-- {
		if lines = lay(sections, s, rows, true); len(lines) > s.Height && rows == comfortableRows {
			sections = slices.DeleteFunc(sections, func(part section) bool { return part.spare })
			lines = lay(sections, s, rows, true)
		}
		if len(lines) > s.Height && rows <= 2 {
			lines = lay(sections, s, rows, false)
		}
		if len(lines) <= s.Height {
			return lines
		}
	}
	return append(lines[:s.Height-1], s.Line(screen.Dim, fmt.Sprintf("… and %d more lines, for which the terminal is too low", len(lines)-s.Height+1)))
}

func lay(sections []section, s screen.Screen, rows int, spaced bool) (lines []string) {
	for _, part := range sections {
		if spaced && !part.joined && len(lines) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, part.lines(s, rows)...)
	}
	return lines
}

func (p *Page) sections() (sections []section) {
	for _, problem := range p.Problems {
		sections = append(sections, paragraph(screen.Bad, problem))
	}
	for i := range p.Fleets {
		sections = append(sections, p.Fleets[i].sections()...)
	}
	return sections
}

func paragraph(style screen.Style, text string) section {
	return section{joined: true, lines: func(s screen.Screen, _ int) []string { return s.Paragraph(style, text) }}
}

// list is a paragraph of names, of which only a screen with a lower edge leaves any out.
func list(style screen.Style, lead string, names []string) section {
	return section{joined: true, lines: func(s screen.Screen, rows int) []string {
		shown := len(names)
		if s.Height > 0 {
			shown = min(shown, 4*rows)
		}
		text := lead + strings.Join(names[:shown], ", ")
		if shown < len(names) {
			text += fmt.Sprintf(" and %s more", screen.Count(int64(len(names)-shown)))
		}
		return s.Paragraph(style, text)
	}}
}

// table always keeps so many of its first rows, and says in its title if it leaves out others.
func table(t screen.Table, fixed int) section {
	return section{lines: func(s screen.Screen, rows int) []string {
		shown := t
		if all := len(t.Rows) - fixed; rows < all {
			shown.Rows, shown.Columns = t.Rows[:fixed+rows], slices.Clone(t.Columns)
			shown.Columns[0].Title += fmt.Sprintf(" (%d of %s)", rows, screen.Count(int64(all)))
		}
		return s.Table(shown)
	}}
}
