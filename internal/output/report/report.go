// Package report sums up old logs for a person, a bill or a gate.
//
// [Build] reads the logs in blocks, and parses those on all cores into batches of the
// requests that the question lets through. Each batch then passes, in a fixed order,
// through the parts of a tally: the totals, the table and each ranking. So no figure
// depends on the number of cores. The tally becomes a [Report], which is written as a
// screen, as CSV or as JSON.
package report

import (
	"time"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/output/logfile"
	"github.com/trailcount/trailcount/internal/source/logcount"
)

// Log is a file, and how its lines are read.
type Log struct {
	File logfile.File
	// Kind gives the format, the routes, the exclusions and the thresholds. Its tags only give names to fields.
	Kind *logcount.Kind
}

// Config says what to sum up.
type Config struct {
	// Logs may name a file twice, which is read once.
	Logs []Log
	// Unread names the logs that belong with those, but have no file. Their requests are lacking.
	Unread []string
	// Question's By splits the table. Its window and its moment are not used: Span takes their place.
	Question question.Question
	Span     Span
	// Now is the present, which is where a span with no end has its end.
	Now time.Time
	// Per splits the table by time.
	Per Unit

	// Top names what is ranked. If it is nil, that is clients, paths and routes, as far as the formats have them.
	Top []string
	// MaxSeries limits the table's combinations of values, and Items each ranking.
	MaxSeries, Items int
	// WithTimeline asks for [Report.Timeline].
	WithTimeline bool

	// Progress may be nil.
	Progress *logfile.Progress
}

func (c *Config) calendar() Calendar {
	return Calendar{Zone: c.Question.Location(), Per: c.Per}
}

// Report is all that is known of some logs. Its times are in the question's zone.
type Report struct {
	Timezone string `json:"timezone"`
	// Since and Until are the limits that were set on the span, and Where the conditions on a request.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	Where []string  `json:"where,omitempty"`
	// First and Last are the stamps of the earliest and the latest request that counts.
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
	Totals
	// LatencyExcluded are the requests that have status 101 or that latency_exclude matches.
	LatencyExcluded int64 `json:"latency_excluded,omitempty"`

	Distinct      Distinct  `json:"distinct"`
	BusiestMinute Step      `json:"busiest_minute,omitzero"`
	BusiestHour   Step      `json:"busiest_hour,omitzero"`
	Chart         Chart     `json:"chart,omitzero"`
	Timeline      Timeline  `json:"timeline,omitzero"`
	Top           []Ranking `json:"top,omitempty"`
	// Rows are in order of time, and then of falling requests.
	Rows  []Row `json:"rows,omitempty"`
	Lines Lines `json:"lines"`
	// Warnings say in words what is lacking, folded or not exact.
	Warnings []string `json:"warnings,omitempty"`

	// Before answers the same question for the earlier span, and Changes sets the two side by side.
	// Both are nil unless the question compares.
	Before  *Report  `json:"before,omitempty"`
	Changes *Changes `json:"changes,omitempty"`
	// Require has a result for each of the question's requirements.
	Require []question.Result `json:"require,omitempty"`

	// Question is the one that was answered. Its By has the names of the rows' tags, in order of name.
	Question question.Question `json:"-"`
	Per      Unit              `json:"-"`
}

// Distinct has the numbers of different values. They are exact up to 256, and then typically within 2 %.
type Distinct struct {
	// Client is nil if there are requests, and none has a client.
	Client *int64 `json:"client"`
}

// Build reads the logs.
func Build(cfg Config) (*Report, error) {
	p, err := newPlan(cfg)
	if err != nil {
		return nil, err
	}
	var tallies []*tally
	for _, span := range p.spans {
		tallies = append(tallies, newTally(p, span))
	}
	found, err := read(p, tallies)
	if err != nil {
		return nil, err
	}
	if err := found.check(p); err != nil {
		return nil, err
	}
	for _, t := range tallies {
		if err := t.check(); err != nil {
			return nil, err
		}
	}

	if len(tallies) > 1 {
		return compare(tallies[0], tallies[1], found)
	}
	return tallies[0].answer(found), nil
}
