// Package replay prints the points that old logs would have given. It counts them
// into a history as an agent does, and then moves the windows over its pages.
package replay

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/influxdata/telegraf"
	"github.com/influxdata/telegraf/plugins/serializers/influx"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/output/logfile"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/source/logformat"
)

// maxQuietSeconds is the longest stretch without a line that is filled with zeros.
const maxQuietSeconds = 48 * 3600

// Config says which points to print.
type Config struct {
	Prefix, Host string
	// Windows give points at each multiple of Every. There may be none.
	Windows []window.Length
	Every   time.Duration
	// Period is 0 for no period totals.
	Period    window.Length
	MaxSeries int
}

// Summary says what a replay has read and printed.
type Summary struct {
	// Requests are those that count, and Bytes the size of their responses.
	Requests, Bytes    int64
	Rejected, Excluded int64
	// First and Last are the stamps of the earliest and the latest request that counts.
	First, Last time.Time
	// Points were printed, and Gaps is how many long quiet stretches were left out.
	Points, Gaps int
}

// Replay collects counts in any order, and then prints them in order of time.
// It is not safe for concurrent use.
type Replay struct {
	cfg    Config
	lines  *logcount.Counter
	sink   *sink
	format *logformat.Format
	found  logformat.Findings
}

// New returns an empty replay.
func New(cfg Config, kind *logcount.Kind, log *warn.Log) (*Replay, error) {
	if cfg.Every < time.Second || cfg.Every%time.Second != 0 {
		return nil, fmt.Errorf("every: %v is not a positive number of whole seconds", cfg.Every)
	}
	if err := kind.Format.TimeError(); err != nil {
		return nil, err
	}
	// The window of a second makes the history keep its finest buckets, whatever the others are.
	windows := window.Set{Lengths: append([]window.Length{1}, cfg.Windows...)}
	h := history.New(record.Head{Origin: record.Log, Host: cfg.Host}, windows, cfg.MaxSeries)
	logcount.Declare(h, []*logcount.Kind{kind})

	s := &sink{
		history:    h,
		hasWindows: len(cfg.Windows) > 0,
		period:     int64(cfg.Period),
		width:      cfg.widestBucket(),
		first:      record.Never,
	}
	lines := kind.NewCounter(s, log)
	lines.MaxSeries = cfg.MaxSeries
	lines.LatencyByMinute = s.width%window.Coarse == 0
	return &Replay{cfg: cfg, lines: lines, sink: s, format: kind.Format}, nil
}

func (c *Config) everySeconds() int64 { return int64(c.Every / time.Second) }

// widestBucket returns the most seconds of which every window, and every time at
// which one ends, is a whole number.
func (c *Config) widestBucket() int64 {
	width := c.everySeconds()
	for _, length := range c.Windows {
		width = gcd(width, int64(length))
		for _, kind := range record.WindowedKinds() {
			// Such a window ends where the kind's last whole bucket does, and not at the step.
			endsEarlier := c.everySeconds()%kind.Width(length) != 0
			if endsEarlier {
				width = gcd(width, kind.Width(length))
			}
		}
	}
	return width
}

func gcd(a, b int64) int64 {
	if b == 0 {
		return a
	}
	return gcd(b, a%b)
}

// Read counts each line of some files at its own stamp. It fails if no line can be read.
func (r *Replay) Read(files []logfile.File, progress *logfile.Progress) error {
	for _, file := range files {
		if err := r.readFile(file, progress); err != nil {
			return err
		}
	}
	return logfile.Unread(r.lines.Accepted, r.lines.Rejected, r.found)
}

// Advice says what is doubtful in the format, or in the lines that were read.
func (r *Replay) Advice() []string { return r.format.Advice(r.found) }

func (r *Replay) readFile(file logfile.File, progress *logfile.Progress) error {
	reader, err := logfile.Open(file, progress)
	if err != nil {
		return err
	}
	defer reader.Close()

	lines := r.lines.File(file.Name)
	var block logfile.Block
	for {
		err := reader.Next(&block)
		switch {
		case errors.Is(err, io.EOF):
			r.found |= lines.Parser.Findings()
			return nil
		case err != nil:
			return err
		case block.TooLong:
			lines.Reject(block.Text, logformat.ErrTooLong)
		default:
			lines.Count(block.Text, logcount.Bounds{Latest: record.Never})
		}
	}
}

// Print writes the points as line protocol. It tells progress, which may be nil, of the time that is done.
func (r *Replay) Print(out io.Writer, progress *logfile.Progress) (Summary, error) {
	h := r.sink.history
	r.lines.Flush()
	r.lines.Describe(h)
	r.lines.Conclude(r.sink.last)
	summary := Summary{
		Requests: r.lines.Accepted - r.lines.Excluded,
		Bytes:    r.sink.bytes,
		Rejected: r.lines.Rejected,
		Excluded: r.lines.Excluded,
	}
	if summary.Requests == 0 {
		return summary, nil
	}

	p, err := newPrinter(out)
	if err != nil {
		return summary, err
	}
	h.BeginAt(r.sink.first)
	counts := counted{
		snapshot: h.Snapshot(),
		seconds:  window.Range{From: r.sink.first, To: r.sink.last + 1},
		lost:     r.lines.Lost,
	}
	if len(r.cfg.Windows) > 0 {
		summary.Gaps += printWindows(&r.cfg, counts, p, progress)
	}
	if r.cfg.Period > 0 {
		summary.Gaps += printPeriods(&r.cfg, counts, p)
	}
	summary.First = time.Unix(r.sink.first, 0).UTC()
	summary.Last = time.Unix(r.sink.last, 0).UTC()
	summary.Points = p.points
	return summary, p.flush()
}

// counted is what the logs came to.
type counted struct {
	snapshot *history.Snapshot
	// seconds reach from the first request to the last, and lost are those in which some were rejected.
	seconds window.Range
	lost    []window.Range
}

// sink is the [logcount.Sink] that fills the history.
type sink struct {
	history    *history.History
	hasWindows bool
	period     int64
	// width is that of the buckets that counts are moved to the start of. Keeping no
	// finer ones makes memory grow with the points, not the lines.
	width int64

	// first and last are the seconds of the earliest and the latest request.
	first, last int64
	bytes       int64
}

func (s *sink) Count(name *history.Series, class series.Class, second, n, events int64) {
	s.first = min(s.first, second)
	s.last = max(s.last, second)
	if name.Key.Counter() == record.Sizes.Counter {
		s.bytes = counter.Plus(s.bytes, n)
	}
	if s.hasWindows {
		s.history.Count(name, class, window.Floor(second, s.width), n, events)
	}
	if s.period > 0 {
		s.history.CountPeriod(s.period, name, class, second, n)
	}
}

func (s *sink) Summarize(kind record.Kind, name *history.Series, second, events int64, encoded []byte) {
	if s.hasWindows {
		s.history.Summarize(kind, name, window.Floor(second, s.width), events, encoded)
	}
}

// printer writes line protocol, and keeps its first error.
type printer struct {
	out        *bufio.Writer
	serializer influx.Serializer
	points     int
	err        error
}

func newPrinter(out io.Writer) (*printer, error) {
	p := &printer{out: bufio.NewWriter(out)}
	return p, p.serializer.Init()
}

func (p *printer) print(point telegraf.Metric) {
	text, err := p.serializer.Serialize(point)
	if err == nil {
		_, err = p.out.Write(text)
	}
	p.err = cmp.Or(p.err, err)
	p.points++
}

func (p *printer) flush() error { return cmp.Or(p.err, p.out.Flush()) }
