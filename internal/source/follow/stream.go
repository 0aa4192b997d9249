package follow

import (
	"bytes"

	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/source/logformat"
)

const (
	// chunkBytes fits in a processor's cache.
	chunkBytes = 128 << 10
	// primeBytes is how much of a file's start a parser is shown, if it begins further on.
	primeBytes = 64 << 10
	// watchedSeconds is how long ago a file may have been read last, and still count as watched since.
	watchedSeconds = 3
)

// matching says how the patterns see a stream's file in this Poll.
type matching int

const (
	unmatched matching = iota
	// matchedElsewhere is a file that a pattern matches under another name than its log's, such as a rotated one.
	matchedElsewhere
	// atPath is the file that is the log now.
	atPath
)

// linesAge says when the lines that a file has as we open it were written.
type linesAge int

const (
	justWritten linesAge = iota
	// writtenUnwatched is for lines that may be from while we were stopped, or could not open the file.
	writtenUnwatched
	writtenBeforeFirstStart
)

// stream is a position in some content and, if that content has been found, the open file that has it.
type stream struct {
	Position
	pattern *pattern
	claim   claim
	file    *file // nil while the content is sought, and once it is done
	lines   *logcount.File
	match   matching
	// active is when it last gave a line.
	active int64

	// resumed is set if the position was saved, and its content has not been found since.
	resumed bool
	// behind is set while the file is known to have unread lines.
	behind bool
	// age is that of the lines which the file had when it was identified, until they have been read.
	age linesAge
}

// newStream returns the stream of a file that has not been identified, as part of a log.
func newStream(p *pattern, name, path string, opened *file, now int64) *stream {
	s := &stream{
		Position: Position{Pattern: p.text, Inode: opened.id.inode},
		pattern:  p,
		file:     opened,
		active:   now,
	}
	s.joinLog(name, path)
	return s
}

func (s *stream) joinLog(name, path string) {
	s.Name = name
	s.Path = path
	s.claim = fileClaim(path)
}

func (s *stream) noteMatch(name string) {
	if name == s.Name {
		s.match = atPath
	} else if s.match == unmatched {
		s.match = matchedElsewhere
	}
}

func (s *stream) close() {
	if s.file != nil {
		s.file.close()
		s.file = nil
	}
}

// sought reports whether the content has gone from its file, and may yet be found in another.
func (s *stream) sought() bool { return s.file == nil && !s.Done }

// hasNoFile reports whether the content is in no file that we have open and that has a name.
func (s *stream) hasNoFile() bool { return s.file == nil || s.file.deleted() }

// rotated reports whether the file was not at its log's path when it was opened.
func (s *stream) rotated() bool { return s.file.name != s.Path }

func (s *stream) unreadBytes() int64 {
	if s.file == nil || s.file.packed() || !s.behind {
		return 0
	}
	return max(0, s.file.size()-s.Offset)
}

// handOverFile gives the file, whose content has changed, to a new stream. This one keeps the position.
func (s *stream) handOverFile() *stream {
	next := newStream(s.pattern, s.Name, s.Path, s.file, s.active)
	next.match = s.match
	s.file = nil
	s.match = unmatched
	return next
}

// takeOver goes on from another stream's position, and leaves that one empty.
func (s *stream) takeOver(other *stream) {
	own := s.Position
	s.Position = other.Position
	s.Inode = own.Inode
	s.Done = false
	s.lines = other.lines
	if s.match == unmatched && other.pattern != nil {
		s.pattern = other.pattern
	}
	s.Pattern = s.pattern.text
	if isOwnLog := s.match == atPath && !namedAfter(own.Path, other.Path); isOwnLog {
		s.joinLog(own.Name, own.Path)
	} else {
		s.joinLog(other.Name, other.Path)
	}

	other.close()
	other.Head = 0
	other.Done = true
}

// beginAtEnd counts none of the lines that the file has now.
func (s *stream) beginAtEnd(head uint64, now int64, buffer []byte) {
	s.Head = head
	s.Drained = now
	if s.file.packed() {
		s.Done = true
		return
	}
	s.seek(s.file.size(), buffer)
}

// seek moves to the start of the line that an offset is in.
func (s *stream) seek(offset int64, buffer []byte) {
	from := max(0, offset-chunkBytes)
	before := s.file.peek(buffer[:offset-from], from)
	lineStart := bytes.LastIndexByte(before, '\n') + 1
	s.Offset = from + int64(lineStart)
	s.Skipping = lineStart == 0 && from > 0

	length := min(s.Offset, tailBytes)
	s.Tail = hash(s.file.peek(buffer[:length], s.Offset-length))
}

