package unpack

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/ulikunitz/xz"
)

// xzFooter ends each xz stream. Only zeros may follow the last.
const xzFooter = "YZ"

// xzText checks for the footer, since the library takes a file that is cut short between two blocks for a whole one.
type xzText struct {
	text   io.Reader
	packed *lastBytes
}

func openXZ(packed io.Reader) (io.ReadCloser, error) {
	watched := &lastBytes{input: packed}
	text, err := xz.NewReader(bufio.NewReader(watched))
	if err != nil {
		return nil, err
	}
	return io.NopCloser(&xzText{text: text, packed: watched}), nil
}

func (x *xzText) Read(p []byte) (int, error) {
	n, err := x.text.Read(p)
	if errors.Is(err, io.EOF) && string(x.packed.last) != xzFooter {
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

// lastBytes remembers the last bytes that were read before any zeros, as many as the footer has.
type lastBytes struct {
	input io.Reader
	last  []byte
}

func (l *lastBytes) Read(p []byte) (int, error) {
	n, err := l.input.Read(p)
	l.last = append(l.last, bytes.TrimRight(p[:n], "\x00")...)
	l.last = l.last[max(0, len(l.last)-len(xzFooter)):]
	return n, err
}
