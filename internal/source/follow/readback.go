package follow

import (
	"bytes"
	"iter"
	"slices"

	"github.com/trailcount/trailcount/internal/source/logformat"
)

const (
	// disorderSeconds is how far out of order lines may be, without that being remarkable.
	disorderSeconds = 300
	// stretchBytes is how near a bisection comes, and how much of the file before that place is checked line by line.
	stretchBytes = 1 << 20
	// maxBisections is how often a bisection may be found wrong, before the whole file is read.
	maxBisections = 8
	// sampleLines is how many lines stand for a place in the file.
	sampleLines = 15
)

// readBackOffset returns an offset before the first line that is stamped at the second since or later.
//
// An old stamp proves little: a server that stamps a request's start, and does not log its duration, writes
// a run of old stamps when many long connections end. So each bisection is checked against what comes before it.
func (s *stream) readBackOffset(since, now int64, buffer []byte) int64 {
	if s.file.packed() {
		return 0
	}
	wanted := since - disorderSeconds
	end := s.file.size()
	for range maxBisections {
		offset := s.bisect(wanted, end, buffer)
		earlier, found := s.laterStampBefore(offset, wanted, now, buffer)
		if !found {
			return offset
		}
		end = earlier
	}
	return 0
}

// bisect returns an offset before end, shortly after which the stamps reach a second if they are in order.
func (s *stream) bisect(wanted, end int64, buffer []byte) int64 {
	var start int64
	for end-start > stretchBytes {
		middle := start + (end-start)/2
		stamp := s.typicalStamp(middle, buffer)
		isOld := stamp < wanted
		if stamp == 0 {
			isOld = s.age == writtenBeforeFirstStart // only then are lines with no stamp left out
		}
		if isOld {
			start = middle
		} else {
			end = middle
		}
	}
	return start
}

// laterStampBefore looks for a sign that the old stamps at an offset are out of order: an earlier place whose
// stamps are wanted, or much later. It reads the stretch before the offset, and samples at doubling distances.
func (s *stream) laterStampBefore(offset, wanted, now int64, buffer []byte) (place int64, found bool) {
	if offset == 0 {
		return 0, false
	}
	place = max(0, offset-stretchBytes)
	var newest int64
	for stamp := range s.stamps(buffer[:offset-place], place) {
		if stamp <= now+disorderSeconds { // one in the future is a stray
			newest = max(newest, stamp)
		}
	}
	if newest >= wanted {
		return place, true
	}
	for distance := int64(2 * stretchBytes); place > 0; distance *= 2 {
		place = max(0, offset-distance)
		stamp := s.typicalStamp(place, buffer)
		muchLater := newest > 0 && stamp > newest+disorderSeconds
		if stamp >= wanted || muchLater {
			return place, true
		}
	}
	return 0, false
}

// typicalStamp returns the median stamp of some lines from an offset on, so that a stray one does no harm, or 0.
func (s *stream) typicalStamp(offset int64, buffer []byte) int64 {
	var sample []int64
	for _, length := range []int{chunkBytes / 4, len(buffer)} {
		for stamp := range s.stamps(buffer[:length], offset) {
			sample = append(sample, stamp)
			if len(sample) == sampleLines {
				break
			}
		}
		if len(sample) > 0 {
			slices.Sort(sample)
			return sample[len(sample)/2]
		}
	}
	return 0
}

// beginsWithStamp reports whether the file's first line is a request with a time.
func (s *stream) beginsWithStamp(buffer []byte) bool {
	text := bytes.TrimLeft(s.file.peek(buffer[:openingBytes], 0), "\r\n")
	line, _, _ := bytes.Cut(text, []byte("\n"))
	return stampOf(s.pattern.set.Kind.Parser(), line) > 0
}

// stamps fills a buffer from an offset on, and yields the stamps of its lines.
func (s *stream) stamps(buffer []byte, offset int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		parser := s.pattern.set.Kind.Parser()
		if offset > 0 {
			s.prime(parser)
		}
		for line := range bytes.Lines(s.file.peek(buffer, offset)) {
			stamp := stampOf(parser, bytes.TrimSuffix(line, []byte("\n")))
			if stamp > 0 && !yield(stamp) {
				return
			}
		}
	}
}

// stampOf returns 0 for a line that has no time, or is no request.
func stampOf(parser *logformat.Parser, line []byte) int64 {
	var entry logformat.Entry
	if err := parser.Parse(line, &entry); err != nil {
		return 0
	}
	return entry.Second
}