// counter returns what counts the stream's lines.
func (s *stream) counter() *logcount.File {
	if s.lines == nil {
		s.lines = s.pattern.set.Counter.File(s.Name)
		s.lines.LateInARow = s.Late
		if s.Offset > 0 {
			s.prime(s.lines.Parser)
		}
	}
	return s.lines
}

// prime shows the file's start to a parser that begins further on.
func (s *stream) prime(parser *logformat.Parser) {
	length := int64(primeBytes)
	if !s.file.packed() {
		length = min(length, s.file.size())
	}
	parser.Prime(s.file.peek(make([]byte, length), 0))
}

// hasNothingNew reports whether the file's size shows that there is no line to read.
func (s *stream) hasNothingNew() bool {
	return !s.identified() || (!s.file.packed() && s.file.size() == s.Offset)
}

// read counts one chunk of whole lines, and sets behind. It reports false if the file's content has changed.
func (s *stream) read(buffer []byte, now int64) (intact bool, err error) {
	// The tail comes in the same read as the lines, so no truncation can slip between.
	tail := int(min(s.Offset, tailBytes))
	chunk, full, err := s.nextChunk(buffer, tail)
	if err != nil {
		return false, err
	}
	if len(chunk) < tail || hash(chunk[:tail]) != s.Tail {
		return false, nil // the next Poll sorts it out
	}

	// A writer that does not append leaves a hole of zeros after a truncation.
	text := bytes.TrimLeft(chunk[tail:], "\x00")
	used := s.countLines(text, now)
	s.advance(chunk[:len(chunk)-len(text)+used], tail)
	s.behind = full
	return true, nil
}

// nextChunk returns the tail and the text after it, with a whole line if there is one that is not too long.
// It reports whether there was as much as it asked for.
func (s *stream) nextChunk(buffer []byte, tail int) (chunk []byte, full bool, err error) {
	for _, length := range []int{tail + chunkBytes, tail + logformat.MaxLineBytes + len("\r\n")} {
		chunk, err = s.file.readAt(buffer[:length], s.Offset-int64(tail))
		full = len(chunk) == length
		if !full || bytes.IndexByte(chunk[tail:], '\n') >= 0 {
			break
		}
	}
	return chunk, full, err
}

// countLines counts the whole lines in some text, passes over one that is too long, and returns the bytes used.
func (s *stream) countLines(text []byte, now int64) (used int) {
	used = bytes.LastIndexByte(text, '\n') + 1
	if used == 0 {
		if !s.Skipping && len(text) > logformat.MaxLineBytes+1 {
			s.counter().Reject(text, logformat.ErrTooLong)
			s.Skipping = true
		}
		if s.Skipping {
			return len(text)
		}
		return 0
	}
	lines := text[:used]
	if s.Skipping {
		_, lines, _ = bytes.Cut(lines, []byte("\n"))
		s.Skipping = false
	}
	s.counter().Count(lines, s.bounds(now))
	s.Late = s.lines.LateInARow
	return used
}

// advance moves past some text, which begins with so many bytes of the old tail.
func (s *stream) advance(text []byte, tail int) {
	s.Offset += int64(len(text) - tail)
	s.Tail = hash(text[max(0, len(text)-tailBytes):])
}

// readUnendedLine counts a last line that has no line break.
func (s *stream) readUnendedLine(buffer []byte, now int64) {
	if s.Skipping {
		return
	}
	tail := int(min(s.Offset, tailBytes))
	text := s.file.peek(buffer, s.Offset-int64(tail))
	if len(text) > tail {
		s.counter().Count(text[tail:], s.bounds(now))
		s.advance(text, tail)
	}
}

func (s *stream) bounds(now int64) logcount.Bounds {
	bounds := logcount.Bounds{Since: s.Since, Earliest: s.Drained, Latest: now, Unstamped: now}
	bounds.Backlog = s.age == writtenUnwatched || (s.Drained > 0 && now-s.Drained > watchedSeconds)
	if s.age == writtenBeforeFirstStart {
		// There is no telling when a line with no stamp was written, so it gets a second that does not count.
		const longAgo = 1
		bounds.Unstamped = longAgo
		bounds.Since = max(bounds.Since, longAgo+1)
		// That is how a log with no times begins. One whose times we cannot read has lost its backlog.
		bounds.Backlog = s.pattern.set.Kind.Format.TimeError() != nil
	}
	return bounds
}

// noteDrained notes that every line which was written before a second has been read.
func (s *stream) noteDrained(second int64) {
	s.Drained = second
	s.Since = 0
	s.behind = false
	s.age = justWritten
	if s.match == atPath {
		s.Current = second
	}
}
