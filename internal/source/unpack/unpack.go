// Package unpack reads logs that rotation has packed with gzip, zstd, xz or bzip2.
// The agent, report and replay all go through its one table of formats.
package unpack

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// ErrUnsupported is for a file that is packed in a format which has no library in the table.
var ErrUnsupported = errors.New("only gzip, zstd, xz and bzip2 are unpacked")

// format is one way of packing a file.
type format struct {
	name   string
	suffix string
	// magics are the bytes that such a file may begin with.
	magics []string
	// open is nil for a format that is known only so that it is not taken for text.
	open func(packed io.Reader) (io.ReadCloser, error)
}

var formats = []format{
	{name: "gzip", suffix: ".gz", magics: []string{"\x1f\x8b"}, open: openGzip},
	// pzstd begins with a frame that is to be skipped.
	{name: "zstd", suffix: ".zst", magics: []string{"\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"}, open: openZstd},
	{name: "xz", suffix: ".xz", magics: []string{"\xfd7zXZ\x00"}, open: openXZ},
	{name: "bzip2", suffix: ".bz2", magics: []string{"BZh"}, open: openBzip2},
	{name: "lz4", suffix: ".lz4", magics: []string{"\x04\x22\x4d\x18"}},
	{name: "zip", suffix: ".zip", magics: []string{"PK\x03\x04"}},
	{name: "compress", suffix: ".Z", magics: []string{"\x1f\x9d"}},
}

// magicBytes is how much of a file's start formatOf needs.
const magicBytes = 6

// HasSuffix reports whether a file's name is that of a packed file.
func HasSuffix(name string) bool {
	return TrimSuffix(name) != name
}

// TrimSuffix returns the name that a file had before it was packed.
func TrimSuffix(name string) string {
	for _, f := range formats {
		if plain, found := strings.CutSuffix(name, f.suffix); found {
			return plain
		}
	}
	return name
}

func formatOf(start []byte) (format, bool) {
	for _, f := range formats {
		for _, magic := range f.magics {
			if bytes.HasPrefix(start, []byte(magic)) {
				return f, true
			}
		}
	}
	return format{}, false
}

// NewReader returns a log's text. It goes by the first bytes, so a pipe works as a file does, and a log that is not
// packed is passed on as it is. Reading a log that is damaged or cut short ends in an error other than io.EOF.
// Closing the reader does not close the input.
func NewReader(input io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReader(input)
	start, err := buffered.Peek(magicBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	f, packed := formatOf(start)
	if !packed {
		return io.NopCloser(buffered), nil
	}
	if f.open == nil {
		return nil, fmt.Errorf("it is packed with %s, and %w", f.name, ErrUnsupported)
	}
	text, err := f.open(buffered)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, fmt.Errorf("cannot unpack it as %s: %w", f.name, err)
	}
	return text, nil
}

func openGzip(packed io.Reader) (io.ReadCloser, error) {
	return gzip.NewReader(packed)
}

func openZstd(packed io.Reader) (io.ReadCloser, error) {
	decoder, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}

func openBzip2(packed io.Reader) (io.ReadCloser, error) {
	return io.NopCloser(bzip2.NewReader(packed)), nil
}
