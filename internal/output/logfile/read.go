package logfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/source/logformat"
)

var errOnlyCR = errors.New(`its lines end in CR alone: convert them with tr '\r' '\n'`)

// count counts every line of a log, which may be gzipped, at its own stamp.
func count(in io.Reader, file *logcount.File, span Span) error {
	buffered := bufio.NewReader(in)
	in = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		unpacked, err := gzip.NewReader(buffered)
		if err != nil {
			return err
		}
		in = unpacked
	}

	const longest = logformat.MaxLineBytes + 2
	skipping := false
	chunks := bufio.NewScanner(in)
	chunks.Buffer(make([]byte, 128<<10), longest)
	chunks.Split(func(data []byte, atEOF bool) (used int, lines []byte, err error) {
		if skipping {
			_, rest, ended := bytes.Cut(data, []byte("\n"))
			skipping = !ended
			used = len(data) - len(rest)
			data = rest
		}
		end := bytes.LastIndexByte(data, '\n') + 1
		switch {
		case end == 0 && len(data) >= longest:
			if file.Reject(data, logformat.ErrTooLong); file.OnReject != nil {
				file.OnReject(data, logformat.ErrTooLong)
			}
			skipping = true
			return used + len(data), nil, nil
		case atEOF && end == 0 && bytes.ContainsRune(bytes.TrimSpace(data), '\r'):
			return 0, nil, errOnlyCR
		case atEOF:
			end = len(data)
		}
		if end == 0 {
			return used, nil, nil
		}
		return used + end, data[:end], nil
	})
	for chunks.Scan() {
		file.Count(chunks.Bytes(), logcount.Bounds{Since: span.Since, Until: span.Until, Latest: record.Never})
	}
	return chunks.Err()
}
