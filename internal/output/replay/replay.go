// Package replay prints the points that old logs would have given.
package replay

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/influxdata/telegraf/plugins/serializers/influx"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/output/points"
	"github.com/trailcount/trailcount/internal/source/logcount"
)

// maxQuietSeconds is the longest stretch without a line that is filled with zeros.
const maxQuietSeconds = 48 * 3600

// Replay collects counts in any order, and then prints them in order of time.
type Replay struct {
	prefix  string
	windows []window.Length
	every   int64
	// width is the widest bucket that every window and every step is a whole number of.
	width int64

	series  *series.Table[*line]
	buckets map[int64]map[*line]*[series.Classes]int64 // by first second
	// First and Last are the seconds of the earliest and the latest line.
	First, Last int64
	// Bytes is the size of all responses.
	Bytes int64
}

// line is one series on its way through time.
type line struct {
	key     series.Key
	grand   *line
	windows [][series.Classes]*counter.Trailing // made as they are needed
}

// New returns an empty replay that gives a point at each multiple of every.
func New(prefix string, windows []window.Length, every time.Duration, maxSeries int) (*Replay, error) {
	if every < time.Second || every%time.Second != 0 {
		return nil, fmt.Errorf("every: %v is not a positive number of whole seconds", every)
	}
	r := &Replay{
		prefix: prefix, windows: windows, every: int64(every / time.Second), First: record.Never,
		series: series.NewTable[*line](maxSeries), buckets: map[int64]map[*line]*[series.Classes]int64{},
	}
	r.width = r.every
	for _, length := range windows {
		if r.width = gcd(r.width, int64(length)); length.Width() == window.Coarse {
			r.width = gcd(r.width, window.Coarse)
		}
	}
	for _, c := range logcount.Counters {
		r.line(series.Key(c.Name))
	}
	return r, nil
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func (r *Replay) line(key series.Key) *line {
	_, l := r.series.Place(key, func(key series.Key) *line {
		l := &line{key: key}
		if key.Tagged() {
			l.grand = r.series.Values[series.Key(key.Counter())]
		}
		return l
	})
	return l
}

// Add is a [logcount.Add].
func (r *Replay) Add(key series.Key, class series.Class, second, n int64) {
	r.First, r.Last = min(r.First, second), max(r.Last, second)
	if key.Counter() == "bytes" {
		r.Bytes = counter.Plus(r.Bytes, n)
	}
	start, l := window.Floor(second, r.width), r.line(key)
	if r.buckets[start] == nil {
		r.buckets[start] = map[*line]*[series.Classes]int64{}
	}
	counts := r.buckets[start][l]
	if counts == nil {
		counts = new([series.Classes]int64)
		r.buckets[start][l] = counts
	}
	counts[class] = counter.Plus(counts[class], n)
}

// Print writes the points as line protocol. It returns how many there were, and
// how many long quiet stretches were left out.
func (r *Replay) Print(out io.Writer) (count, gaps int, err error) {
	buffered, serializer := bufio.NewWriter(out), new(influx.Serializer)
	if err := serializer.Init(); err != nil {
		return 0, 0, err
	}
	starts := slices.Sorted(maps.Keys(r.buckets))
	next := make([]int, len(r.windows)) // each window's place in starts
	lines := slices.SortedFunc(maps.Values(r.series.Values), func(a, b *line) int { return cmp.Compare(a.key, b.key) })
	after := func(second int64) int64 { return window.Floor(second, r.every) + r.every }
	for at := after(r.First); at <= after(r.Last); at += r.every {
		for w, length := range r.windows {
			for end := length.Ending(at).To; next[w] < len(starts) && starts[next[w]] < end; next[w]++ {
				r.feed(w, starts[next[w]])
			}
		}
		totals, quiet := r.totals(lines, at)
		for i := range totals {
			text, err := serializer.Serialize(points.Fleet(&totals[i]))
			if err == nil {
				_, err = buffered.Write(text)
			}
			if err != nil {
				return count, gaps, err
			}
		}
		count += len(totals)
		if i := next[len(next)-1]; quiet && i > 0 && i < len(starts) && starts[i]-starts[i-1] > maxQuietSeconds && starts[i] >= at+r.every {
			at, gaps = after(starts[i])-r.every, gaps+1
		}
	}
	return count, gaps, buffered.Flush()
}

// feed gives window w a bucket's counts.
func (r *Replay) feed(w int, start int64) {
	for l, counts := range r.buckets[start] {
		for ; l != nil; l = l.grand {
			if l.windows == nil {
				l.windows = make([][series.Classes]*counter.Trailing, len(r.windows))
			}
			for class, n := range counts {
				trailing := &l.windows[w][class]
				if *trailing == nil && n > 0 {
					*trailing = counter.NewTrailing(int(int64(r.windows[w])/r.width), time.Duration(r.width)*time.Second)
				}
				if n > 0 {
					(*trailing).Add(time.Unix(start, 0), n)
				}
			}
		}
	}
}

// totals returns the totals at a second, and whether all are zero. A window past
// an hour has one for each minute at most.
func (r *Replay) totals(lines []*line, at int64) (totals []sums.Total, quiet bool) {
	quiet = true
	for _, l := range lines {
		first, empty := len(totals), true
		for w, length := range r.windows {
			span := length.Ending(at)
			t := sums.Total{
				Series: l.key, Web: true, Window: length, Prefix: r.prefix, Origin: record.Log,
				Coverage: sums.Coverage{End: span.To, Seconds: span.After(r.First), Hosts: 1},
			}
			for class := 0; l.windows != nil && class < series.Classes; class++ {
				if trailing := l.windows[w][class]; trailing != nil {
					t.ByClass[class] = trailing.Count(time.Unix(span.To-1, 0))
				}
			}
			if empty = empty && t.Sum() == 0; span.To > at-r.every {
				totals = append(totals, t)
			}
		}
		if quiet = quiet && empty; empty && l.key.Tagged() {
			totals, l.windows = totals[:first], nil
		}
	}
	return totals, quiet
}
