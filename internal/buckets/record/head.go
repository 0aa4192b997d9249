package record

import (
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Never is a second later than any other.
const Never int64 = 1 << 40

// Head is what a writer says about itself. Times are Unix seconds unless named
// otherwise.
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

// PageRef names one version of a page.
type PageRef struct {
	ID      PageID
	Version int64
}

// Kept returns where the pages of a kind and width begin to be whole.
func (h *Head) Kept(kind Kind, width int64) int64 {
	if kind.Summarized() {
		return h.SummariesFrom[window.Index(width)]
	}
	return h.KeptFrom[window.Index(width)]
}

// Finished reports whether the writer has nothing more to count. A stopped agent's
// web server may still be serving, but a service that closed its writer is not.
func (h *Head) Finished() bool { return h.Retired || h.Stopped && h.Origin == App }

// Encode returns the record.
func (h *Head) Encode() []byte {
	e := newEncoder(kindHead, format, 256+len(h.Keys)+12*len(h.Pages))
	e.id(h.Writer)
	e.count(int(h.Origin))
	e.text(h.Host)
	e.text(h.Software)
	for _, n := range [...]int64{h.Version, h.StartedNano, h.BeatMilli, h.Began, h.Through, h.LostBefore, h.KeptFrom[0], h.KeptFrom[1], h.Rank} {
		e.int(n)
	}
	e.flag(h.Stopped)
	e.flag(h.Reporting)
	e.count(len(h.Windows))
	for _, l := range h.Windows {
		e.int(int64(l))
	}
	counts := sameKind(h.Pages, Counts)
	e.text(h.Keys + h.line(h.Pages[counts:]))
	e.count(len(h.Counters))
	for _, c := range h.Counters {
		e.text(c.Name)
		e.flag(c.Web)
	}
	e.refs(h.Pages[:counts])
	return e.finish()
}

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

// Decode replaces the head with a record's, and reuses its slices. After an
// error the head is of no use.
func (h *Head) Decode(raw []byte) error {
	d := newDecoder(raw, kindHead)
	h.Writer, h.Origin, h.Host, h.Software = d.id(), d.origin(), d.name(), d.name()
	h.Version, h.StartedNano, h.BeatMilli = d.int(), d.int(), d.int()
	h.Began, h.Through, h.LostBefore = d.second(), d.second(), d.second()
	h.KeptFrom[0], h.KeptFrom[1] = d.second(), d.second()
	h.Rank, h.Stopped, h.Reporting = d.int(), d.flag(), d.flag()
	h.Windows, h.Counters, h.Pages = h.Windows[:0], h.Counters[:0], h.Pages[:0]
	for range d.count(1) {
		h.Windows = append(h.Windows, window.Length(d.second()))
	}
	h.Keys = d.text()
	counters := d.count(3)
	d.require(counters <= series.MaxCounters)
	for i := 0; i < counters && d.err == nil; i++ {
		h.Counters = append(h.Counters, Counter{d.name(), d.flag()})
	}
	h.Pages = d.refs(h.Pages, Counts)
	if err := d.finish(); err != nil {
		return err
	}
	return h.decodeAnnex()
}

// refs appends a list of pages of one kind.
func (d *decoder) refs(pages []PageRef, kind Kind) []PageRef {
	var previous PageRef
	n := d.count(4)
	pages = slices.Grow(pages, n)
	for range n {
		p := PageRef{PageID{d.int(), previous.ID.Start + d.int(), d.part(), kind}, previous.Version + d.int()}
		d.require(p.ID.valid() && (len(pages) == 0 || pages[len(pages)-1].ID.Compare(p.ID) < 0))
		pages, previous = append(pages, p), p
	}
	return pages
}

func (e *encoder) flag(set bool) {
	if set {
		e.count(1)
	} else {
		e.count(0)
	}
}

func (d *decoder) flag() bool { return d.uint() != 0 }

func (d *decoder) origin() Origin { return Origin(min(d.uint(), uint64(Key))) }
