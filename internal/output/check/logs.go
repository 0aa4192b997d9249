package check

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/source/accesslog"
	"github.com/trailcount/trailcount/internal/source/follow"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/source/logformat"
)

const (
	lastLines = 100
	lastBytes = 2 * logformat.MaxLineBytes
)

func (r *Report) log(log accesslog.Log) {
	for _, pattern := range log.Patterns {
		names, err := follow.Expand(pattern)
		if err != nil {
			r.fail(follow.Explain(pattern, err).Error())
		}
		for _, name := range names {
			if lines, err := tail(name); err != nil {
				r.fail(follow.Explain(name, err).Error())
			} else {
				r.lines(name, lines, log.Kind)
			}
		}
	}
}

// tail returns a file's last whole lines.
func tail(name string) ([][]byte, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, follow.ErrNotRegular
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	from := max(0, info.Size()-lastBytes)
	text, err := io.ReadAll(io.NewSectionReader(file, from, lastBytes))
	if from > 0 {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	lines := bytes.Split(text, []byte("\n"))
	return lines[max(0, len(lines)-1-lastLines) : len(lines)-1], err
}

func (r *Report) lines(name string, lines [][]byte, kind *logcount.Kind) {
	var accepted, rejected int
	var last, rejection string
	parser := kind.Parser()
	for _, line := range lines {
		var e logformat.Entry
		switch err := parser.Parse(line, &e); {
		case err == nil:
			accepted, last = accepted+1, describe(&e)
		case !errors.Is(err, logformat.ErrNoRequest):
			rejected, rejection = rejected+1, fmt.Sprintf("%v: %s", err, logcount.Sample(line))
		}
	}
	lead := fmt.Sprintf("log %s: read %d of its last %d lines", name, accepted, accepted+rejected)
	switch {
	case accepted+rejected == 0:
		r.warn("log " + name + ": readable, but has no line to try the format on")
	case accepted == 0:
		r.fail(lead + ", so set format to the server's; the last was rejected because " + rejection)
	case rejected > 0:
		r.warn(lead + "; the last good one has " + last + "; one was rejected because " + rejection)
	default:
		r.ok(lead + "; the last has " + last)
	}
}

func describe(e *logformat.Entry) string {
	text := "no time"
	if e.Second > 0 {
		text = "time " + time.Unix(e.Second, 0).UTC().Format(time.RFC3339)
	}
	text += fmt.Sprintf(", status %d, %d bytes", e.Status, e.Size)
	if len(e.Host) > 0 {
		text += ", vhost " + series.Clean(string(e.Host))
	}
	if len(e.Method) > 0 {
		text += ", method " + series.Clean(string(e.Method))
	}
	return text
}
