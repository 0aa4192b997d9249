package report

import (
	"bytes"
	"errors"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/output/logfile"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/source/logformat"
)

const (
	noDuration time.Duration = -1
	// maxUntimed is how many lines in a row may lack a duration, and still be
	// requests that have none. Any more are in a format that has none.
	maxUntimed = 2
	// keySeparator stands between the values in the key of a row. No value that is shown has one.
	keySeparator = "\x00"
)

// batch is a block of a log, and what was found in it.
type batch struct {
	input *input
	block logfile.Block
	// isFirst is set for a file's first block.
	isFirst bool
	// err is why the file could not be read further. Such a batch has no block.
	err error

	// parsed is closed once the fields below are set.
	parsed chan struct{}
	// began and ended are what the parser remembered of the file before and after the block.
	began, ended logformat.Memory
	findings     findings
	// selections has one for each of the plan's spans.
	selections []selection
}

// request is what counts of one line.
type request struct {
	second, size int64
	duration     time.Duration
	class        series.Class
}

// selection is a batch's requests that count in one span.
type selection struct {
	requests []request
	// keys are those of the table's rows, if the question has names to split by.
	keys texts
	// clients has the hashes of those of the requests that have one.
	clients []uint64
	// ranked has the requests again for each ranking, with their items.
	ranked []queues
	notes  notes
}

// notes are what a span's lines say beside their requests.
type notes struct {
	// excluded and filtered count the lines that --exclude and --where took out.
	excluded, filtered int64
	// sized and sizeless count the requests whose format has a size, and has none.
	sized, sizeless int64
	// longLived counts the requests that stay out of latency, whatever their duration.
	longLived int64
	// untimedRun is how many of the last requests had no duration in their format, and longestUntimedRun the most.
	untimedRun, longestUntimedRun int
}

func (n *notes) add(o *notes) {
	n.excluded += o.excluded
	n.filtered += o.filtered
	n.longLived += o.longLived
	n.sized += o.sized
	n.sizeless += o.sizeless
	n.longestUntimedRun = max(n.longestUntimedRun, o.longestUntimedRun)
}

// texts is a list of texts in one piece of memory.
type texts struct {
	bytes []byte
	ends  []int
}

func (t *texts) add(text []byte) {
	t.bytes = append(t.bytes, text...)
	t.ends = append(t.ends, len(t.bytes))
}

func (t *texts) at(i int) []byte {
	if i == 0 {
		return t.bytes[:t.ends[0]]
	}
	return t.bytes[t.ends[i-1]:t.ends[i]]
}

func (t *texts) reset() {
	t.bytes = t.bytes[:0]
	t.ends = t.ends[:0]
}

func newBatch(p *plan) *batch {
	b := &batch{selections: make([]selection, len(p.spans))}
	for i := range b.selections {
		b.selections[i].ranked = make([]queues, len(p.top))
	}
	return b
}

// parse reads the block as a parser does that remembers something. It forgets any earlier try.
func (b *batch) parse(spans []Span, memory logformat.Memory) {
	picker := b.input.picker
	b.findings = findings{seen: make([]bool, len(picker.watched))}
	for i := range b.selections {
		b.selections[i].reset()
	}

	line := picker.kind.NewLine(b.input.file.Name)
	line.Parser.Recall(memory)
	if b.block.TooLong {
		b.findings.reject(b.input, b.block.Text, logformat.ErrTooLong)
	} else {
		for text := range bytes.Lines(b.block.Text) {
			b.parseLine(spans, &line, bytes.TrimSuffix(text, []byte("\n")))
		}
	}
	b.findings.noticed = line.Parser.Findings()
	b.began = memory
	b.ended = line.Parser.Memory()
}

func (b *batch) parseLine(spans []Span, line *logcount.Line, text []byte) {
	entry, err := line.Parse(text)
	if err == nil && entry.Second == 0 {
		err = logcount.ErrNoTime
	}
	if err != nil {
		if !errors.Is(err, logformat.ErrNoRequest) {
			b.findings.reject(b.input, text, err)
		}
		return
	}

	picker := b.input.picker
	b.findings.accept(picker, line, entry.Second)
	for i := range spans {
		selection := &b.selections[i]
		switch {
		case !spans[i].has(entry.Second):
		case line.Excluded():
			selection.notes.excluded++
		case !picker.allows(line):
			selection.notes.filtered++
		default:
			selection.add(picker, line, entry)
		}
	}
}

func (s *selection) reset() {
	s.requests = s.requests[:0]
	s.keys.reset()
	s.clients = s.clients[:0]
	for i := range s.ranked {
		s.ranked[i].reset()
	}
	s.notes = notes{}
}

// add takes the line that was parsed last.
func (s *selection) add(p *picker, line *logcount.Line, entry *logformat.Entry) {
	r := request{
		second:   entry.Second,
		size:     s.notes.sizeOf(entry),
		duration: s.notes.durationOf(p.kind, entry),
		class:    series.ClassOf(entry.Status),
	}
	s.requests = append(s.requests, r)
	if len(p.by) > 0 {
		s.addKey(p.by, line)
	}
	if client := line.Exact(&p.client); len(client) > 0 && string(client) != "-" {
		s.clients = append(s.clients, xxhash.Sum64(client))
	}
	for i := range p.top {
		s.ranked[i].add(line.Item(&p.top[i]), &r)
	}
}

func (s *selection) addKey(by []logcount.Name, line *logcount.Line) {
	last := len(by) - 1
	for i := range by[:last] {
		s.keys.bytes = append(s.keys.bytes, line.Shown(&by[i])...)
		s.keys.bytes = append(s.keys.bytes, keySeparator...)
	}
	s.keys.add(line.Shown(&by[last]))
}

// sizeOf returns a request's size, and notes whether it has one.
func (n *notes) sizeOf(entry *logformat.Entry) int64 {
	if entry.Sizeless {
		n.sizeless++
		return 0
	}
	n.sized++
	return entry.Size
}

// durationOf returns the duration that counts in latency or [noDuration], and notes whether the format has one.
func (n *notes) durationOf(kind *logcount.Kind, entry *logformat.Entry) time.Duration {
	switch {
	case kind.LeavesOutOfLatency(entry):
		n.longLived++
		return noDuration
	case entry.Untimed || !kind.Latency:
		n.untimedRun++
		n.longestUntimedRun = max(n.longestUntimedRun, n.untimedRun)
		return noDuration
	case entry.Nanos < 0:
		return noDuration
	}
	n.untimedRun = 0
	return time.Duration(entry.Nanos)
}
