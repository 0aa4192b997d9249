// Package replay prints the points that old logs would have given. It counts them
// into a history as an agent does, and then moves the windows over its pages.
package replay

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/influxdata/telegraf"
	"github.com/influxdata/telegraf/plugins/serializers/influx"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/output/points"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/logcount"
)

// maxQuietSeconds is the longest stretch without a line that is filled with zeros.
const maxQuietSeconds = 48 * 3600

// Config says which points to print.
type Config struct {
	Prefix, Host string
	// Windows give points at each multiple of Every. There may be none.
	Windows   []window.Length
	Every     time.Duration
	Period    window.Length
	MaxSeries int
}

// Replay collects counts in any order, and then prints them in order of time.
type Replay struct {
	// Lines is where the logs are to be counted.
	Lines *logcount.Counter
	// First and Last are the seconds of the earliest and the latest line.
	First, Last int64
	// Bytes is the size of all responses.
	Bytes int64
	// Points and Gaps are how many were printed, and how many long quiet stretches were left out.
	Points, Gaps int

	cfg     Config
	every   int64
	history *history.History
	// width is the widest bucket that every window and every step is a whole number
	// of. Keeping no finer ones makes memory grow with the points, not the lines.
	width int64
}

// New returns an empty replay.
func New(cfg Config, kind *logcount.Kind, log *warn.Log) (*Replay, error) {
	if cfg.Every < time.Second || cfg.Every%time.Second != 0 {
		return nil, fmt.Errorf("every: %v is not a positive number of whole seconds", cfg.Every)
	}
	r := &Replay{cfg: cfg, every: int64(cfg.Every / time.Second), First: record.Never}
	r.width = r.every
	for _, length := range cfg.Windows {
		r.width = gcd(r.width, int64(length))
		for _, k := range []record.Kind{record.Counts, record.Latency, record.Top} {
			if r.every%k.Width(length) != 0 {
				r.width = gcd(r.width, k.Width(length))
			}
		}
	}
	head := record.Head{Origin: record.Log, Host: cfg.Host}
	logcount.Announce(&head, []*logcount.Kind{kind})
	r.history = history.New(head, window.Set{Lengths: append([]window.Length{1}, cfg.Windows...)}, cfg.MaxSeries)
	r.Lines = kind.NewCounter((*sink)(r), log)
	r.Lines.MaxSeries = cfg.MaxSeries
	return r, nil
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// sink is a replay as a [logcount.Sink].
type sink Replay

func (r *sink) Count(s *history.Series, class series.Class, second, n, events int64) {
	r.First, r.Last = min(r.First, second), max(r.Last, second)
	if s.Key[0] == record.Sizes.Counter[0] {
		r.Bytes = counter.Plus(r.Bytes, n)
	}
	if len(r.cfg.Windows) > 0 {
		r.history.Count(s, class, window.Floor(second, r.width), n, events)
	}
	if r.cfg.Period > 0 {
		r.history.CountPeriod(int64(r.cfg.Period), s, class, second, n)
	}
}

func (r *sink) Summarize(kind record.Kind, s *history.Series, second, events int64, encoded []byte) {
	if len(r.cfg.Windows) > 0 {
		r.history.Summarize(kind, s, window.Floor(second, r.width), events, encoded)
	}
}

// Print writes the points as line protocol.
func (r *Replay) Print(out io.Writer) (err error) {
	buffered, serializer := bufio.NewWriter(out), new(influx.Serializer)
	if err := serializer.Init(); err != nil {
		return err
	}
	r.Lines.Flush()
	r.Lines.Witness(&r.history.Head)
	if r.Lines.Conclude(r.Last); r.First > r.Last {
		return nil // every line was excluded
	}
	emit := func(m telegraf.Metric) {
		text, failure := serializer.Serialize(m)
		if failure == nil {
			_, failure = buffered.Write(text)
		}
		err, r.Points = cmp.Or(err, failure), r.Points+1
	}
	s := history.NewSnapshot(r.history.Head, r.history.Pages())
	if s.Head.Began, s.Head.Version = r.First, 1; len(r.cfg.Windows) > 0 {
		r.windows(s, func(m telegraf.Metric) bool { emit(m); return err == nil })
	}
	if r.cfg.Period > 0 {
		r.periods(s, emit)
	}
	return cmp.Or(err, buffered.Flush())
}

func (r *Replay) windows(s *history.Snapshot, emit func(telegraf.Metric) bool) {
	pages, held := slices.Clone(s.Pages[:s.Before(record.Period)]), []*record.Page(nil)
	slices.SortStableFunc(pages, func(a, b *record.Page) int { return cmp.Compare(a.ID.Start, b.ID.Start) })
	table, lost := sums.New(r.cfg.Windows, r.cfg.MaxSeries), r.Lines.Lost
	slices.SortFunc(lost, func(a, b window.Range) int { return cmp.Compare(a.From, b.From) })
	after := func(second int64) int64 { return window.Floor(second, r.every) + r.every }
	for at, latest, going := after(r.First), r.First, true; at <= after(r.Last) && going; at += r.every {
		for ; len(pages) > 0 && pages[0].ID.Start < at; pages = pages[1:] {
			held, latest = append(held, pages[0]), pages[0].ID.Start
		}
		for ; len(lost) > 0 && lost[0].From < at; lost = lost[1:] {
			s.Head.LostBefore = max(s.Head.LostBefore, lost[0].To)
		}
		needs := sums.Needs(r.cfg.Windows, at)
		held = slices.DeleteFunc(held, func(p *record.Page) bool { return !needs(p.ID) && p.ID.Range().To <= at-window.Coarse })
		_ = table.Set(held) // they are our own
		table.Move(at)
		s.Head.Through = at
		report := table.Report(sums.Alone(r.cfg.Prefix, &s.Head, at))
		quiet := !slices.ContainsFunc(report.Totals, func(t sums.Total) bool { return t.Sum() > 0 })
		// A window that ends at a whole minute has one point for each.
		report.Keep(func(_ record.Kind, s sums.Scope) bool { return s.End > at-r.every })
		report.Absences = nil
		points.Fleet(&report, func(m telegraf.Metric) { going = emit(m) })
		if quiet && len(pages) > 0 && pages[0].ID.Start-latest > maxQuietSeconds && pages[0].ID.Start >= at+r.every {
			at, r.Gaps = after(pages[0].ID.Start)-r.every, r.Gaps+1
		}
	}
}

func (r *Replay) periods(s *history.Snapshot, emit func(telegraf.Metric)) {
	pages, counted := s.Of(record.Period), window.Range{From: r.First, To: r.Last + 1}
	for id := record.Period.PageAt(int64(r.cfg.Period), r.First); len(pages) > 0; id.Start += id.Width {
		if pages[0].ID.Start-id.Start > maxQuietSeconds {
			id.Start, r.Gaps = pages[0].ID.Start, r.Gaps+1
		}
		parts := 0
		for parts < len(pages) && pages[parts].ID.Start == id.Start {
			parts++
		}
		evidence := &coverage.Period{Head: &s.Head, Span: id.Range(), Counted: counted, Lost: r.Lines.Lost}
		for _, t := range sums.Period(r.cfg.Prefix, evidence, pages[:parts], r.cfg.MaxSeries) {
			emit(points.Period(&t, r.cfg.Host))
		}
		pages = pages[parts:]
	}
}
