package record

import (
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

// Covers reports whether the listed pages hold all that the writer has to count
// in a range. A stopped agent's web server may still be serving, but a service
// that closed its writer has nothing more to count.
func (h *Head) Covers(r window.Range, width int64) bool {
	return (h.Through >= r.To || h.Stopped && h.Origin == App) &&
		h.LostBefore <= r.From && h.KeptFrom[window.Index(width)] <= max(r.From, h.Began)
}

// Encode returns the record.
func (h *Head) Encode() []byte {
	e := newEncoder(kindHead, format, 256+len(h.Keys)+10*len(h.Pages))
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
	e.text(h.Keys)
	e.count(len(h.Counters))
	for _, c := range h.Counters {
		e.text(c.Name)
		e.flag(c.Web)
	}
	e.count(len(h.Pages))
	var previous PageRef
	for _, p := range h.Pages {
		e.int(p.ID.Width)
		e.int(p.ID.Start - previous.ID.Start)
		e.int(p.ID.Part)
		e.int(p.Version - previous.Version)
		previous = p
	}
	return e.finish()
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
	var previous PageRef
	for range d.count(4) {
		p := PageRef{PageID{d.int(), previous.ID.Start + d.int(), d.int()}, previous.Version + d.int()}
		d.require(p.ID.valid() && previous.ID.Compare(p.ID) < 0)
		h.Pages, previous = append(h.Pages, p), p
	}
	return d.finish()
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
