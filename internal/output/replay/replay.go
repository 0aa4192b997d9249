// Package replay prints the points that old logs would have given.
package replay

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/influxdata/telegraf/plugins/serializers/influx"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/history"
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

	history *history.History
	table   *sums.Table
	// First and Last are the seconds of the earliest and the latest line.
	First, Last int64
	// Bytes is the size of all responses.
	Bytes int64
}

// New returns an empty replay that gives a point at each multiple of every.
func New(prefix string, windows []window.Length, every time.Duration, maxSeries int) (*Replay, error) {
	if every < time.Second || every%time.Second != 0 {
		return nil, fmt.Errorf("every: %v is not a positive number of whole seconds", every)
	}
	r := &Replay{
		prefix: prefix, windows: windows, every: int64(every / time.Second), First: record.Never,
		history: history.New(record.Head{}, window.Set{Lengths: windows}, maxSeries), table: sums.New(windows, maxSeries),
	}
	r.width = r.every
	for _, length := range windows {
		if r.width = gcd(r.width, int64(length)); length.Width() == window.Coarse {
			r.width = gcd(r.width, window.Coarse)
		}
	}
	return r, nil
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// Add is a [logcount.Add].
func (r *Replay) Add(key series.Key, class series.Class, second, n int64) {
	r.First, r.Last = min(r.First, second), max(r.Last, second)
	if key.Counter() == "bytes" {
		r.Bytes = counter.Plus(r.Bytes, n)
	}
	r.history.Add(key, class, window.Floor(second, r.width), n)
}

// Print writes the points as line protocol. It returns how many there were, and
// how many long quiet stretches were left out.
func (r *Replay) Print(out io.Writer) (count, gaps int, err error) {
	buffered, serializer := bufio.NewWriter(out), new(influx.Serializer)
	if err := serializer.Init(); err != nil {
		return 0, 0, err
	}
	pages, held := r.history.Pages(), []*record.Page(nil)
	after := func(second int64) int64 { return window.Floor(second, r.every) + r.every }
	for at, latest := after(r.First), r.First; at <= after(r.Last); at += r.every {
		for ; len(pages) > 0 && pages[0].ID.Start < at; pages = pages[1:] {
			held, latest = append(held, pages[0]), pages[0].ID.Start
		}
		start := r.windows[len(r.windows)-1].Ending(at).From
		held = slices.DeleteFunc(held, func(p *record.Page) bool { return p.ID.Range().To <= start })
		if err := r.table.Set(held); err != nil {
			return count, gaps, err
		}
		r.table.Move(at)
		quiet := true
		for _, t := range r.table.Totals(logcount.Counters) {
			t.Prefix, t.Origin, t.Hosts = r.prefix, record.Log, 1
			t.Add(t.Window.Ending(at), r.First, true)
			if quiet = quiet && t.Sum() == 0; t.End <= at-r.every {
				continue // a window past an hour has one total for each minute at most
			}
			text, err := serializer.Serialize(points.Fleet(&t))
			if err != nil {
				return count, gaps, err
			}
			_, _ = buffered.Write(text) // Flush reports a failed write
			count++
		}
		if quiet && len(pages) > 0 && pages[0].ID.Start-latest > maxQuietSeconds && pages[0].ID.Start >= at+r.every {
			at, gaps = after(pages[0].ID.Start)-r.every, gaps+1
		}
	}
	return count, gaps, buffered.Flush()
}
