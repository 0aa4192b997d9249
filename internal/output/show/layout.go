package show

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/output/screen"
)

const (
	// comfortableRows is how many rows each table keeps before a spare section is left out.
	comfortableRows = 5
	// crampedRows is how many it keeps before the empty lines between tables are left out.
	crampedRows = 2
	// namesPerRow is how many names of a list count as one row.
	namesPerRow = 4
)

// Page is what is laid out at once.
type Page struct {
	Fleets []Fleet
	// Problems go first.
	Problems []string
	// IsPartial is set while more is being read.
	IsPartial bool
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
func (p *Page) Lines(s screen.Screen, rows int) []string { return unfitted(p.sections(), s, rows) }

// LinesAfter returns those that follow the [Page.Lines] of what [Options.Early] was given.
func (f *Fleet) LinesAfter(early *Fleet, s screen.Screen, rows int) []string {
	return unfitted(f.sectionsAfter(early), s, rows)
}

func unfitted(sections []section, s screen.Screen, rows int) []string {
	s.Height = 0
	if rows == 0 {
		rows = math.MaxInt
	}
	return layout{screen: s, sections: sections, rows: rows}.lines()
}

// Fit returns as much of the page as the screen's height allows.
func (p *Page) Fit(s screen.Screen) []string {
	if s.Height == 0 {
		return p.Lines(s, comfortableRows)
	}
	l := layout{screen: s, sections: p.sections(), rows: s.Height}
	lines := l.lines()
	for len(lines) > s.Height && l.shorten() {
		lines = l.lines()
	}
	if len(lines) <= s.Height {
		return lines
	}
	shown := s.Height - 1
	notice := fmt.Sprintf("… and %d more lines, for which the terminal is too low", len(lines)-shown)
	return append(lines[:shown], s.Line(screen.Dim, notice))
}

// layout is one way to put sections on a screen.
type layout struct {
	screen   screen.Screen
	sections []section
	// rows limits each table.
	rows int
	// cramped leaves out the empty lines between sections.
	cramped bool
}

func (l layout) lines() []string {
	var lines []string
	for _, part := range l.sections {
		if !l.cramped && !part.joined && len(lines) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, part.lines(l.screen, l.rows)...)
	}
	return lines
}

// shorten gives up what is least missed, and reports whether there was anything left to give up.
func (l *layout) shorten() bool {
	isSpare := func(part section) bool { return part.spare }
	switch {
	case l.rows <= comfortableRows && slices.ContainsFunc(l.sections, isSpare):
		l.sections = slices.DeleteFunc(l.sections, isSpare)
	case l.rows <= crampedRows && !l.cramped:
		l.cramped = true
	case l.rows > 1:
		l.rows--
	default:
		return false
	}
	return true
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
			shown = min(shown, namesPerRow*rows)
		}
		text := lead + strings.Join(names[:shown], ", ")
		if shown < len(names) {
			text += fmt.Sprintf(" and %s more", screen.Count(int64(len(names)-shown)))
		}
		return s.Paragraph(style, text)
	}}
}

// table always keeps so many of its first rows, and says in its title if it leaves out others.
func table(whole screen.Table, fixedRows int) section {
	return section{lines: func(s screen.Screen, rows int) []string {
		available := len(whole.Rows) - fixedRows
		if rows >= available {
			return s.Table(whole)
		}
		shown := screen.Table{Columns: slices.Clone(whole.Columns), Rows: whole.Rows[:fixedRows+rows]}
		shown.Columns[0].Title += fmt.Sprintf(" (%d of %s)", rows, screen.Count(int64(available)))
		return s.Table(shown)
	}}
}
