package follow

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"

	"github.com/trailcount/trailcount/internal/source/unpack"
)

const (
	// Content is known by at most headBytes of its first line, and by the tailBytes before a position.
	headBytes = 1024
	tailBytes = 1024
	// openingBytes is enough to get past any header.
	openingBytes = 4096
)

// file is an open file.
type file struct {
	handle *os.File
	name   string // when it was opened
	id     fileID
	info   fs.FileInfo
	// unpacker is nil for a file that is not packed.
	unpacker *unpacker
}

type fileID struct{ device, inode uint64 }

func openFile(name string) (*file, error) {
	handle, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	info, err := handle.Stat()
	if err != nil {
		return nil, errors.Join(err, handle.Close())
	}
	f := &file{handle: handle, name: name, id: idOf(name, info), info: info}
	if unpack.HasSuffix(name) {
		f.unpacker = &unpacker{packed: handle}
	}
	return f, nil
}

func (f *file) close() {
	if f.packed() {
		f.unpacker.close()
	}
	_ = f.handle.Close() // it was only read
}

func (f *file) packed() bool    { return f.unpacker != nil }
func (f *file) size() int64     { return f.info.Size() }
func (f *file) modified() int64 { return f.info.ModTime().Unix() }

// damage returns why a packed file could not be unpacked as far as it was wanted, or nil.
func (f *file) damage() error {
	if !f.packed() {
		return nil
	}
	return f.unpacker.damage
}

// refresh takes the file's size and time anew, and reports whether either has changed.
func (f *file) refresh() (changed bool, err error) {
	info, err := f.handle.Stat()
	if err != nil {
		return false, err
	}
	changed = info.Size() != f.info.Size() || !info.ModTime().Equal(f.info.ModTime())
	f.info = info
	return changed, nil
}

// readAt fills a buffer with the text at an offset, and returns as much of it as there is.
func (f *file) readAt(buffer []byte, offset int64) ([]byte, error) {
	if f.packed() {
		return buffer[:f.unpacker.readAt(buffer, offset)], nil
	}
	n, err := f.handle.ReadAt(buffer, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buffer[:n], err
}

// peek is readAt for a look at the file. An error shows as text that is not there, and is reported when lines are read.
func (f *file) peek(buffer []byte, offset int64) []byte {
	text, _ := f.readAt(buffer, offset)
	return text
}

// hash is stored in positions, so it must not change.
func hash(text []byte) uint64 { return uint64(len(text))<<32 | uint64(crc32.ChecksumIEEE(text)) }

// firstLineHash returns 0 if the first line is not whole yet. Empty lines before it count as part of it.
func (f *file) firstLineHash(buffer []byte) uint64 {
	text := f.peek(buffer[:headBytes], 0)
	start := len(text) - len(bytes.TrimLeft(text, "\r\n"))
	if length := bytes.IndexByte(text[start:], '\n'); length >= 0 {
		return hash(text[:start+length])
	}
	if len(text) == headBytes {
		return hash(text)
	}
	return 0
}

// tailComparison says whether a file has the bytes that came before a position.
type tailComparison int

const (
	tailSame tailComparison = iota
	tailBeyondEnd
	tailDiffers
)

func (f *file) compareTail(p *Position, buffer []byte) tailComparison {
	length := min(p.Offset, tailBytes)
	tail := f.peek(buffer[:length], p.Offset-length)
	switch {
	case int64(len(tail)) < length:
		return tailBeyondEnd
	case hash(tail) != p.Tail:
		return tailDiffers
	}
	return tailSame
}

// has reports whether the file has a position's content.
func (f *file) has(p *Position, buffer []byte) bool {
	return f.firstLineHash(buffer) == p.Head && f.compareTail(p, buffer) == tailSame
}

// beginsLike reports whether two files have the same opening, as far as both go.
func (f *file) beginsLike(other *file, buffer []byte) bool {
	ours := f.peek(buffer[:openingBytes], 0)
	theirs := other.peek(buffer[openingBytes:2*openingBytes], 0)
	return bytes.HasPrefix(ours, theirs) || bytes.HasPrefix(theirs, ours)
}

// findTail returns where, in the file's last MiB, the bytes that came before a position end, or 0.
func (f *file) findTail(p *Position, buffer []byte) int64 {
	from := max(0, f.size()-int64(len(buffer)))
	text := f.peek(buffer, from)
	for end := tailBytes; end <= len(text); end++ {
		if text[end-1] == '\n' && hash(text[end-tailBytes:end]) == p.Tail {
			return from + int64(end)
		}
	}
	return 0
}
