package accesslog

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// repeatFor is how long a period is kept after it was emitted. Telegraf does not
// say when it has delivered a point, so after a restart those are emitted again.
// The time runs only to the last gather, since a Telegraf that hangs delivers nothing.
const repeatFor = 5 * time.Minute

// longestPeriod is the most seconds that a run waits for the one before it.
const longestPeriod = 3600

// run is the periods of one length and one max_series, which a repeat must keep: its
// series could not replace others. There are two only just after an option has changed.
type run struct {
	Length    int64 `json:"length"`
	MaxSeries int   `json:"max_series"`
	// Lines count from Began and, if it is set, before Ended.
	Began int64 `json:"began"`
	Ended int64 `json:"ended,omitempty"`
	// Seeking is set while a first start reads back, and Began is only a bound for the first line.
	Seeking bool `json:"seeking,omitempty"`
	// Open starts the first period that is not over, and Kept the first that may not have been delivered.
	Open int64          `json:"open"`
	Kept int64          `json:"kept"`
	Lost []window.Range `json:"lost,omitempty"`
	// Reopened start the periods of which a part was emitted, as the host retired.
	Reopened []int64 `json:"reopened,omitempty"`
}

// Periods is a host's totals over stretches of time that do not overlap.
type Periods struct {
	cfg   Config
	runs  []run
	first int64 // second of any line

	// The rest is shared with gathers: what was last committed, and what they have taken of it.
	mu       sync.Mutex
	released []run
	snapshot *history.Snapshot
	next     map[int64]int64 // by the run's Began
	sent     []delivery
	gathered time.Time
}

type delivery struct {
	at          time.Time
	began, next int64
}

func newPeriods(cfg Config) *Periods {
	return &Periods{cfg: cfg, first: record.Never, next: map[int64]int64{}}
}

func (p *Periods) begin(second int64, seeking bool) {
	if length := int64(p.cfg.Period); length > 0 {
		start := window.Floor(second, length)
		p.runs = append(p.runs, run{Length: length, MaxSeries: p.cfg.MaxSeries, Began: second, Seeking: seeking, Open: start, Kept: start})
	}
}

// resume goes on with some runs. What is read from now on is of the second next or later.
func (p *Periods) resume(runs []run, hasPages, retired bool, next int64) {
	p.runs = slices.DeleteFunc(runs, func(r run) bool { return r.Length <= 0 || r.MaxSeries <= 0 })
	going, from := false, next
	for i := range p.runs {
		r := &p.runs[i]
		if !hasPages { // those that were over must not be emitted again as empty
			r.Kept, r.Lost = r.Open, append(r.Lost, window.Range{From: r.Open, To: next})
		}
		r.Reopened = slices.DeleteFunc(r.Reopened, func(start int64) bool { return start < r.Kept })
		if start := window.Floor(next-1, r.Length); retired && !slices.Contains(r.Reopened, start) {
			r.Reopened = append(r.Reopened, start)
		}
		if r.Ended == 0 && (r.Length != int64(p.cfg.Period) || r.MaxSeries != p.cfg.MaxSeries) {
			// It finishes its period before another run takes over, or a change back would split it.
			if r.Ended = next; p.cfg.Period > 0 {
				r.Ended = window.Floor(next-1, r.Length) + r.Length
			}
		}
		going, from = going || r.Ended == 0, max(from, r.Ended)
	}
	p.runs = slices.DeleteFunc(p.runs, func(r run) bool { return r.Ended != 0 && r.Ended <= r.Began }) // it never began
	if !going {
		p.begin(from, false)
	}
}

// open returns the first second that may yet be counted in.
func (p *Periods) open() int64 {
	first := record.Never
	for _, r := range p.runs {
		if r.Ended == 0 || r.Open < r.Ended {
			first = min(first, r.Open)
		}
	}
	return first
}

// count puts what is too late for its own period in the next, so that a bill loses nothing.
func (p *Periods) count(h *history.History, s *history.Series, class series.Class, second, n int64) {
	p.first = min(p.first, second)
	for i := range p.runs {
		r := &p.runs[i]
		if second < r.Began {
			return
		}
		if at := max(second, r.Open); r.Ended == 0 || at < r.Ended {
			h.CountPeriod(r.Length, s, class, at, n)
			return
		}
		second = max(second, r.Ended)
	}
}

