package check

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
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
	// clients has the number of each one's requests.
	clients map[string]int
	found   logformat.Findings

	// newest is the latest second of a request, and written the file's last write.
	newest  int64
	written time.Time
	ending  ending
}

// ending is what a log's very last line is.
type ending uint8

const (
	noRequest ending = iota
	// slowRequest ran for long enough to explain the time from its stamp to the write.
	slowRequest
	promptRequest
)

func takeSample(name string, kind *logcount.Kind) (*sample, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, follow.ErrNotRegular
	}
	before, lines, err := readEnd(name, info.Size())
	if err != nil {
		return nil, err
	}

	// The file reads what the agent would, and the other parser what is worth showing besides.
	file := kind.NewCounter(nil, nil).File(name)
	file.Parser.Prime(before)
	more := kind.Format.WithMore().NewParser()
	more.Prime(before)

	s := &sample{written: info.ModTime(), lacking: map[logcount.Tag]string{}, clients: map[string]int{}}
	for _, line := range lines {
		var shown logformat.Entry
		_ = more.Parse(line, &shown) // it accepts the same lines
		counted, err := file.Parse(line)
		if err != nil {
			s.noteRefusal(line, err)
			continue
		}
		s.noteRequest(file, counted)
		s.noteLackingTags(kind, file, counted)
		s.clients[string(shown.Client)]++
		s.last = describe(kind, file, counted, &shown)
	}
	s.found = more.Findings()
	return s, nil
}

// readEnd returns a file's last whole lines, and those before them that may name its columns.
func readEnd(name string, size int64) (before []byte, lines [][]byte, err error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()

	from := max(0, size-lastBytes)
	start, err := io.ReadAll(io.NewSectionReader(file, 0, min(from, startBytes)))
	if err != nil {
		return nil, nil, err
	}
	end, err := io.ReadAll(io.NewSectionReader(file, from, size-from))
	if err != nil {
		return nil, nil, err
	}
	if from > 0 {
		_, end, _ = bytes.Cut(end, []byte("\n"))
	}

	before = wholeLines(start)
	for line := range bytes.Lines(wholeLines(end)) {
		lines = append(lines, bytes.TrimSuffix(line, []byte("\n")))
	}
	first := max(0, len(lines)-lastLines)
	for _, line := range lines[:first] {
		before = append(before, line...)
		before = append(before, '\n')
	}
	return before, lines[first:], nil
}

func wholeLines(text []byte) []byte { return text[:bytes.LastIndexByte(text, '\n')+1] }

func (s *sample) noteRefusal(line []byte, reason error) {
	s.ending = noRequest
	if !errors.Is(reason, logformat.ErrNoRequest) {
		s.rejected++
		s.rejection = fmt.Sprintf("%v: %s", reason, logcount.Sample(line))
	}
}

// noteRequest takes the entry of the line that a file has parsed last.
func (s *sample) noteRequest(file *logcount.File, e *logformat.Entry) {
	s.accepted++
	s.newest = max(s.newest, e.Second)
	s.format = file.Parser.Name()
	s.sizeless = e.Sizeless
	s.timed = s.timed || !e.Untimed

	s.ending = promptRequest
	if file.RanLong(s.written.Unix() - e.Second - 1) {
		s.ending = slowRequest
	}
}

func (s *sample) noteLackingTags(kind *logcount.Kind, file *logcount.File, e *logformat.Entry) {
	for _, tag := range kind.AllTags() {
		value := file.Value(tag)
		switch {
		case !standsIn(tag, value, e):
			delete(s.lacking, tag)
		case s.accepted == 1:
			s.lacking[tag] = value
		}
	}
}

// standsIn reports whether a value is only there because the line has none.
func standsIn(tag logcount.Tag, value string, e *logformat.Entry) bool {
	switch {
	case tag.Name == "method" && value == series.Other:
		return len(e.Method) == 0
	case tag.Name == series.Route && value == route.Unmatched:
		return len(e.Path) == 0
	case tag.Name == "referer" && len(e.Referer) > 0: // most requests to an API have "-"
		return false
	}
	return value == series.Unknown
}

// topClient returns the one with most requests, and of several the first by name.
func (s *sample) topClient() string {
	top := ""
	most := 0
	for _, client := range slices.Sorted(maps.Keys(s.clients)) {
		if s.clients[client] > most {
			top = client
			most = s.clients[client]
		}
	}
	return top
}

// describe says what the line that a file has parsed last counts as.
func describe(kind *logcount.Kind, file *logcount.File, counted, shown *logformat.Entry) string {
	tags := kind.AllTags()
	parts := describeNumbers(kind, counted)
	addText := func(name string, value []byte) {
		if len(value) > 0 && !hasTag(tags, name) {
			parts = append(parts, name+" "+series.Clean(string(value)))
		}
	}
	addText("client", shown.Client)
	addText("vhost", shown.Host)
	addText("method", shown.Method)
	addText("path", shown.Path)
	for _, tag := range tags {
		parts = append(parts, tag.Name+" "+file.Value(tag))
	}

	switch {
	case kind.Routes.Excluded(counted.Path):
		parts = append(parts, "and is excluded")
	case kind.Latency && kind.LeavesOutOfLatency(counted):
		parts = append(parts, "and stays out of latency")
	}
	return strings.Join(parts, ", ")
}

func describeNumbers(kind *logcount.Kind, e *logformat.Entry) []string {
	when := "no time"
	if e.Second > 0 {
		when = "time " + time.Unix(e.Second, 0).UTC().Format(time.RFC3339)
	}
	size := "no size"
	if !e.Sizeless {
		size = fmt.Sprintf("%d bytes", e.Size)
	}
	parts := []string{when, fmt.Sprintf("status %d", e.Status), size}
	if kind.Latency && !e.Untimed && e.Nanos >= 0 {
		parts = append(parts, "duration "+time.Duration(e.Nanos).String())
	}
	return parts
}
