package fleetcache

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// Totals returns the fleet's totals as of the last Refresh.
func (r *Reader) Totals(expectedHosts int) (totals []sums.Total) {
	for _, origin := range []record.Origin{record.Log, record.App} {
		counters := r.counters(origin)
		if len(counters) == 0 {
			continue
		}
		coverage := make([]sums.Coverage, len(r.windows.Lengths))
		for i, length := range r.windows.Lengths {
			coverage[i] = r.coverage(origin, length)
			coverage[i].Missing = max(coverage[i].Missing, expectedHosts-coverage[i].Hosts)
		}
		for i, t := range r.tallies[origin].Totals(counters) {
			t.Prefix, t.Origin, t.Coverage = string(r.cache.Prefix), origin, coverage[i%len(coverage)]
			totals = append(totals, t)
		}
	}
	return totals
}

// counters returns the counters that an origin's writers name, in order.
func (r *Reader) counters(origin record.Origin) (counters []record.Counter) {
	web, start := map[string]bool{}, r.windows.Start(r.now)
	var previous []record.Counter // most writers have the same
	for _, w := range r.writers {
		if w.head.Origin != origin || w.lastHeard() < start || slices.Equal(w.head.Counters, previous) {
			continue
		}
		previous = w.head.Counters
		for _, c := range previous {
			web[c.Name] = web[c.Name] || c.Web
		}
	}
	for _, name := range slices.Sorted(maps.Keys(web)) {
		counters = append(counters, record.Counter{Name: name, Web: web[name]})
	}
	return counters[:min(len(counters), series.MaxCounters)]
}

func (r *Reader) coverage(origin record.Origin, length window.Length) sums.Coverage {
	span := length.Ending(r.windows.End(r.now))
	c, hosts := sums.Coverage{End: span.To}, make(map[string]struct{}, len(r.writers))
	for _, w := range r.writers {
		if w.kind() != origin {
			continue
		}
		c.Add(span, cmp.Or(w.head.Began, record.Never), !r.missing(w, length))
		if w.head.Through >= span.To {
			hosts[w.head.Host] = struct{}{}
		}
	}
	// A roster that is damaged or being refilled may hide a writer.
	if r.unsettled || slices.Max(r.damagedAt[:]) >= span.From {
		c.Missing = max(c.Missing, 1)
	}
	c.Hosts = len(hosts)
	return c
}

// missing reports whether a writer was heard from within a window, and its
// counts do not cover it.
func (r *Reader) missing(w *writer, length window.Length) bool {
	span := length.Ending(r.windows.End(r.now))
	if w.lastHeard() < span.From {
		return false
	}
	if w.head.Version == 0 || w.unusable != nil || w.ahead || !w.head.Covers(span, length.Width()) {
		return true
	}
	return slices.ContainsFunc(w.lacking, func(id record.PageID) bool { return id.Width == length.Width() && id.Range().Overlaps(span) })
}

// kind is the writer's origin, which the roster knows even if the head is lost.
func (w *writer) kind() record.Origin {
	if w.head.Version == 0 {
		return w.member.Origin
	}
	return w.head.Origin
}

// lastHeard goes by the roster if that is ahead of any head that we can read.
func (w *writer) lastHeard() int64 {
	if w.member.Seen > w.head.BeatMilli/1000 {
		return max(w.heard, lastAlive(w.member))
	}
	return w.heard
}

// Status describes one writer to a person.
type Status struct {
	// Head has only Writer and Origin if it could not be read.
	Head record.Head
	// Pages are those that the windows need, with nil for any that is lacking.
	Pages []*record.Page
	// Heard is when the writer last wrote, and Alive whether that was just now.
	Heard time.Time
	Alive bool
	// Missing is set if it is missing from any window.
	Missing bool
}

// Writers returns the writers heard from in the longest window, by host name.
// The result is good until the next Refresh.
func (r *Reader) Writers() (list []Status) {
	for id, w := range r.writers {
		if w.lastHeard() < r.windows.Start(r.now) {
			continue
		}
		s := Status{Head: w.head, Pages: w.pages, Heard: time.Unix(min(w.lastHeard(), r.now.Unix()), 0)}
		s.Head.Writer, s.Head.Origin, s.Alive = id, w.kind(), recent(w.heard, r.now.Unix())
		s.Missing = w.kind() != record.None && slices.ContainsFunc(r.windows.Lengths, func(l window.Length) bool { return r.missing(w, l) })
		list = append(list, s)
	}
	slices.SortFunc(list, func(a, b Status) int {
		return cmp.Or(cmp.Compare(a.Head.Host, b.Head.Host), cmp.Compare(a.Head.StartedNano, b.Head.StartedNano), cmp.Compare(a.Head.Writer, b.Head.Writer))
	})
	return list
}
