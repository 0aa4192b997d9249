package feed

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/influxdata/telegraf"
	"github.com/influxdata/telegraf/plugins/parsers/influx"
)

const (
	// maxMetricBytes limits one metric's text, which the parser holds whole.
	maxMetricBytes = 1 << 20
	// largeMetricBytes is the size past which the parser is replaced. Its buffer
	// never shrinks, and it copies all of it for each metric.
	largeMetricBytes = 8 << 10
)

var (
	// errMalformed means that one line is not line protocol.
	errMalformed = errors.New("a line is not line protocol")
	// errSwallowed means that text which may have held values had to be passed over.
	errSwallowed = fmt.Errorf("a metric has a quote that is not closed, or is over %d bytes", maxMetricBytes)
)

// metricReader reads line protocol with Telegraf's parser. A string field may hold
// line breaks, so only the parser can say where a metric ends.
type metricReader struct {
	text   lineFeeder
	parser *influx.StreamParser
}

func newMetricReader(in io.Reader) *metricReader {
	r := new(metricReader)
	r.text.in = bufio.NewReaderSize(in, 64<<10)
	r.parser = influx.NewStreamParser(&r.text)
	return r
}

// next returns the next metric. It can be called again after errMalformed and
// errSwallowed. At the end of the text it fails with io.EOF.
func (r *metricReader) next() (telegraf.Metric, error) {
	r.text.beginMetric()
	metric, err := r.parser.Next()
	if err != nil || r.text.bytes > largeMetricBytes {
		r.text.skipRestOfLine()
		r.parser = influx.NewStreamParser(&r.text)
	}
	_, malformed := errors.AsType[*influx.ParseError](err)
	switch {
	case errors.Is(err, influx.EOF):
		return nil, io.EOF
	case malformed && r.text.lines > 1:
		return nil, errSwallowed
	case malformed:
		return nil, errMalformed
	}
	return metric, err
}

// lineFeeder never hands the parser more than the rest of a line, so that the
// parser holds nothing of the next metric.
type lineFeeder struct {
	in *bufio.Reader
	// piece is what is left of the last read, and midLine is set if that did not reach the line's end.
	piece   []byte
	midLine bool
	// lines and bytes are how much of the present metric has been read.
	lines, bytes int
	// openSince is the second since which the present metric has gone on past its first line, or 0.
	openSince atomic.Int64
}

func (f *lineFeeder) beginMetric() {
	f.lines = 0
	f.bytes = 0
	f.openSince.Store(0)
}

func (f *lineFeeder) Read(to []byte) (int, error) {
	for len(f.piece) == 0 {
		if err := f.readPiece(); err != nil {
			return 0, err
		}
	}
	n := copy(to, f.piece)
	f.piece = f.piece[n:]
	f.bytes += n
	if f.bytes > maxMetricBytes {
		return 0, errSwallowed
	}
	return n, nil
}

// readPiece leaves the piece empty for a blank line or a comment between two metrics.
func (f *lineFeeder) readPiece() error {
	piece, err := f.in.ReadSlice('\n')
	if len(piece) == 0 {
		return err
	}
	beginsLine := !f.midLine
	f.piece = piece
	f.midLine = errors.Is(err, bufio.ErrBufferFull)
	switch {
	case !beginsLine:
	case f.lines > 0:
		f.lines++
		f.openSince.CompareAndSwap(0, time.Now().Unix())
	case isBlankOrComment(piece):
		f.skipRestOfLine()
	default:
		f.lines = 1
		f.piece = bytes.TrimPrefix(piece, []byte("\ufeff")) // a file that is piped in may begin with a byte order mark
	}
	return nil
}

func isBlankOrComment(line []byte) bool {
	line = bytes.TrimSpace(line)
	return len(line) == 0 || line[0] == '#'
}

// skipRestOfLine leaves any failure for the next read to meet.
func (f *lineFeeder) skipRestOfLine() {
	f.piece = nil
	for f.midLine {
		_, err := f.in.ReadSlice('\n')
		f.midLine = errors.Is(err, bufio.ErrBufferFull)
	}
}
