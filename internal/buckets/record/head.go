package record

import (
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Never is a second later than any other.
const Never int64 = 1 << 40

// Head is what a writer says about itself. Package history makes and changes heads,
// and all others only read them. Times are Unix seconds unless named otherwise.
type Head struct {
	Writer         WriterID
	Origin         Origin
	Host, Software string
	// Version rises with every head, and StartedNano with every process.
	Version, StartedNano int64
	// BeatMilli is the writer's clock when it wrote the head.
	BeatMilli int64

	// The writer has counted from Began up to, but not including, Through.
	Began, Through int64
	// LostBefore is set if counts before it could not be read.
	LostBefore int64
	// KeptFrom is where the pages of each of [window.Widths] begin to be whole.
	KeptFrom [len(window.Widths)]int64
	Stopped  bool
	Counters []Counter
	Pages    []PageRef // in the order of PageID.Compare

	Candidacy
	Annex
}

// Candidacy is what an agent offers to report.
type Candidacy struct {
	// Rank orders the agents that may report, lowest first. It is 0 for others.
	Rank      int64
	Reporting bool
	Windows   []window.Length
	// Keys has a line for each application key or pattern.
	Keys string
}

// Counter is a name that a writer counts under, even while it is idle.
type Counter struct {
	Name string
	// Web is set if the counts have status classes.
	Web bool
}

// Lineage is the same for writers that count the same thing one after the other.
// It means something only for those whose head says [Head.Returns].
type Lineage struct {
	Host   string
	Origin Origin
	Source string
}

// Lineage returns that of the writer.
func (h *Head) Lineage() Lineage { return Lineage{Host: h.Host, Origin: h.Origin, Source: h.Source} }

// Returns reports whether the writer is expected back after it stops, since what it
// counts goes on without it. That is so of logs and listeners, and not of a Go service.
func (h *Head) Returns() bool { return h.Origin == Log || h.Source != "" }

// Finished reports whether the writer has nothing more to count.
func (h *Head) Finished() bool {
	closedService := h.Origin == App && h.Stopped && !h.Returns()
	return h.Retired || closedService
}

// Beat returns the second, by the writer's clock, in which it wrote the head.
func (h *Head) Beat() int64 { return h.BeatMilli / 1000 }

// Kept returns where the pages of a kind and width begin to be whole.
func (h *Head) Kept(kind Kind, width int64) int64 {
	switch {
	case !kind.Known():
		return Never
	case kind.Summarized():
		return h.SummariesFrom[window.Index(width)]
	default:
		return h.KeptFrom[window.Index(width)]
	}
}

// Encode returns the record.
func (h *Head) Encode() []byte {
	e := newEncoder(headLetter, format, 256+len(h.Keys)+12*len(h.Pages))
	e.id(h.Writer)
	e.count(int(h.Origin))
	e.text(h.Host)
	e.text(h.Software)
	e.int(h.Version)
	e.int(h.StartedNano)
	e.int(h.BeatMilli)
	e.int(h.Began)
	e.int(h.Through)
	e.int(h.LostBefore)
	e.int(h.KeptFrom[0])
	e.int(h.KeptFrom[1])
	e.int(h.Rank)
	e.flag(h.Stopped && h.Source == "") // see encodeSource
	e.flag(h.Reporting)
	e.count(len(h.Windows))
	for _, l := range h.Windows {
		e.int(int64(l))
	}
	countPages := leadingOfKind(h.Pages, Counts)
	e.text(h.Keys + h.annexLine(h.Pages[countPages:]))
	e.count(len(h.Counters))
	for _, c := range h.Counters {
		e.text(c.Name)
		e.flag(c.Web)
	}
	e.refs(h.Pages[:countPages])
	return e.finish()
}

// Decode replaces the head with a record's, and reuses its slices of windows,
// counters, pages and abilities. After an error the head is of no use.
func (h *Head) Decode(raw []byte) error {
	d := newDecoder(raw, headLetter)
	h.Writer = d.id()
	h.Origin = d.origin()
	h.Host = d.name()
	h.Software = d.name()
	h.Version = d.int()
	h.StartedNano = d.int()
	h.BeatMilli = d.int()
	h.Began = d.second()
	h.Through = d.second()
	h.LostBefore = d.second()
	h.KeptFrom[0] = d.second()
	h.KeptFrom[1] = d.second()
	h.Rank = d.int()
	h.Stopped = d.flag()
	h.Reporting = d.flag()
	h.Windows = d.windows(h.Windows[:0])
	h.Keys = d.text()
	h.Counters = d.counters(h.Counters[:0])
	h.Pages = d.refs(h.Pages[:0], Counts)
	if err := d.finish(); err != nil {
		return err
	}
	if err := h.decodeAnnex(); err != nil {
		return err
	}
	if h.isFirstRelease() {
		h.translateFirstRelease()
	}
	return nil
}

func (d *decoder) windows(lengths []window.Length) []window.Length {
	for range d.count(1) {
		lengths = append(lengths, window.Length(d.second()))
	}
	return lengths
}

func (d *decoder) counters(counters []Counter) []Counter {
	n := d.count(3)
	d.require(n <= series.MaxCounters)
	for i := 0; i < n && d.err == nil; i++ {
		counters = append(counters, Counter{Name: d.name(), Web: d.flag()})
	}
	return counters
}

// refs appends a list of pages of one kind. Starts and versions are differences from the page before.
func (e *encoder) refs(pages []PageRef) {
	e.count(len(pages))
	var previous PageRef
	for _, p := range pages {
		e.int(p.ID.Width)
		e.int(p.ID.Start - previous.ID.Start)
		e.int(int64(p.ID.Part))
		e.int(p.Version - previous.Version)
		previous = p
	}
}

// refs appends a list of pages of one kind to those of the kinds before it.
func (d *decoder) refs(pages []PageRef, kind Kind) []PageRef {
	n := d.count(4)
	pages = slices.Grow(pages, n)
	var previous PageRef
	for range n {
		p := PageRef{ID: PageID{Kind: kind}}
		p.ID.Width = d.int()
		p.ID.Start = previous.ID.Start + d.int()
		p.ID.Part = d.part()
		p.Version = previous.Version + d.int()
		inOrder := len(pages) == 0 || pages[len(pages)-1].ID.Compare(p.ID) < 0
		d.require(inOrder && p.ID.valid())
		pages = append(pages, p)
		previous = p
	}
	return pages
}
