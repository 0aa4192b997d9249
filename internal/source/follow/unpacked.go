package follow

import (
	"compress/gzip"
	"errors"
	"io"
	"math"
	"os"
	"slices"
)

// unpacked reads a gzip file at offsets that mostly rise. One that is cut short
// or damaged simply ends there.
type unpacked struct {
	file   *os.File
	reader *gzip.Reader
	// window is the last bytes unpacked, which begin at start.
	window []byte
	start  int64
}

func (u *unpacked) ReadAt(p []byte, offset int64) (int, error) {
	if u.reader == nil || offset < u.start {
		reader, err := gzip.NewReader(io.NewSectionReader(u.file, 0, math.MaxInt64))
		if err != nil {
			return 0, errors.Join(io.EOF, err)
		}
		u.reader, u.window, u.start = reader, u.window[:0], 0
	}
	dropped := min(offset-u.start, int64(len(u.window)))
	u.window = slices.Delete(u.window, 0, int(dropped))
	skipped, _ := io.CopyN(io.Discard, u.reader, offset-u.start-dropped)
	if u.start += dropped + skipped; u.start < offset {
		return 0, io.EOF
	}
	if have := len(u.window); have < len(p) {
		u.window = slices.Grow(u.window, len(p)-have)
		n, _ := io.ReadFull(u.reader, u.window[have:len(p)])
		u.window = u.window[:have+n]
	}
	if n := copy(p, u.window); n < len(p) {
		return n, io.EOF
	}
	return len(p), nil
}
