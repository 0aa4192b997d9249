package report

import (
	"cmp"
	"errors"
	"math"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/output/logfile"
	"github.com/trailcount/trailcount/internal/output/points"
	"github.com/trailcount/trailcount/internal/process/warn"
)

var errTooLong = errors.New("the logs have lines in more hours than 25 years have: choose some with --since and --until")

// counts are those of some requests.
type counts struct {
	classes [series.Classes]int64
	bytes   int64
}

func (c *counts) add(o *counts) {
	for class, n := range o.classes {
		c.classes[class] += n
	}
	c.bytes = counter.Plus(c.bytes, o.bytes)
}

// tally is a [logcount.Sink] that sums over all time. It is not safe for concurrent use.
type tally struct {
	cfg *Config
	err error

	first, last int64
	total       counts
	latency     summary.Histogram
	timeline    timeline
	table       table
	rankings    []ranking // for each of the kind's Top
	lines       Lines
	// sized and sizeless say that some line's format had a size, and that some line's had none.
	sized, sizeless bool
}

// read returns the tally of one file.
func read(logs *logfile.Logs, file logfile.File, cfg *Config) *tally {
	t := &tally{cfg: cfg, first: math.MaxInt64, timeline: timeline{}, table: newTable(cfg), rankings: make([]ranking, len(cfg.Kind.Top))}
	c := cfg.Kind.NewCounter(t, warn.New(func(string) {})) // the report has the rejections
	lines := c.File(file.Name)
	lines.Rank = func(top int, item []byte, w summary.Weights) { t.rankings[top].add(item, w) }
	lines.OnReject = func(line []byte, reason error) { t.lines.reject(file.Name, line, reason) }
	err := logs.Count(file, lines, cfg.Span)
	c.Flush()

	head := record.Head{}
	head.Abilities = []record.Ability{{Topic: record.Sizes}}
	c.Witness(&head)
	t.sized, t.sizeless = head.Abilities[0].Active, head.Abilities[0].Since > 0
	t.lines.accepted, t.lines.Rejected, t.lines.Excluded, t.err = c.Accepted, c.Rejected, c.Excluded, cmp.Or(err, t.err)
	return t
}

func (t *tally) Count(s *history.Series, class series.Class, second, n, _ int64) {
	if len(t.timeline) > maxHours {
		t.err = errTooLong
		return
	}
	var c counts
	name := s.Key.Counter()
	if name == record.Sizes.Counter {
		c.bytes = n
	} else {
		c.classes[class] = n
		t.first, t.last = min(t.first, second), max(t.last, second)
		t.timeline.add(second, n)
	}
	t.total.add(&c)
	t.table.count(s.Key[len(name):], second, &c)
}

func (t *tally) Summarize(_ record.Kind, s *history.Series, _, _ int64, encoded []byte) {
	if t.latency.Merge(encoded); s.Key.Tagged() {
		t.table.time(s.Key[len(s.Key.Counter()):], encoded)
	}
}

func (t *tally) merge(o *tally) {
	t.first, t.last, t.sized, t.sizeless = min(t.first, o.first), max(t.last, o.last), t.sized || o.sized, t.sizeless || o.sizeless
	t.total.add(&o.total)
	t.latency.Merge(o.latency.AppendTo(nil))
	t.timeline.merge(o.timeline)
	t.table.merge(&o.table)
	t.lines.merge(&o.lines)
	for i := range t.rankings {
		t.rankings[i].merge(&o.rankings[i])
	}
	if t.err = cmp.Or(t.err, o.err); len(t.timeline) > maxHours {
		t.err = errTooLong
	}
}

func (t *tally) report() *Report {
	calendar := t.cfg.Calendar
	r := &Report{Timezone: calendar.Zone.String(), Totals: t.totals(&t.total, &t.latency), Lines: t.lines, per: calendar.Per}
	r.Lines.Read = t.lines.accepted + t.lines.Rejected
	r.Lines.Outside = t.lines.accepted - t.lines.Excluded - r.Requests
	r.Lines.Rejections = t.lines.sorted()
	r.Warnings = r.Lines.warnings()
	for _, tag := range t.cfg.Kind.Tags {
		r.tags = append(r.tags, tag.Name)
	}
	if r.Requests == 0 {
		r.Warnings = append(r.Warnings, "No request counts: all are excluded, or outside --since and --until.")
		return r
	}
	r.First, r.Last = calendar.at(t.first), calendar.at(t.last)
	r.BusiestMinute, r.BusiestHour = t.timeline.busiest(calendar)
	r.Chart = t.timeline.chart(calendar, t.first, t.last)
	for i, tag := range t.cfg.Kind.Top {
		r.Top = append(r.Top, t.rankings[i].heaviest(tag.Name, t.cfg.Items))
	}
	if t.sized && t.sizeless {
		r.Warnings = append(r.Warnings, "Some of the lines are in a format with no size, so the bytes are too low.")
	}
	if t.table.wanted {
		var warnings []string
		r.Rows, warnings = t.table.rows(t.totals)
		r.Warnings = append(r.Warnings, warnings...)
	}
	return r
}

func (t *tally) totals(c *counts, h *summary.Histogram) Totals {
	n := c.classes
	totals := Totals{Requests: n[0] + n[1] + n[2] + n[3] + n[4] + n[5], Status: Classes{n[1], n[2], n[3], n[4], n[5], n[0]}}
	if t.sized || !t.sizeless {
		totals.Bytes = &c.bytes
	}
	if h.Count() > 0 {
		totals.Latency = &Latency{Durations: points.DurationsOf(h)}
		for _, w := range h.Within {
			totals.Latency.Within = append(totals.Latency.Within, Within{points.Threshold(w.Threshold), w.N})
		}
	}
	return totals
}
