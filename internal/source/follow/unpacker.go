package follow

import (
	"bytes"
	"errors"
	"io"
	"math"

	"github.com/trailcount/trailcount/internal/source/unpack"
)

// unpacker reads the text of a packed file at offsets that mostly rise. To go back, it starts over.
type unpacker struct {
	packed io.ReaderAt
	text   io.ReadCloser // nil before the first read
	// held is the last bytes that were unpacked, which begin at the offset start.
	held  bytes.Buffer
	start int64
	// damage is why the text ended before it should have, or nil.
	damage error
}

// readAt returns how many bytes it has put into p. A damaged file ends where the damage is.
func (u *unpacker) readAt(p []byte, offset int64) int {
	if u.text == nil || offset < u.start {
		u.startOver()
	}
	if u.text == nil {
		return 0
	}
	dropped := min(offset-u.start, int64(u.held.Len()))
	u.held.Next(int(dropped))
	u.start += dropped
	u.start += u.unpackInto(io.Discard, offset-u.start)
	if u.start < offset {
		return 0
	}
	u.unpackInto(&u.held, int64(len(p)-u.held.Len()))
	return copy(p, u.held.Bytes())
}

func (u *unpacker) startOver() {
	u.close()
	u.held.Reset()
	u.start = 0
	u.text, u.damage = unpack.NewReader(io.NewSectionReader(u.packed, 0, math.MaxInt64))
}

// unpackInto passes on up to so many bytes, and returns how many there were.
func (u *unpacker) unpackInto(to io.Writer, length int64) int64 {
	if length <= 0 || u.damage != nil {
		return 0
	}
	n, err := io.CopyN(to, u.text, length)
	if !errors.Is(err, io.EOF) {
		u.damage = err
	}
	return n
}

func (u *unpacker) close() {
	if u.text != nil {
		_ = u.text.Close() // any damage has shown in reading
		u.text = nil
	}
}
