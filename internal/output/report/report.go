// Package report sums up old logs for a person or a bill. Each file is counted by
// the code that counts live logs, into a tally of its own. The tallies are merged
// into a [Report], which is written as a screen, as CSV or as JSON.
package report

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/output/logfile"
	"github.com/trailcount/trailcount/internal/output/points"
	"github.com/trailcount/trailcount/internal/source/logcount"
)

// maxReaders limits the files that are read at once, each of which has its own tally.
const maxReaders = 8

// Config says what to sum up.
type Config struct {
	// Kind's tags split the table, and so do its latency tags, if they are the same.
	Kind     *logcount.Kind
	Span     logfile.Span
	Calendar Calendar
	// MaxSeries limits the table's combinations of tag values, and Items each ranking.
	MaxSeries, Items int
}

// Report is all that is known of some logs. Its times are in the calendar's zone.
type Report struct {
	Timezone string `json:"timezone"`
	// First and Last are the stamps of the earliest and the latest request that counts.
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
	Totals
	BusiestMinute Step      `json:"busiest_minute,omitzero"`
	BusiestHour   Step      `json:"busiest_hour,omitzero"`
	Chart         Chart     `json:"chart,omitzero"`
	Top           []Ranking `json:"top,omitempty"`
	// Rows are in order of time, and then of falling requests.
	Rows  []Row `json:"rows,omitempty"`
	Lines Lines `json:"lines"`
	// Warnings say in words what is lacking, folded or not exact.
	Warnings []string `json:"warnings,omitempty"`

	per  Unit
	tags []string
}

// Totals are those of all requests, or of a row's.
type Totals struct {
	Requests int64 `json:"requests"`
	// Bytes is nil if the logs have no sizes, and Latency if they have no durations.
	Bytes   *int64   `json:"bytes"`
	Status  Classes  `json:"status"`
	Latency *Latency `json:"latency,omitempty"`
}

// Classes are the requests of each class of status.
type Classes struct {
	Informational int64 `json:"1xx"`
	Successful    int64 `json:"2xx"`
	Redirected    int64 `json:"3xx"`
	ClientErrors  int64 `json:"4xx"`
	ServerErrors  int64 `json:"5xx"`
	Other         int64 `json:"other"`
}

var classNames = [series.Classes]string{"1xx", "2xx", "3xx", "4xx", "5xx", "other"}

// list is in the order of classNames.
func (c Classes) list() [series.Classes]int64 {
	return [...]int64{c.Informational, c.Successful, c.Redirected, c.ClientErrors, c.ServerErrors, c.Other}
}

// Latency is that of the requests that have a duration.
type Latency struct {
	points.Durations
	Within []Within `json:"within,omitempty"`
}

// Within is how many requests took no longer than a threshold.
type Within struct {
	Threshold string `json:"threshold"`
	Count     int64  `json:"count"`
}

// Build reads the logs. A file that is named twice is read once.
func Build(logs *logfile.Logs, cfg Config) (*Report, error) {
	// What a bounded summary drops depends on the order of merging, so that is fixed.
	// With files of like size side by side, few readers wait for their turn.
	files := slices.SortedFunc(slices.Values(logs.Files), func(a, b logfile.File) int {
		return cmp.Or(cmp.Compare(b.Info.Size(), a.Info.Size()), cmp.Compare(a.Name, b.Name))
	})
	var distinct []logfile.File
	for _, f := range files {
		if !slices.ContainsFunc(distinct, func(o logfile.File) bool { return os.SameFile(o.Info, f.Info) }) {
			distinct = append(distinct, f)
		}
	}

	readers := min(runtime.GOMAXPROCS(0), maxReaders)
	var reading []chan *tally
	var all *tally
	for len(distinct)+len(reading) > 0 {
		for ; len(distinct) > 0 && len(reading) < readers; distinct = distinct[1:] {
			file, done := distinct[0], make(chan *tally, 1)
			go func() { done <- read(logs, file, &cfg) }()
			reading = append(reading, done)
		}
		if next := <-reading[0]; all == nil {
			all = next
		} else {
			all.merge(next)
		}
		if reading = reading[1:]; all.err != nil {
			return nil, all.err
		}
	}
	if err := logfile.Unread(all.lines.accepted, all.lines.Rejected); err != nil {
		if rejections := all.lines.sorted(); len(rejections) > 0 {
			err = fmt.Errorf("%w %s", err, rejections[0])
		}
		return nil, err
	}
	return all.report(), nil
}
