// Package screen lays out text for a person: tables and paragraphs that fit a
// terminal, colour, and numbers that are quick to read. All text that passes
// through it is made printable, so it may come from a log.
package screen

import (
	"os"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"
	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/trailcount/trailcount/internal/process/warn"
)

// proseWidth is where paragraphs are wrapped if the screen is wider, or has no edge.
const proseWidth = 100

// Screen is what is known of the place where text goes. The zero value is a file:
// it has no edges and no colour.
type Screen struct {
	// Width and Height are in cells, or 0 for no limit.
	Width, Height int
	Colour        bool
}

// Of returns the screen that a file is at this moment.
func Of(file *os.File) Screen {
	if !IsTerminal(file) {
		return Screen{}
	}
	width, height, _ := term.GetSize(int(file.Fd())) // 0 if the terminal does not say
	return Screen{Width: width, Height: height, Colour: os.Getenv("NO_COLOR") == ""}
}

// IsTerminal reports whether a file is a terminal that understands escape sequences.
func IsTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// Style is how text stands out, where there is colour.
type Style int

// The styles.
const (
	Plain Style = iota
	Bold
	Dim
	Warning
	Bad
)

var colours = map[Style]text.Colors{
	Bold:    {text.Bold},
	Dim:     {text.Faint},
	Warning: {text.FgYellow},
	Bad:     {text.Bold, text.FgRed},
}

func (s Screen) paint(style Style, printable string) string {
	if !s.Colour || style == Plain || printable == "" {
		return printable
	}
	return colours[style].EscapeSeq() + printable + text.EscapeReset
}

// Line returns text as one line, cut to the screen's width.
func (s Screen) Line(style Style, line string) string {
	line = warn.Printable(line)
	if s.Width > 0 {
		line = cut(line, s.Width)
	}
	return s.paint(style, line)
}

// Paragraph returns text as lines, broken between words.
func (s Screen) Paragraph(style Style, paragraph string) (lines []string) {
	width := proseWidth
	if s.Width > 0 {
		width = min(width, s.Width)
	}
	wrapped := text.WrapSoft(warn.Printable(paragraph), width)
	for line := range strings.SplitSeq(wrapped, "\n") {
		lines = append(lines, s.Line(style, strings.TrimRight(line, " ")))
	}
	return lines
}

func cut(line string, width int) string { return runewidth.Truncate(line, width, "…") }
