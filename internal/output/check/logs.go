package check

import (
	"errors"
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

const (
	// A log that was last written more than bufferedSeconds after its newest time may as well have been copied.
	bufferedSeconds = 90
	// longestDelaySeconds is the most that the option delay takes.
	longestDelaySeconds = 3600
	// delayMarginSeconds is how much longer than a server's buffering a delay must be.
	delayMarginSeconds = 2
)

// log checks one access_log table.
func (r *Report) log(log accesslog.Log, windows window.Set) {
	lead := "log " + strings.Join(log.Patterns, ", ") + ": "
	if err := log.Kind.Format.TimeError(); err != nil {
		r.fail(lead + err.Error())
	}

	timed := false
	for _, pattern := range log.Patterns {
		names, err := follow.Expand(pattern)
		switch {
		case log.Optional && errors.Is(err, follow.ErrNoMatch):
			r.note("log " + pattern + ": no such file, which is taken to mean that nothing is served here")
		case err != nil:
			r.fail(follow.Explain(pattern, err).Error())
		}
		for _, name := range names {
			fileIsTimed := r.logFile(name, log.Kind, windows.Delay)
			timed = timed || fileIsTimed
		}
	}

	if len(log.Kind.Routes.Listed()) > 0 && !hasTag(log.Kind.AllTags(), series.Route) {
		r.warn(lead + `it has routes, but nothing is split by them: add "route" to tags`)
	}
	r.unservedWindows(lead, log.Kind, timed, windows)
}

func hasTag(tags []logcount.Tag, name string) bool {
	return slices.ContainsFunc(tags, func(t logcount.Tag) bool { return t.Name == name })
}

// logFile checks a file's last lines, and reports whether they have durations.
func (r *Report) logFile(name string, kind *logcount.Kind, delay time.Duration) (timed bool) {
	s, err := takeSample(name, kind)
	if err != nil {
		r.fail(follow.Explain(name, err).Error())
		return false
	}
	lead := "log " + name + ": "
	r.lines(lead, s)
	if s.accepted == 0 {
		return false
	}
	r.lacks(lead, s, kind)
	r.misleading(lead, s, kind)
	r.lateness(lead, s, delay)
	return s.timed
}

// unservedWindows names the windows that lack something which the log's table asks for.
func (r *Report) unservedWindows(lead string, kind *logcount.Kind, timed bool, windows window.Set) {
	tell := func(say func(string), pages record.Kind, what string) {
		var parts []string
		for _, length := range windows.Lengths {
			if !pages.Serves(length) {
				width := window.Length(pages.Width(length))
				parts = append(parts,
					fmt.Sprintf("window %v has no %s, since it is no multiple of %v", length, what, width))
			}
		}
		if len(parts) > 0 {
			say(lead + strings.Join(parts, "; "))
		}
	}
	switch {
	case kind.Latency && timed:
		tell(r.warn, record.Latency, "latency")
	case kind.Latency:
		tell(r.note, record.Latency, "latency")
	}
	if len(kind.Top) > 0 {
		tell(r.warn, record.Top, "top items")
	}
	if len(kind.Distinct) > 0 {
		tell(r.warn, record.Distinct, "distinct counts")
	}
}

// lines says how many lines could be read, and what the last one has.
func (r *Report) lines(lead string, s *sample) {
	tried := s.accepted + s.rejected
	read := fmt.Sprintf("%sread %d of its last %d lines", lead, s.accepted, tried)
	switch {
	case tried == 0 && s.found.WhyNoRequests() != "":
		r.warn(lead + "readable, but " + s.found.WhyNoRequests())
	case tried == 0:
		r.warn(lead + "readable, but has no line to try the format on")
	case s.accepted == 0:
		r.fail(read + ", so set format to the server's; the last was rejected because " + s.rejection)
	case s.rejected > 0:
		r.warn(read + " as " + s.format + "; the last good one has " + s.last +
			"; one was rejected because " + s.rejection)
	default:
		r.ok(read + " as " + s.format + "; the last has " + s.last)
	}
}

// lacks says what the lines do not have.
func (r *Report) lacks(lead string, s *sample, kind *logcount.Kind) {
	if s.sizeless {
		r.warn(lead + "its format has no size, so requests are counted and bytes are not: " +
			"add the response's size to the server's format, or name its field in format")
	}
	if !s.timed && kind.Latency {
		r.note(lead + "its format has no duration, so there is no latency: " + kind.Format.DurationAdvice(s.format))
	}
	for _, tag := range kind.AllTags() {
		standIn, isLacking := s.lacking[tag]
		if !isLacking {
			continue
		}
		advice := "add it to the server's format, or name its field in format"
		if tag.Name == "vhost" {
			advice = `log it, as with "$host" at the start of nginx's log_format or with Apache's vhost_combined, ` +
				"or use the tag file"
		}
		r.warn(fmt.Sprintf("%snone of those lines has a value for %s, so it will always be %q: %s",
			lead, tag.Name, standIn, advice))
	}
}

// misleading says which values are not what they seem.
func (r *Report) misleading(lead string, s *sample, kind *logcount.Kind) {
	for _, advice := range kind.Format.Advice(s.found) {
		r.warn(lead + advice)
	}
	advice := kind.Format.ProxyAdvice(s.found, s.topClient())
	switch {
	case advice == "":
	case hasTag(kind.AllTags(), "client"):
		r.warn(lead + advice)
	default:
		r.note(lead + advice)
	}
}

// lateness goes by the file's last write, which is when its last line came.
func (r *Report) lateness(lead string, s *sample, delay time.Duration) {
	if s.newest == 0 || s.ending != promptRequest {
		return
	}
	late := s.written.Unix() - s.newest
	enough := late + delayMarginSeconds
	if late <= max(1, int64(delay/time.Second)) || enough > longestDelaySeconds {
		return
	}
	text := fmt.Sprintf("%sits last line was written %d s after its time, which is more than delay, "+
		"so such lines count late: if the server buffers its log, set delay = \"%ds\" on every host, "+
		"or 2 s more than the server's flush interval if that is longer", lead, late, enough)
	if late <= bufferedSeconds {
		r.warn(text)
	} else {
		r.note(text)
	}
}
