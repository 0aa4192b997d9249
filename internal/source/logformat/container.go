package logformat

import (
	"bytes"
	"errors"
	"strconv"
	"unicode/utf8"
)

const dockerStart = `{"log":"`

var errWrapping = errors.New("it starts like a container's line, and does not go on like one")

// container joins the pieces into which a runtime cuts long lines.
type container struct {
	clock   clock
	pending [2][]byte // stdout, stderr
}

// isWrapped knows Docker's `{"log":"LINE\n","stream":"stdout","time":"TIME"}`
// and CRI's `TIME stdout F LINE`.
func isWrapped(line []byte) bool {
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

func (p *Parser) parseWrapped(line []byte, e *Entry) error {
	var text, stamp []byte
	var stderr, whole bool
	docker := line[0] == '{'
	if docker {
		end := stringEnd(line, len(dockerStart)-1)
		if end < 0 {
			return errWrapping
		}
		text, stderr = line[len(dockerStart):end-1], bytes.HasPrefix(line[end:], []byte(`,"stream":"stderr"`))
		_, stamp, _ = bytes.Cut(line[end:], []byte(`"time":"`))
	} else {
		stamp = firstWord(line)
		rest := line[len(stamp)+len(" stdout "):]
		flags := firstWord(rest)
		text, stderr, whole = rest[min(len(flags)+1, len(rest)):], line[len(stamp)+4] == 'e', !bytes.HasPrefix(flags, []byte("P"))
	}

	pending := &p.container.pending[0]
	if stderr {
		pending = &p.container.pending[1]
	}
	joined := *pending
	if docker {
		joined = appendUnescaped(joined, text)
		whole = bytes.HasSuffix(joined, []byte("\n"))
	} else {
		joined = append(joined, text...)
	}
	*pending = joined[:0]
	switch {
	case !whole:
		*pending = joined[:min(len(joined), MaxLineBytes+2)]
		return ErrNoRequest
	case len(joined) > MaxLineBytes+1:
		return ErrTooLong
	}

	*e = Entry{}
	if joined = trim(joined); len(joined) == 0 {
		return ErrNoRequest
	}
	err := p.format.parse(&p.clock, joined, e)
	if err != nil && stderr { // most servers write their error log there, and Caddy both
		return ErrNoRequest
	}
	if e.Second == 0 {
		e.Second, _ = p.container.clock.date(stamp)
	}
	return err
}

// appendUnescaped decodes the inside of a JSON string, and keeps a bad escape as it is.
func appendUnescaped(to, text []byte) []byte {
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return append(to, text...)
		}
		to, text = append(to, text[:i]...), text[i:]
		escape := text[:min(len(text), len(`\u0000`))]
		r, _, rest, err := strconv.UnquoteChar(string(escape), '"')
		if err != nil {
			r, rest = '\\', string(escape[1:])
		}
		to, text = utf8.AppendRune(to, r), text[len(escape)-len(rest):]
	}
}
