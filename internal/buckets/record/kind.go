package record

import (
	"strconv"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Kind is what a page holds. Its number is stored, and says nothing else: what a
// kind is like is in the table kindTraits.
type Kind uint8

// The kinds.
const (
	// Counts has a row of counts for each of 60 buckets.
	Counts Kind = 0
	// Folds is laid out like Counts, and says which series may have been folded in each bucket.
	Folds Kind = 1
	// Latency has a histogram for each series, over one bucket.
	Latency Kind = 2
	// Top has a summary of the heaviest items for each thing that is ranked, over one bucket.
	Top Kind = 3
	// Period has one row of counts. It is kept in the state file alone.
	Period Kind = 4
	// Notes has a source's own text on how far it has counted.
	Notes Kind = 5
	// Pairs is like Top, for pairs such as route+client. It is a kind of its own because
	// release 0.2.0 would report a pair in Top without knowing what it depends on.
	Pairs Kind = 6
	// Distinct has a count of the different values of each thing that is told apart, over one bucket.
	Distinct Kind = 7
	// Offers has the lines of a [Candidacy] that do not fit in the head.
	Offers Kind = 8
)

// traits is all that the writing, storing and fetching of pages needs to know of a kind.
type traits struct {
	name string
	// rows is the number of buckets in a page.
	rows int64
	// shortWidth is the seconds in a bucket of the short windows.
	shortWidth int64
	// windowed pages add up over trailing windows, and expire with them.
	windowed bool
	// text pages have one row, which is not counts. They are made whole, and never added to.
	text bool
	// published pages go to memcached.
	published bool
	// summariesPerPart is set if the columns hold summaries, and not numbers. So many
	// fit in a record, whatever they come to.
	summariesPerPart int
}

var kindTraits = [...]traits{
	Counts:  {name: "counts", rows: Rows, shortWidth: 1, windowed: true, published: true},
	Folds:   {name: "folds", rows: Rows, shortWidth: 1, windowed: true, published: true},
	Latency: {name: "latency", rows: 1, shortWidth: 1, windowed: true, published: true, summariesPerPart: 100},
	Top:     {name: "top", rows: 1, shortWidth: 10, windowed: true, published: true, summariesPerPart: 4},
	Period:  {name: "period", rows: 1, shortWidth: 1},
	Offers:  {name: "offers", rows: 1, shortWidth: 1, text: true, published: true},
	Notes:   {name: "notes", rows: 1, shortWidth: 1, text: true, published: true},

	Pairs:    {name: "pairs", rows: 1, shortWidth: 10, windowed: true, published: true, summariesPerPart: 4},
	Distinct: {name: "distinct", rows: 1, shortWidth: 10, windowed: true, published: true, summariesPerPart: 100},
}

// unknownTraits are those of a kind that a later release has added.
var unknownTraits = traits{rows: 1, shortWidth: 1}

const (
	// KindLimit is above the number of every known kind, for arrays that have a place for each.
	KindLimit = len(kindTraits)
	// Rows is the most buckets that a page has.
	Rows = 60

	// Summaries of short buckets are many, so they are kept with less slack than counts.
	shortSlackSeconds = 30
)

func (k Kind) traits() *traits {
	if int(k) < len(kindTraits) && kindTraits[k].name != "" {
		return &kindTraits[k]
	}
	return &unknownTraits
}

// WindowedKinds returns the kinds that add up over trailing windows.
func WindowedKinds() []Kind {
	var kinds []Kind
	for kind := range Kind(KindLimit) {
		if kind.Windowed() {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func (k Kind) String() string {
	if !k.Known() {
		return "kind " + strconv.Itoa(int(k))
	}
	return k.traits().name
}

// Known reports whether this release can read the kind's pages.
func (k Kind) Known() bool { return k.traits() != &unknownTraits }

// Windowed reports whether the kind's pages add up over trailing windows.
func (k Kind) Windowed() bool { return k.traits().windowed }

// Text reports whether the kind's pages hold a text, which [TextPage] makes.
func (k Kind) Text() bool { return k.traits().text }

// Published reports whether the kind's pages go to memcached.
func (k Kind) Published() bool { return k.traits().published }

// Summarized reports whether the kind's columns hold summaries, and not numbers.
func (k Kind) Summarized() bool { return k.SummariesPerPart() > 0 }

// SummariesPerPart returns how many columns one part of a summarized kind's page may have.
func (k Kind) SummariesPerPart() int { return k.traits().summariesPerPart }

func (k Kind) rows() int64 { return k.traits().rows }

// Widths returns the widths of a windowed kind's short and long buckets.
func (k Kind) Widths() [2]int64 { return [2]int64{k.traits().shortWidth, window.Coarse} }

// Width returns the width of the buckets that make up a window.
func (k Kind) Width(l window.Length) int64 {
	switch {
	case !k.Summarized():
		return l.Width()
	case l <= window.Short:
		return k.traits().shortWidth
	default:
		return window.Coarse
	}
}

// Serves reports whether a window is a whole number of the kind's buckets.
func (k Kind) Serves(l window.Length) bool { return int64(l)%k.Width(l) == 0 }

// Span returns the latest whole window that ends no later than end.
func (k Kind) Span(l window.Length, end int64) window.Range {
	to := window.Floor(end, k.Width(l))
	return window.Range{From: to - int64(l), To: to}
}

// Retention returns for how many seconds buckets of a width are kept, or 0 if no
// window needs them.
func (k Kind) Retention(s window.Set, width int64) int64 {
	if !k.Summarized() {
		return s.Retention(width)
	}
	if width == window.Coarse {
		return max(s.Retention(window.Fine), s.Retention(window.Coarse))
	}
	longestShort := window.Length(60) // for readers with the default windows
	for _, l := range s.Lengths {
		if l <= window.Short {
			longestShort = max(longestShort, l)
		}
	}
	return int64(longestShort) + int64(s.Delay/time.Second) + shortSlackSeconds
}

// PageAt returns the first part of the page of a width that holds a second.
func (k Kind) PageAt(width, second int64) PageID {
	return PageID{Kind: k, Width: width, Start: window.Floor(second, k.rows()*width)}
}
