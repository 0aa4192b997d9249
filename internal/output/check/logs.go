package check

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/source/accesslog"
	"github.com/trailcount/trailcount/internal/source/follow"
	"github.com/trailcount/trailcount/internal/source/logcount"
)

// A log that was last written more than bufferedSeconds after its newest time may
// as well have been copied. Past the longest delay there is nothing to set.
const bufferedSeconds, longestDelaySeconds = 90, 3600

func (r *Report) log(log accesslog.Log, windows window.Set) {
	kind, timed := log.Kind, false
	for _, pattern := range log.Patterns {
		names, err := follow.Expand(pattern)
		if err != nil {
			r.fail(follow.Explain(pattern, err).Error())
		}
		for _, name := range names {
			s, err := takeSample(name, kind)
			if err != nil {
				r.fail(follow.Explain(name, err).Error())
				continue
			}
			lead := "log " + name + ": "
			if r.lines(lead, s); s.accepted > 0 {
				r.lacks(lead, s, kind)
				r.lateness(lead, s, windows.Delay)
				timed = timed || s.timed
			}
		}
	}

	lead := "log " + strings.Join(log.Patterns, ", ") + ": "
	if len(kind.Routes.Listed()) > 0 && !slices.ContainsFunc(kind.AllTags(), func(t logcount.Tag) bool { return t.Name == series.Route }) {
		r.warn(lead + `it has routes, but nothing is split by them: add "route" to tags`)
	}
	if text := unserved(record.Latency, "latency", windows); text != "" && kind.Latency && timed {
		r.warn(lead + text)
	} else if text != "" && kind.Latency {
		r.note(lead + text)
	}
	if text := unserved(record.Top, "top items", windows); text != "" && len(kind.Top) > 0 {
		r.warn(lead + text)
	}
	if text := unserved(record.Distinct, "distinct counts", windows); text != "" && len(kind.Distinct) > 0 {
		r.warn(lead + text)
	}
}

// unserved says which windows are no whole number of a kind's buckets, if any.
func unserved(kind record.Kind, what string, windows window.Set) string {
	var parts []string
	for _, l := range windows.Lengths {
		if !kind.Serves(l) {
			parts = append(parts, fmt.Sprintf("window %v has no %s, since it is no multiple of %v", l, what, window.Length(kind.Width(l))))
		}
	}
	return strings.Join(parts, "; ")
}

func (r *Report) lines(lead string, s *sample) {
	read := fmt.Sprintf("%sread %d of its last %d lines", lead, s.accepted, s.accepted+s.rejected)
	switch {
	case s.accepted+s.rejected == 0:
		r.warn(lead + "readable, but has no line to try the format on")
	case s.accepted == 0:
		r.fail(read + ", so set format to the server's; the last was rejected because " + s.rejection)
	case s.rejected > 0:
		r.warn(read + " as " + s.format + "; the last good one has " + s.last + "; one was rejected because " + s.rejection)
	default:
		r.ok(read + " as " + s.format + "; the last has " + s.last)
	}
}

// lacks says what the lines do not have.
func (r *Report) lacks(lead string, s *sample, kind *logcount.Kind) {
	if s.sizeless {
		r.warn(lead + "its format has no size, so requests are counted and bytes are not: add the response's size to the server's format, or name its field in format")
	}
	if !s.timed && kind.Latency {
		r.note(lead + "its format has no duration, so there is no latency: " + kind.Format.DurationAdvice(s.format))
	}
	for _, tag := range kind.AllTags() {
		if value, lacking := s.lacking[tag]; lacking {
			advice := "add it to the server's format, or name its field in format"
			if tag.Name == "vhost" {
				advice = `log it, as with "$host" at the start of nginx's log_format or with Apache's vhost_combined, or use the tag file`
			}
			r.warn(fmt.Sprintf("%snone of those lines has a value for %s, so it will always be %q: %s", lead, tag.Name, value, advice))
		}
	}
}

// lateness goes by the file's last write, which is when its last line came.
func (r *Report) lateness(lead string, s *sample, delay time.Duration) {
	late := s.written.Unix() - s.newest
	if s.newest == 0 || !s.endsWell || s.endsSlowly || late <= max(1, int64(delay/time.Second)) || late+2 > longestDelaySeconds {
		return
	}
	text := fmt.Sprintf("%sits last line was written %d s after its time, which is more than delay, so such lines count late: "+
		"if the server buffers its log, set delay = \"%ds\" on every host, or 2 s more than the server's flush interval if that is longer", lead, late, late+2)
	if late <= bufferedSeconds {
		r.warn(text)
	} else {
		r.note(text)
	}
}
