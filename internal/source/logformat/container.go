package logformat

import (
	"bytes"
	"errors"
)

const dockerStart = `{"log":"`

var errWrapping = errors.New("it starts like a container's line, and does not go on like one")

// container joins the pieces into which a runtime cuts long lines.
type container struct {
	clock   clock
	pending [2][]byte // stdout, stderr
}

// isContainers knows Docker's `{"log":"LINE\n","stream":"stdout","time":"TIME"}`
// and CRI's `TIME stdout F LINE`.
func isContainers(line []byte) bool {
	if len(line) < 28 {
		return false
	}
	if line[0] == '{' {
		return line[2] == 'l' && bytes.HasPrefix(line, []byte(dockerStart)) && bytes.Contains(line, []byte(`","stream":"std`))
	}
	if line[4] != '-' || line[10] != 'T' {
		return false
	}
	rest := line[len(firstWord(line)):]
	return bytes.HasPrefix(rest, []byte(" stdout ")) || bytes.HasPrefix(rest, []byte(" stderr "))
}

// piece is a line of a container's output, or a part of one.
type piece struct {
	text, stamp []byte
	stderr      bool
	// Docker's text is escaped, and ends in a newline unless it is partial.
	docker, partial bool
}

// unwrap takes apart a line for which isContainers is true.
func unwrap(line []byte) (p piece, ok bool) {
	if p.docker = line[0] == '{'; p.docker {
		end := stringEnd(line, len(dockerStart)-1)
		if end < 0 {
			return p, false
		}
		p.text, p.stderr = line[len(dockerStart):end-1], bytes.HasPrefix(line[end:], []byte(`,"stream":"stderr"`))
		_, p.stamp, _ = bytes.Cut(line[end:], []byte(`"time":"`))
		return p, true
	}
	p.stamp = firstWord(line)
	rest := line[len(p.stamp)+len(" stdout "):]
	flags := firstWord(rest)
	p.text, p.stderr, p.partial = rest[min(len(flags)+1, len(rest)):], line[len(p.stamp)+4] == 'e', bytes.HasPrefix(flags, []byte("P"))
	return p, true
}

func (p *piece) appendTo(joined []byte) (_ []byte, whole bool) {
	if p.docker {
		joined = appendUnescaped(joined, p.text)
		return joined, bytes.HasSuffix(joined, []byte("\n"))
	}
	return append(joined, p.text...), !p.partial
}

func (p *Parser) parseContainers(line []byte, e *Entry) error {
	piece, ok := unwrap(line)
	if !ok {
		return errWrapping
	}
	pending := &p.container.pending[0]
	if piece.stderr {
		pending = &p.container.pending[1]
	}
	joined, whole := piece.appendTo(*pending)
	*pending = joined[:0]
	switch {
	case !whole:
		*pending = joined[:min(len(joined), MaxLineBytes+2)]
		return ErrNoRequest
	case len(joined) > MaxLineBytes+1:
		return ErrTooLong
	}

	if joined = trim(joined); len(joined) == 0 {
		return ErrNoRequest
	}
	err := p.parseSyslog(joined, e)
	switch {
	case err == nil:
		return p.stamp(e, piece.stamp)
	case piece.stderr && !looksLikeRequest(joined): // most servers write their error log there, and Caddy both
		return ErrNoRequest
	}
	return err
}

// stamp gives a request with no time that of its wrapping, if that has one.
func (p *Parser) stamp(e *Entry, stamp []byte) error {
	if e.Second == 0 {
		if e.Second, _ = p.container.clock.date(stamp); e.Second >= latestSecond {
			return errFarFuture
		}
	}
	return nil
}
