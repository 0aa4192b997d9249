// Package points names the measurements, tags and fields that users query.
//
// The fleet's points come from the one agent that reports them, and have the tag
// host=fleet. Every agent emits a host's own.
package points

import (
	"slices"
	"strings"
	"time"

	"github.com/influxdata/telegraf"
	"github.com/influxdata/telegraf/metric"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
)

// classFields name the sum of each status class, in the order in which they are written.
var classFields = []struct {
	name  string
	class series.Class
}{
	{name: "sum_1xx", class: 1},
	{name: "sum_2xx", class: 2},
	{name: "sum_3xx", class: 3},
	{name: "sum_4xx", class: 4},
	{name: "sum_5xx", class: 5},
	{name: "sum_other", class: 0},
}

// windowPoint returns a point with no fields, at the end of a window.
func windowPoint(measurement string, s *sums.Scope) telegraf.Metric {
	m := metric.New(measurement, nil, nil, time.Unix(s.End, 0))
	m.AddTag("origin", s.Origin.String())
	m.AddTag("prefix", s.Prefix)
	m.AddTag("window", s.Window.String())
	return m
}

// seriesPoint is windowPoint for a series. The measurement of one that has tags ends in _by.
func seriesPoint(measurement string, s *sums.Scope, key series.Key) telegraf.Metric {
	if key.Tagged() {
		measurement += "_by"
	}
	m := windowPoint(measurement, s)
	m.AddTag("counter", key.Counter())
	for name, value := range key.Tags {
		m.AddTag(name, value)
	}
	return m
}

// totalPoint has the fields that all points of a total share.
func totalPoint(measurement string, t *sums.Total) telegraf.Metric {
	m := seriesPoint(measurement, &t.Scope, t.Series)
	m.AddField("sum", t.Sum())
	if t.Seconds > 0 {
		m.AddField("rate", float64(t.Sum())/float64(t.Seconds))
	}
	m.AddField("seconds", t.Seconds)
	if t.Web {
		for _, field := range classFields {
			m.AddField(field.name, t.ByClass[field.class])
		}
	}
	return m
}

func latencyPoint(measurement string, l *sums.Latency) telegraf.Metric {
	m := seriesPoint(measurement, &l.Scope, l.Series)
	renameTagsLikeFields(m)
	durations := DurationsOf(l.Histogram)
	m.AddField("count", durations.Count)
	if durations.Count > 0 {
		for i, millis := range durations.Millis() {
			m.AddField(DurationFields[i], millis)
		}
	}
	for _, within := range l.Within {
		m.AddField("within_"+Threshold(within.Threshold), within.N)
	}
	m.AddField("seconds", l.Seconds)
	m.AddField("hosts", int64(l.Hosts))
	m.AddField("missing", int64(l.Missing))
	return m
}

// renameTagsLikeFields puts tag_ before the name of each tag that is also that of one of latency's
// fields, which a database could not keep apart. Only a Go service's HTTP handler can have such a tag.
func renameTagsLikeFields(m telegraf.Metric) {
	for _, tag := range slices.Clone(m.TagList()) {
		isDuration := slices.Contains(DurationFields[:], tag.Key)
		isField := isDuration || tag.Key == "count" || strings.HasPrefix(tag.Key, "within_")
		if !isField {
			continue
		}
		name := "tag_" + tag.Key
		for m.HasTag(name) {
			name = "tag_" + name
		}
		m.RemoveTag(tag.Key)
		m.AddTag(name, tag.Value)
	}
}
