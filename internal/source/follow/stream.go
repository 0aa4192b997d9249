package follow

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/source/logformat"
)

const (
	headBytes, tailBytes = 1024, 1024
	// chunkBytes fits in a processor's cache.
	chunkBytes = 128 << 10
	primeBytes = 64 << 10
	// disorderSeconds is how far out of order a read-back expects lines to be.
	disorderSeconds = 300
)

// Position is a place in some content. Times are Unix seconds.
type Position struct {
	Pattern string `json:"pattern"`
	// Name is the log as the pattern matched it, and Path the same without links.
	// The content may since have been rotated to another name.
	Name  string `json:"name"`
	Path  string `json:"path"`
	Inode uint64 `json:"inode"`

	// Head is a hash of the first line, or 0 until the content has been
	// identified. Tail is a hash of the bytes before Offset.
	Head   uint64 `json:"head"`
	Tail   uint64 `json:"tail"`
	Offset int64  `json:"offset"`
	// Skipping is set inside a line that is too long.
	Skipping bool `json:"skipping,omitempty"`

	// Drained is when the content was last seen fully read, and Current when that
	// was last so while it was at Path.
	Drained int64 `json:"drained"`
	Current int64 `json:"current"`
	// Since is the stamp of the oldest line that counts, until the first drain.
	Since int64 `json:"since,omitempty"`
	// Done is set once no more is expected.
	Done bool `json:"done,omitempty"`
}

// stream is a position and, if its content has been found, the open file.
type stream struct {
	Position
	pattern *pattern
	active  int64 // when it last gave a line
	// matched says that a pattern matches the file, and current that it is at Path.
	matched, current bool
	// resumed is set until a saved position has been found, and behind while a
	// file is known to have unread lines.
	resumed, behind bool
	// past is set while lines are read that were there before the first start.
	past bool

	*content
	counter *logcount.File
}

// content is an open file.
type content struct {
	io.ReaderAt
	file       *os.File
	name       string // when it was opened
	id         fileID
	info       fs.FileInfo
	compressed bool
}

type fileID struct{ device, inode uint64 }

