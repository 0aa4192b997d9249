// Package document is the look of the page: what can be on it, and the HTML, style sheet and script for that.
//
// It knows nothing of fleets or logs. All text in a [Document] stays text, so it may come from a log.
// The HTML refers to no other file, and its [Policy] allows only its own style sheet and script.
package document

import (
	"time"

	"github.com/trailcount/trailcount/internal/output/page/chart"
)

// Document is a whole page.
type Document struct {
	Title string
	// Subject stands beside the product's name, and Status at the other end of that line.
	Subject, Status string
	// Home is where the product's name leads, or "".
	Home string
	// Refresh is how often the page fetches itself anew, or 0 for never.
	Refresh time.Duration
	// Controls is nil where nothing can be asked.
	Controls *Controls
	Parts    []Part
	// Command gives the same answer in a terminal.
	Command string
	// Links follow the command.
	Links []Link
}

// Link is some words that lead somewhere. The Hint says more.
type Link struct {
	Text, URL, Hint string
	IsCurrent       bool
}

// Controls change the question.
type Controls struct {
	Windows, Comparisons, Times []Link
	// Each of the Filters takes one off.
	Filters    []Link
	At, Filter Form
}

// Form asks for one more parameter, and keeps the others.
type Form struct {
	Value string
	Kept  map[string][]string
}

// Tone says how much something should worry the reader. It has a sign as well as a colour.
type Tone string

// The tones.
const (
	Plain   Tone = ""
	Good    Tone = "good"
	Warning Tone = "warning"
	Bad     Tone = "bad"
)

// Part is the answer about one fleet or some logs, or what to do if there is none.
type Part struct {
	Tone Tone
	// Verdict is the sentence at the top, and Question what it answers.
	Verdict, Question string
	Notes             []string
	Advice            []Advice
	Sections          []Section
	// Legend explains the signs and words that the part has.
	Legend []string
}

// Advice is something to do. It may have a command or a link.
type Advice struct {
	Text, Command string
	Link          Link
}

// Section is figures, charts and rows of tables, in that order. Any of them may be left out.
type Section struct {
	Title   string
	Figures []Figure
	Charts  []Chart
	// Each of the Shelves is some tables, side by side where there is room.
	Shelves []Shelf
}

// Figure is one number, in large type.
type Figure struct {
	Name string
	Cell
	// Detail stands under it.
	Detail string
}

// Chart is a drawing. With no drawing, its place has the title and the words in Absent.
type Chart struct {
	chart.Drawing
	// Headline stands beside the title.
	Headline Cell
	Absent   string
}

// Shelf is tables that belong together.
type Shelf struct {
	// IsNarrow suits tables with one number in each row.
	IsNarrow bool
	Tables   []Table
}

// Table is rows under a title. Its ID is unique in the document, and is fit for a URL's fragment.
type Table struct {
	ID, Title, Detail string
	Columns           []Column
	Rows              []Row
	// Empty stands in for the rows if there are none.
	Empty string
	// More leads to the rows that are left out, or back to fewer. With no URL it only says so.
	More Link
	// SortsItself lets the script sort the rows, by their cells' Rank.
	SortsItself bool
}

// Column is the head of one. If it has a URL, that sorts the table by it.
type Column struct {
	Link
	IsNumber bool
	// IsMinor leaves it out on a phone.
	IsMinor bool
}

// Row is a cell for each column. Its Key tells it from the table's other rows when the page is refreshed.
type Row struct {
	Key   string
	Cells []Cell
}

// Cell is a name or a number.
type Cell struct {
	Text, URL string
	Tone      Tone
	// IsState makes it a badge.
	IsState bool
	// Before is what it is compared with.
	Before string
	// Share is the length of a bar under it, such as "40%", or "".
	Share string
	Rank  float64
}