// advance ends the periods before a second, forgets those that have been delivered,
// and reports whether any has ended.
func (p *Periods) advance(h *history.History, through int64, lost []window.Range, now time.Time) (ended bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	h.PeriodsFrom = record.Never
	delivered := func(d delivery) bool { return p.gathered.Sub(d.at) >= repeatFor }
	for i := range p.runs {
		r := &p.runs[i]
		waiting := i > 0 && r.Open <= r.Began && r.Began <= now.Unix()+longestPeriod
		if r.Ended == 0 && !waiting && r.rewind(now.Unix()) {
			p.released, p.sent = nil, nil
			clear(p.next)
		}
		if r.Seeking && (through > r.Open || h.Head.Retired) {
			r.Began, r.Seeking = max(r.Began, min(p.first, h.Head.Began)), false
			r.Open = window.Floor(r.Began, r.Length)
			r.Kept = r.Open
		}
		r.lose(lost)
		open := window.Floor(through, r.Length)
		if r.Ended != 0 && through >= r.Ended {
			open = window.Floor(r.Ended-1, r.Length) + r.Length
		}
		r.Open, ended = max(r.Open, open), ended || open > r.Open
		for _, d := range p.sent {
			if d.began == r.Began && delivered(d) {
				r.Kept = max(r.Kept, d.next)
			}
		}
		// A run's last period stays to its end, since a later run of that length emits it again.
		h.PeriodsFrom = min(h.PeriodsFrom, r.Kept, now.Unix())
	}
	p.sent = slices.DeleteFunc(p.sent, delivered)
	p.runs = slices.DeleteFunc(p.runs, func(r run) bool { return r.Ended != 0 && r.Kept >= r.Ended && r.Kept <= now.Unix() })
	return ended
}

// rewind reports whether the clock has been set back by more than a period. The run
// then goes on with the next one, rather than wait for the clock to catch up.
func (r *run) rewind(now int64) bool {
	next := window.Floor(now, r.Length) + r.Length
	if r.Open <= next {
		return false
	}
	// The next period gets the rest of this one, and the last two have lines from before the step.
	r.Lost = append(r.Lost, window.Range{From: next, To: next + r.Length}, window.Range{From: r.Open - r.Length, To: r.Open + r.Length})
	r.Began, r.Open, r.Kept = min(r.Began, now), next, min(r.Kept, next)
	return true
}

// lose marks the periods that are not yet over.
func (r *run) lose(lost []window.Range) {
	r.Lost = slices.DeleteFunc(slices.Clone(r.Lost), func(l window.Range) bool { return l.To <= r.Kept })
	for _, l := range lost {
		l = window.Range{From: max(window.Floor(l.From, r.Length), r.Open), To: window.Floor(l.To-1, r.Length) + r.Length}
		if n := len(r.Lost) - 1; n >= 0 && l.From >= r.Lost[n].From && l.From <= r.Lost[n].To {
			r.Lost[n].To = max(r.Lost[n].To, l.To)
		} else if l.From < l.To {
			r.Lost = append(r.Lost, l)
		}
	}
}

func (p *Periods) release(s *history.Snapshot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.released, p.snapshot = slices.Clone(p.runs), history.NewSnapshot(s.Head, slices.Clone(s.Of(record.Period)))
}

// Take returns the totals of periods that are over and have not been taken, oldest
// first, until there are limit of them. A host that has retired has a last, partial period.
func (p *Periods) Take(limit int, now time.Time) (totals []sums.Total) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.gathered = now
	for _, r := range p.released {
		head, first := &p.snapshot.Head, max(r.Kept, p.next[r.Began])
		counted, end := window.Range{From: r.Began, To: cmp.Or(r.Ended, record.Never)}, r.Open
		if head.Retired {
			counted.To = min(counted.To, head.BeatMilli/1000+1)
			end = counted.To
		}
		start := first
		for ; start < end && len(totals) < limit; start += r.Length {
			id := record.Period.PageAt(r.Length, start)
			from, _ := slices.BinarySearchFunc(p.snapshot.Pages, id, func(page *record.Page, id record.PageID) int { return page.ID.Compare(id) })
			to := from
			for to < len(p.snapshot.Pages) && p.snapshot.Pages[to].ID.First() == id {
				to++
			}
			evidence := &coverage.Period{Head: head, Span: id.Range(), Counted: counted, Lost: r.Lost, Reopened: slices.Contains(r.Reopened, start)}
			totals = append(totals, sums.Period(string(p.cfg.Prefix), evidence, p.snapshot.Pages[from:to], r.MaxSeries)...)
		}
		if start > first {
			p.next[r.Began], p.sent = start, append(p.sent, delivery{now, r.Began, start})
		}
	}
	return totals
}
