package fleetcache

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// ErrNoAnswer means that no server answered, so nothing is known.
var ErrNoAnswer = errors.New("no memcached server answered")

// Reader follows all the writers of a fleet. It fetches only the pages that
// have changed, and keeps the counts of a writer that has gone for as long as
// they are in a window. It is not safe for concurrent use.
type Reader struct {
	// Focus is the window that a person looks at, or 0. Only it then has latency and
	// top items, and each writer keeps its own pages, for [Reader.Writers]. Otherwise
	// a large fleet's are added up as they come. Set it before the first Refresh.
	Focus window.Length

	cache   *Cache
	own     *Publisher // nil outside an agent
	windows window.Set
	tables  map[record.Origin]*sums.Table
	writers map[record.WriterID]*writer
	// dismissed are members that no window needs and nobody awaits, to when each was seen.
	dismissed  map[record.WriterID]int64
	bundles    map[bundleID]*bundle
	bundleFrom int // writers

	now      time.Time
	started  time.Time // the Refresh, to tell how far now has fallen behind
	answered []bool    // by server
	// settled is set if some server can be taken to list every live writer.
	settled bool
	// damagedAt is when each shard that no server has whole was first seen so.
	damagedAt [record.Shards]int64
	// unusable is the end of the last bundle that could not be added up.
	unusable  int64
	summaries int // pages of them that the windows need
	spare     record.Head
}

// writer is what a reader knows of one.
type writer struct {
	sums.Writer
	member   record.Member
	headName string
	server   int // where the head came from
	// beat is the second, by our clock, of the last head, and checked when we last looked.
	beat, checked int64
	// listed and headed have a bit for each server that had it in the roster, and had its head.
	listed, headed uint64
	// vouched is a second at which the election found it alive.
	vouched int64
	nudged  int64

	table *sums.Table
	slots []slot
}

// NewReader returns a reader that has read nothing. If own is not nil, its
// writer's counts are taken from memory, and the reader helps to mend the cache.
func NewReader(c *Cache, own *Publisher, windows window.Set, maxSeries int) *Reader {
	return &Reader{
		cache: c, own: own, bundleFrom: bundleFromWriters, windows: windows, answered: make([]bool, len(c.Servers)),
		writers: map[record.WriterID]*writer{}, dismissed: map[record.WriterID]int64{}, bundles: map[bundleID]*bundle{},
		tables: map[record.Origin]*sums.Table{
			record.Log: sums.New(windows.Lengths, maxSeries),
			record.App: sums.New(windows.Lengths, maxSeries),
		},
	}
}

// Refresh reads what has changed, for as long as ctx allows. It reports whether
// time ran out with pages left to fetch; the next Refresh goes on with them.
func (r *Reader) Refresh(ctx context.Context, now time.Time) (more bool, err error) {
	r.now, r.started = now, time.Now()
	if err := r.readHeads(ctx); err != nil {
		return false, err
	}
	r.findSuccessors()
	end := r.windows.End(now)
	for _, t := range r.tables { // first, so that what comes is added once, in its place
		t.Move(end)
	}
	more = r.readPages(ctx, r.needs(end))
	if r.own != nil && !expired(ctx) {
		r.mend(ctx)
	}
	return more, nil
}

func (r *Reader) needs(end int64) func(record.PageID) bool {
	all := sums.Needs(r.windows.Lengths, end)
	if r.Focus == 0 {
		return all
	}
	focused := sums.Needs([]window.Length{r.Focus}, end)
	return func(id record.PageID) bool { return focused(id) || !id.Kind.Summarized() && all(id) }
}

// gone reports whether a writer no longer matters.
func (r *Reader) gone(w *writer) bool {
	start := window.Floor(r.windows.Start(r.now), window.Coarse)
	if w.Present(window.Range{From: start}) || lastAlive(w.member) >= start {
		return false
	}
	return !w.Awaited() || w.Heard < r.now.Add(-listedFor).Unix()
}

// findSuccessors notes, of each log writer that is silent, when the next one of its host began.
func (r *Reader) findSuccessors() {
	silent := map[string][]*writer{}
	for _, w := range r.writers {
		if h := &w.Head; w.Heard >= r.now.Unix()-1 && !h.Stopped {
			w.Succeeded = 0
		} else if h.Origin == record.Log && h.Version > 0 {
			silent[h.Host] = append(silent[h.Host], w)
		}
	}
	for _, next := range r.writers {
		for _, w := range silent[next.Head.Host] {
			if h := &next.Head; h.Origin == record.Log && next != w && h.StartedNano/1e6 >= w.Head.BeatMilli && (w.Succeeded == 0 || h.Began < w.Succeeded) {
				w.Succeeded = h.Began
			}
		}
	}
}

// Report returns what the fleet has counted, as of the last Refresh. The hosts that
// are expected are those with logs or, if there are none, Go services.
func (r *Reader) Report(expectedHosts int) (report sums.Report) {
	logs, apps := r.Fleet(record.Log), r.Fleet(record.App)
	if logs.ExpectedHosts = expectedHosts; len(logs.Writers) == 0 {
		apps.ExpectedHosts = expectedHosts
	}
	report = r.tables[record.Log].Report(logs)
	report.Append(r.tables[record.App].Report(apps))
	if r.Focus != 0 {
		report.Keep(func(kind record.Kind, s sums.Scope) bool { return !kind.Summarized() || s.Window == r.Focus })
	}
	return report
}

// Fleet returns the writers of an origin. The result is good until the next Refresh.
func (r *Reader) Fleet(origin record.Origin) sums.Fleet {
	f := sums.Fleet{Prefix: string(r.cache.Prefix), Origin: origin, Now: r.now.Unix(), Unsure: max(slices.Max(r.damagedAt[:]), r.unusable-1)}
	if !r.settled {
		f.Unsure = record.Never
	}
	for _, w := range r.writers {
		if w.Head.Origin == origin {
			f.Writers = append(f.Writers, &w.Writer)
		}
	}
	return f
}

// Status describes one writer to a person.
type Status struct {
	*sums.Writer
	// Pages are those that the windows need, if the reader has a Focus.
	Pages []*record.Page
	// Alive is set if it wrote just now, and Missing if its counts do not cover some window.
	Alive, Missing bool
}

// Writers returns those that were heard from in the longest window or are still
// awaited, by host name. The result is good until the next Refresh.
func (r *Reader) Writers() (list []Status) {
	end := r.windows.End(r.now)
	for _, w := range r.writers {
		if w.Head.Origin == record.Key || w.Heard < r.windows.Start(r.now) && !w.Awaited() { // a history of keys is no host
			continue
		}
		s := Status{Writer: &w.Writer, Alive: recent(w.beat, r.now.Unix())}
		for _, slot := range w.slots {
			if slot.page != nil {
				s.Pages = append(s.Pages, slot.page)
			}
		}
		s.Missing = w.Head.Origin != record.None && slices.ContainsFunc(r.windows.Lengths, func(l window.Length) bool {
			return (w.Present(l.Ending(end)) || w.Awaited()) && w.Fault(coverage.Window(record.Counts, l, end)) != ""
		})
		list = append(list, s)
	}
	slices.SortFunc(list, func(a, b Status) int {
		return cmp.Or(cmp.Compare(a.Head.Host, b.Head.Host), cmp.Compare(a.Head.StartedNano, b.Head.StartedNano), cmp.Compare(a.Head.Writer, b.Head.Writer))
	})
	return list
}
