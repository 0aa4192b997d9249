package check

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/source/follow"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/source/logformat"
	"github.com/trailcount/trailcount/internal/source/route"
)

const (
	lastLines  = 100
	lastBytes  = 2 * logformat.MaxLineBytes
	startBytes = 64 << 10
)

// sample is what a log's last lines show.
type sample struct {
	accepted, rejected int
	// format, last and sizeless are of the last good line, and rejection is of the last bad one.
	format, last, rejection string
	sizeless                bool
	// timed says that the format of some line has a duration.
	timed bool
	// lacking has the tags for which no line has a value, and what stands in for it.
	lacking map[logcount.Tag]string

	// newest is the latest stamp, and written the file's last write. endsWell says that it wrote a request.
	newest   int64
	written  time.Time
	endsWell bool
	// endsSlowly says that the last request ran for long enough to explain the time from its stamp to the write.
	endsSlowly bool
}

func takeSample(name string, kind *logcount.Kind) (*sample, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, follow.ErrNotRegular
	}
	before, lines, err := tail(name, info.Size())
	if err != nil {
		return nil, err
	}

	s := &sample{written: info.ModTime(), lacking: map[logcount.Tag]string{}}
	file, tags, wide := kind.NewCounter(nil, nil).File(name), kind.AllTags(), widened(kind)
	file.Parser.Prime(before)
	wide.Prime(before)
	for _, line := range lines {
		var all logformat.Entry
		_ = wide.Parse(line, &all) // it accepts the same lines
		e, err := file.Parse(line)
		if s.endsWell = err == nil; err != nil {
			if !errors.Is(err, logformat.ErrNoRequest) {
				s.rejected, s.rejection = s.rejected+1, fmt.Sprintf("%v: %s", err, logcount.Sample(line))
			}
			continue
		}
		s.accepted, s.newest = s.accepted+1, max(s.newest, e.Second)
		s.format, s.sizeless, s.timed = file.Parser.Name(), e.Sizeless, s.timed || !e.Untimed
		s.endsSlowly = file.RanLong(s.written.Unix() - e.Second - 1)
		var values []string
		for _, tag := range tags {
			value := file.Value(tag)
			if values = append(values, tag.Name+" "+value); !standsIn(tag, value, e) {
				delete(s.lacking, tag)
			} else if s.accepted == 1 {
				s.lacking[tag] = value
			}
		}
		if s.last = strings.Join(slices.Concat(numbers(e), texts(&all, tags), values), ", "); kind.Routes.Excluded(e.Path) {
			s.last += ", and is excluded"
		} else if kind.Latency && kind.LeavesOutOfLatency(e) {
			s.last += ", and stays out of latency"
		}
	}
	return s, nil
}

// tail returns a file's last whole lines, and those before them that may name its columns.
func tail(name string, size int64) (before []byte, lines [][]byte, err error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	from := max(0, size-lastBytes)
	start, startErr := io.ReadAll(io.NewSectionReader(file, 0, min(from, startBytes)))
	text, err := io.ReadAll(io.NewSectionReader(file, from, size-from))
	if from > 0 {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	lines = bytes.Split(text, []byte("\n"))
	first := max(0, len(lines)-1-lastLines)
	before = slices.Concat(start[:bytes.LastIndexByte(start, '\n')+1], bytes.Join(lines[:first], []byte("\n")), []byte("\n"))
	return before, lines[first : len(lines)-1], errors.Join(startErr, err)
}

// widened returns a parser that also reads what the kind has no use for, if the
// format has a name that says all about it.
func widened(kind *logcount.Kind) *logformat.Parser {
	parser := kind.Parser()
	if format, err := logformat.New(parser.Name(), logformat.Need{Host: true, Method: true, Path: true, Client: true}); err == nil && parser.Name() != "json" {
		return format.NewParser()
	}
	return parser
}

// standsIn reports whether a value is only there because the line has none.
func standsIn(tag logcount.Tag, value string, e *logformat.Entry) bool {
	switch tag.Name {
	case "method":
		return len(e.Method) == 0 && value == series.Other || value == series.Unknown
	case series.Route:
		return len(e.Path) == 0 && value == route.Unmatched || value == series.Unknown
	case "referer": // most requests to an API have "-"
		return len(e.Referer) == 0 && value == series.Unknown
	}
	return value == series.Unknown
}

func numbers(e *logformat.Entry) []string {
	parts := []string{"no time", fmt.Sprintf("status %d", e.Status), fmt.Sprintf("%d bytes", e.Size)}
	if e.Second > 0 {
		parts[0] = "time " + time.Unix(e.Second, 0).UTC().Format(time.RFC3339)
	}
	if e.Sizeless {
		parts[2] = "no size"
	}
	if e.Nanos >= 0 && !e.Untimed {
		parts = append(parts, "duration "+time.Duration(e.Nanos).String())
	}
	return parts
}

// texts leaves out those that are shown as tags.
func texts(e *logformat.Entry, tags []logcount.Tag) (parts []string) {
	values := [...][]byte{e.Client, e.Host, e.Method, e.Path}
	for i, name := range [...]string{"client", "vhost", "method", "path"} {
		if len(values[i]) > 0 && !slices.ContainsFunc(tags, func(t logcount.Tag) bool { return t.Name == name }) {
			parts = append(parts, name+" "+series.Clean(string(values[i])))
		}
	}
	return parts
}
