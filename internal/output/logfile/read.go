package logfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/trailcount/trailcount/internal/source/logformat"
	"github.com/trailcount/trailcount/internal/source/unpack"
)

const (
	// blockBytes is how much is read at a time.
	blockBytes = 256 << 10
	// longestLine leaves room for a CR and an LF.
	longestLine = logformat.MaxLineBytes + 2
)

var errOnlyCR = errors.New(`its lines end in CR alone: convert them with tr '\r' '\n'`)

// Block is a piece of a log. Where one ends depends only on the log's text.
type Block struct {
	// Text is whole lines. Only a log's last may lack its newline.
	Text []byte
	// TooLong says that Text is instead the start of a line of more than [logformat.MaxLineBytes].
	TooLong bool
}

// Reader cuts a log, which may be packed, into blocks. It is not safe for concurrent use.
type Reader struct {
	name string
	file *os.File
	text io.ReadCloser
	// rest has been read, and follows the last block.
	rest []byte
	// inLongLine is set while the end of a line that is too long is still to be passed over.
	inLongLine bool
	atEnd      bool
}

// Open returns the reader of a file. It adds what it reads to the progress.
func Open(f File, progress *Progress) (*Reader, error) {
	r := &Reader{name: f.Name, file: os.Stdin}
	var err error
	if f.Name != Stdin {
		r.file, err = os.Open(f.Name)
		if err != nil {
			return nil, err
		}
	}
	r.text, err = unpack.NewReader(io.TeeReader(r.file, progress))
	if err != nil {
		r.closeFile()
		return nil, fmt.Errorf("%s: %w", f.Name, err)
	}
	return r, nil
}

// Close frees the file. Nothing was written, so nothing can be lost.
func (r *Reader) Close() {
	_ = r.text.Close()
	r.closeFile()
}

func (r *Reader) closeFile() {
	if r.name != Stdin {
		_ = r.file.Close()
	}
}

// Next replaces a block with the next one, and uses its memory again. After the last it returns [io.EOF].
func (r *Reader) Next(block *Block) error {
	text := block.Text[:0]
	text = append(text, r.rest...)
	r.rest = r.rest[:0]
	for {
		var err error
		text, err = r.readMore(text)
		if err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
		if r.inLongLine {
			text = r.dropLongLine(text)
		}

		end := bytes.LastIndexByte(text, '\n') + 1
		switch {
		case end > 0:
			*block = Block{Text: text[:end]}
			r.rest = append(r.rest, text[end:]...)
			return nil
		case len(text) >= longestLine:
			*block = Block{Text: text, TooLong: true}
			r.inLongLine = true
			return nil
		case r.atEnd:
			*block = Block{Text: text}
			return r.checkLastLine(text)
		}
	}
}

// readMore appends a block's worth to some text, but never makes it longer than the longest line.
func (r *Reader) readMore(text []byte) ([]byte, error) {
	length := min((len(text)/blockBytes+1)*blockBytes, longestLine)
	text = slices.Grow(text, length-len(text))
	// Not io.ReadFull, whose error for a short block is also that of a packed file that is cut short.
	for len(text) < length && !r.atEnd {
		n, err := r.text.Read(text[len(text):length])
		text = text[:len(text)+n]
		r.atEnd = errors.Is(err, io.EOF)
		if err != nil && !r.atEnd {
			return nil, err
		}
	}
	return text, nil
}

// dropLongLine takes what is left of a line that is too long off the start of some text.
func (r *Reader) dropLongLine(text []byte) []byte {
	_, after, ended := bytes.Cut(text, []byte("\n"))
	r.inLongLine = !ended
	return append(text[:0], after...)
}

// checkLastLine returns what Next does for the text after a log's last newline.
func (r *Reader) checkLastLine(text []byte) error {
	if len(text) == 0 {
		return io.EOF
	}
	if bytes.ContainsRune(bytes.TrimSpace(text), '\r') {
		return fmt.Errorf("%s: %w", r.name, errOnlyCR)
	}
	return nil
}
