// Package feed counts Telegraf's own metrics, which outputs.execd writes to it as
// line protocol. Rules name the fields whose values are summed, whose growth is
// summed, or which are durations.
//
// [Source.Read] takes metrics as fast as they come, whatever memcached does, and a
// writer takes their sums once a second.
package feed

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/influxdata/telegraf"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/appcount"
	"github.com/trailcount/trailcount/internal/store/writer"
)

// Flags say what to count, as they were typed.
type Flags struct {
	Sum, Increase, Time []string
	Tags                []string
}

// Source is safe for one Read and one writer at once.
type Source struct {
	rules         []*rule
	byMeasurement map[string][]*rule
	tags          []string
	buffer        *appcount.Buffer
	reader        *metricReader
	log           *warn.Log
	// series is Read's scratch.
	series appcount.Series

	mu      sync.Mutex
	samples samples
	// growing has the rules that have had a series' second value.
	growing map[*rule]bool
	// lostBefore is set if something was not counted, and firstRoundEnd is the same for
	// the growth up to each series' first value, which only a later run has to own up to.
	lostBefore, firstRoundEnd int64
	refused, restarts         int64
	run                       run
	swept                     int64 // minute
}

// run says whether the host has had this feed before.
type run uint8

const (
	unknownRun run = iota
	firstRun
	laterRun
)

// runOf is for a history that has not been counted into. That of a later run has lost the time in between.
func runOf(h *history.History) run {
	if h.LostBefore() > 0 {
		return laterRun
	}
	return firstRun
}

// New checks the flags, and returns a source that has not read its input yet.
func New(flags Flags, windows window.Set, thresholds []time.Duration, in io.Reader, log *warn.Log) (*Source, error) {
	rules, err := parseRules(flags)
	if err != nil {
		return nil, err
	}
	tags, err := appcount.CheckTags(flags.Tags)
	if err != nil {
		return nil, fmt.Errorf("tags: %w", err)
	}
	s := &Source{
		rules:         rules,
		byMeasurement: map[string][]*rule{},
		tags:          tags,
		buffer:        appcount.New(appcount.Config{Windows: windows, Thresholds: thresholds, Tags: tags}),
		reader:        newMetricReader(in),
		log:           log,
		samples:       samples{},
		growing:       map[*rule]bool{},
	}
	for _, r := range rules {
		s.byMeasurement[r.measurement] = append(s.byMeasurement[r.measurement], r)
		if !r.isOnlyReading() {
			continue // its name is known once a metric has it
		}
		if err := s.buffer.Keep(r.kind(), r.counter); err != nil {
			return nil, fmt.Errorf("%s: %q: %w", r.action, r.path, err)
		}
	}
	return s, nil
}

// Read counts the input until it ends.
func (s *Source) Read() error {
	for {
		metric, err := s.reader.next()
		switch {
		case err == nil:
			s.count(metric, time.Now().Unix())
		case errors.Is(err, errMalformed), errors.Is(err, errSwallowed):
			s.refuseText(err)
		case errors.Is(err, io.EOF):
			return nil
		default:
			return fmt.Errorf("reading stdin: %w", err)
		}
	}
}

func (s *Source) refuseText(reason error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refused++
	if errors.Is(reason, errSwallowed) {
		s.lose(time.Now().Unix(), reason)
	}
}

// lose is for a real fault. Telegraf logs all that feed says as an error, so nothing else is said.
func (s *Source) lose(second int64, reason error) {
	s.lostBefore = second + 1
	s.log.Warn("lost", fmt.Errorf("values were not counted, since %w", reason))
}

func (s *Source) count(metric telegraf.Metric, second int64) {
	rules := s.byMeasurement[metric.Name()]
	if len(rules) == 0 {
		return
	}
	s.series.Tags = s.series.Tags[:0]
	for _, name := range s.tags {
		if text, found := metric.GetTag(name); found {
			s.series.Tags = append(s.series.Tags, appcount.Tag{Name: name, Value: []byte(text)})
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range rules {
		field, found := metric.GetField(r.field)
		if !found {
			continue
		}
		v, isNumber := valueOf(field)
		if !isNumber {
			s.refused++
			continue
		}
		if err := s.apply(r, metric, v, second); err != nil {
			s.lose(second, err)
		}
	}
}

func (s *Source) apply(r *rule, metric telegraf.Metric, v value, second int64) error {
	s.series.Name = r.counter
	switch r.action {
	case timing:
		duration, _ := appcount.DurationOf(v.float(), r.unit) // v is finite, and not negative
		return s.buffer.Time(s.series, duration, appcount.Amount{Whole: 1}, second)
	case increase:
		next := sample{value: v, measured: metric.Time().UnixNano(), seen: second}
		return s.addGrowth(seriesID{rule: r, tags: metric.HashID()}, next)
	default:
		return s.buffer.Add(s.series, v.amount(), second)
	}
}

func (s *Source) addGrowth(id seriesID, next sample) error {
	growth, change := s.samples.growth(id, next)
	switch change {
	case untracked:
		return fmt.Errorf("--increase can follow only %d series at once", maxSamples)
	case outOfOrder:
		return nil
	case baseline:
		if !s.growing[id.rule] {
			s.firstRoundEnd = next.seen + 1
		}
	case restarted:
		// What it grew by between its last value and its restart is not known.
		s.restarts++
		s.lostBefore = next.seen + 1
	case grown:
		s.growing[id.rule] = true
	}
	return s.buffer.Add(s.series, growth.amount(), next.seen)
}

// Count makes the feed a [writer.Source].
func (s *Source) Count(h *history.History, now time.Time) writer.Progress {
	if s.run == unknownRun {
		s.run = runOf(h)
	}
	p := writer.Progress{Through: now.Unix(), Moved: s.buffer.Drain(h, now)}
	// A quote that is not closed may be hiding the metrics after it.
	if open := s.reader.text.openSince.Load(); open != 0 {
		p.Through = min(p.Through, open)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	p.LostBefore = s.lostBefore
	if s.run == laterRun {
		p.LostBefore = max(p.LostBefore, s.firstRoundEnd)
	}
	s.lostBefore = 0
	s.firstRoundEnd = 0
	h.SetHealth([]record.HealthField{
		{Name: "values_refused", Value: s.refused},
		{Name: "series_restarted", Value: s.restarts},
	})
	if minute := now.Unix() / 60; minute != s.swept {
		s.swept = minute
		s.samples.forgetVanished(now)
	}
	return p
}