func openStream(name string, position Position, p *pattern, now int64) (*stream, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	c := &content{ReaderAt: file, file: file, name: name, compressed: strings.HasSuffix(name, ".gz")}
	if err := c.refresh(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if c.id = idOf(name, c.info); c.compressed {
		c.ReaderAt = &unpacked{file: file}
	}
	position.Inode = c.id.inode
	return &stream{Position: position, pattern: p, content: c, active: now}, nil
}

func (c *content) refresh() error {
	info, err := c.file.Stat()
	if err == nil {
		c.info = info
	}
	return err
}

func (s *stream) close() {
	if s.content != nil {
		_ = s.file.Close() // it was only read
		s.content = nil
	}
}

// displace hands the file to a new stream, and keeps the position.
func (s *stream) displace() *stream {
	next := &stream{
		Position: Position{Pattern: s.Pattern, Name: s.Name, Path: s.Path, Inode: s.Inode},
		pattern:  s.pattern, active: s.active, matched: s.matched, current: s.current, content: s.content,
	}
	s.content, s.matched, s.current = nil, false, false
	return next
}

// succeed goes on from another stream's position, and leaves that one empty.
func (s *stream) succeed(o *stream) {
	pattern, inode, name, path := s.Pattern, s.Inode, s.Name, s.Path
	s.Position, s.counter = o.Position, o.counter
	if s.Pattern, s.Inode, s.Done = pattern, inode, false; s.current && !derived(path, o.Path) {
		s.Name, s.Path = name, path
	}
	o.close()
	o.Head, o.Done = 0, true
}

// remoteness is higher for a file that is more likely to be a copy of another.
func (s *stream) remoteness() int {
	if s.compressed {
		return 1 << 20
	}
	return len(s.name)
}

func (s *stream) unread() int64 {
	if s.content == nil || s.compressed || !s.behind {
		return 0
	}
	return max(0, s.info.Size()-s.Offset)
}

func hash(text []byte) uint64 { return uint64(len(text))<<32 | uint64(crc32.ChecksumIEEE(text)) }

// readHead returns the hash of the first line, or 0 if that is not whole yet.
func (c *content) readHead(buffer []byte) uint64 {
	n, _ := c.ReadAt(buffer[:headBytes], 0)
	start := n - len(bytes.TrimLeft(buffer[:n], "\r\n"))
	if end := bytes.IndexByte(buffer[start:n], '\n'); end >= 0 {
		return hash(buffer[:start+end])
	}
	if n == headBytes {
		return hash(buffer[:n])
	}
	return 0
}

type verdict int

const (
	same verdict = iota
	shorter
	different
)

// compare says whether the file has the bytes that came before a position.
func (c *content) compare(p *Position, buffer []byte) verdict {
	tail := buffer[:min(p.Offset, tailBytes)]
	if n, _ := c.ReadAt(tail, p.Offset-int64(len(tail))); n < len(tail) {
		return shorter
	}
	if hash(tail) != p.Tail {
		return different
	}
	return same
}

// locate returns where, in the file's last MiB, the bytes that came before a position end, or 0.
func (c *content) locate(p *Position, buffer []byte) int64 {
	from := max(0, c.info.Size()-int64(len(buffer)))
	n, _ := c.ReadAt(buffer, from)
	for end := tailBytes; end <= n; end++ {
		if buffer[end-1] == '\n' && hash(buffer[end-tailBytes:end]) == p.Tail {
			return from + int64(end)
		}
	}
	return 0
}

// seek moves to the start of the line that an offset is in.
func (s *stream) seek(offset int64, buffer []byte) {
	from := max(0, offset-chunkBytes)
	n, _ := s.ReadAt(buffer[:offset-from], from)
	start := bytes.LastIndexByte(buffer[:n], '\n') + 1
	s.Offset, s.Skipping = from+int64(start), start == 0 && from > 0
	tail := buffer[:min(s.Offset, tailBytes)]
	n, _ = s.ReadAt(tail, s.Offset-int64(len(tail)))
	s.Tail = hash(tail[:n])
}

// bisect returns an offset before the first line that is stamped at a second or later.
func (s *stream) bisect(second int64, buffer []byte) (low int64) {
	for high := s.info.Size(); high-low > 1<<20 && !s.compressed; {
		middle := low + (high-low)/2
		if stamp := s.stamp(middle, buffer); stamp < second-disorderSeconds && (stamp > 0 || s.past) {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}

// stamp returns the median stamp of some lines near an offset, so that a stray
// one does no harm, or 0.
func (s *stream) stamp(offset int64, buffer []byte) int64 {
	const enough = 15
	var stamps []int64
	for _, size := range []int{chunkBytes / 4, len(buffer)} {
		n, _ := s.ReadAt(buffer[:size], offset)
		parser := s.pattern.source.Kind.Parser()
		if offset > 0 {
			s.prime(parser)
		}
		for line := range bytes.Lines(buffer[:n]) {
			var e logformat.Entry
			if parser.Parse(line, &e) == nil && e.Second > 0 && len(stamps) < enough {
				stamps = append(stamps, e.Second)
			}
		}
		if len(stamps) > 0 {
			slices.Sort(stamps)
			return stamps[len(stamps)/2]
		}
	}
	return 0
}

func (s *stream) lines() *logcount.File {
	if s.counter == nil {
		if s.counter = s.pattern.source.Counter.File(s.Name); s.Offset > 0 {
			s.prime(s.counter.Parser)
		}
	}
	return s.counter
}

// prime shows the file's start to a parser that begins further on.
func (s *stream) prime(parser *logformat.Parser) {
	start := make([]byte, primeBytes)
	n, _ := s.ReadAt(start, 0)
	parser.Prime(start[:n])
}

// read counts one chunk of whole lines. The Poll began in the second began.
func (s *stream) read(buffer []byte, began, now int64) (more bool, err error) {
	if s.Head == 0 {
		s.drain(began)
		return false, nil
	}
	// The tail comes in the same read as the lines, so no truncation can slip between.
	tail := int(min(s.Offset, tailBytes))
	chunk := buffer[:tail+chunkBytes]
	n, err := s.ReadAt(chunk, s.Offset-int64(tail))
	if n == len(chunk) && bytes.IndexByte(chunk[tail:], '\n') < 0 {
		chunk = buffer[:tail+logformat.MaxLineBytes+2]
		n, err = s.ReadAt(chunk, s.Offset-int64(tail))
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	if n < tail || hash(chunk[:tail]) != s.Tail {
		return false, nil // the next Poll sorts it out
	}

	// A writer that does not append leaves a hole of zeros after a truncation.
	text := bytes.TrimLeft(chunk[tail:n], "\x00")
	used := bytes.LastIndexByte(text, '\n') + 1
	lines := text[:used]
	switch {
	case used == 0 && (s.Skipping || len(text) > logformat.MaxLineBytes+1):
		if !s.Skipping {
			s.lines().Reject(text, logformat.ErrTooLong)
		}
		used, s.Skipping = len(text), true
	case s.Skipping:
		_, lines, _ = bytes.Cut(lines, []byte("\n"))
		s.Skipping = false
	}
	s.lines().Count(lines, s.bounds(now))
	end := n - len(text) + used
	s.Offset += int64(end - tail)
	s.Tail = hash(chunk[max(0, end-tailBytes):end])
	if s.behind = n == len(chunk); !s.behind {
		s.drain(began)
	}
	return s.behind, nil
}

func (s *stream) bounds(now int64) logcount.Bounds {
	b := logcount.Bounds{Since: s.Since, Earliest: s.Drained, Latest: now, Unstamped: now}
	if s.past { // there is no telling when a line with no stamp was written
		b.Since, b.Unstamped = max(b.Since, 2), 1
	}
	return b
}

func (s *stream) drain(second int64) {
	if s.Drained, s.Since, s.past = second, 0, false; s.current {
		s.Current = second
	}
}

// finished reports whether a file that no pattern matches can be closed.
func (s *stream) finished(now int64) bool {
	switch {
	case s.Head == 0 && s.name != s.Path && s.info.Size() > 0:
		return true // it was opened for a look, and is not ours to read
	case s.Head != 0 && s.Drained != now:
		return false
	case s.deleted():
		return now-s.active > deletedLingerSeconds
	}
	return s.compressed || now-s.active > renamedLingerSeconds
}

// finish counts a last line that will never get its line break, and closes the file.
func (s *stream) finish(buffer []byte, now int64) {
	if tail := min(s.Offset, tailBytes); s.Head != 0 && !s.Skipping {
		if n, _ := s.ReadAt(buffer, s.Offset-tail); int64(n) > tail {
			s.lines().Count(buffer[tail:n], s.bounds(now))
			s.Offset, s.Tail = s.Offset-tail+int64(n), hash(buffer[max(0, n-tailBytes):n])
		}
	}
	s.Done, s.active = true, now
	s.close()
}
