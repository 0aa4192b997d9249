// Package logformat reads the few fields that counting needs from a line of an
// access log. It scans bytes, allocates nothing for a line, and never looks at a
// field that it does not need.
package logformat

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"
)

// MaxLineBytes is the length of the longest line that is read.
const MaxLineBytes = 1 << 20

// ErrNoRequest is for a line that is neither a request nor a fault: an empty
// one, a part of a longer one, or a container's message on stderr.
var ErrNoRequest = errors.New("not a request")

// ErrTooLong is for a line of more than [MaxLineBytes].
var ErrTooLong = errors.New("it is longer than 1 MiB")

var (
	errTime = errors.New("its time cannot be read")
	errSize = errors.New("its size is not a whole number")
)

// Entry is one request. Its slices are good until the next line is parsed.
type Entry struct {
	// Second is a Unix time, or 0 if the format has none.
	Second int64
	Size   int64
	// Status is 0 if there was none.
	Status int
	// Host and Method are as logged, and may be empty unless they were needed.
	Host, Method []byte
}

// Need says which of the optional fields must be read.
type Need struct{ Host, Method, Status bool }

// role is what a field of a line means.
type role uint8

const (
	ignored role = iota
	timeRole
	sizeRole
	statusRole
	hostRole
	methodRole
	roles
)

func (n Need) reads(r role) bool { return (r != hostRole || n.Host) && (r != methodRole || n.Method) }

// Format is a checked description of lines. It is safe for concurrent use.
type Format struct {
	parse func(c *clock, line []byte, e *Entry) error
}

// New checks the option format: a name, "json" followed by field names, or the
// text of an nginx log_format or an Apache LogFormat. Empty means "combined".
func New(spec string, need Need) (*Format, error) {
	spec = strings.TrimSpace(spec)
	var f Format
	var err error
	switch words := strings.Fields(spec + " ."); {
	case spec == "" || isCombined(spec):
		f.parse = combined(need).parse
	case strings.EqualFold(words[0], "json") && !strings.Contains(spec, "$"):
		f.parse, err = newJSON(words[1:len(words)-1], need)
	case strings.ContainsAny(spec, "$%"):
		f.parse, err = newTemplate(spec, need)
	default:
		err = fmt.Errorf("%.80q is not combined, json, or an nginx or Apache format string", spec)
	}
	if err != nil {
		return nil, fmt.Errorf("format: %w", err)
	}
	return &f, nil
}

// Parser reads the lines of one file, in order. It is not safe for concurrent use.
type Parser struct {
	format    *Format
	clock     clock
	container container
}

// NewParser returns a parser for a file.
func (f *Format) NewParser() *Parser { return &Parser{format: f} }

// Parse reads a line that has no "\n". Lines from Docker and CRI are unwrapped.
func (p *Parser) Parse(line []byte, e *Entry) error {
	untrimmed := line // a piece of a longer line may end in a space
	if len(line) == 0 || line[0] <= ' ' || line[0] == byteOrderMark[0] || line[len(line)-1] <= ' ' {
		if line = trim(line); len(line) == 0 {
			return ErrNoRequest
		}
	}
	if isWrapped(line) {
		return p.parseWrapped(untrimmed[cap(untrimmed)-cap(line):], e)
	}
	*e = Entry{}
	return p.format.parse(&p.clock, line, e)
}

const byteOrderMark = "\uFEFF"

// trim keeps tabs, which may enclose an empty field.
func trim(line []byte) []byte {
	return bytes.Trim(bytes.TrimPrefix(line, []byte(byteOrderMark)), " \r\n\x00")
}

// number reads the digits, or the "-" for none, that text starts with. It
// returns their length, which is 0 if there are none or too many.
func number(text []byte) (value int64, length int) {
	if len(text) > 0 && text[0] == '-' {
		return 0, 1
	}
	for ; length < len(text) && isDigit(text[length]); length++ {
		digit := int64(text[length] - '0')
		if length >= 18 && value > (math.MaxInt64-digit)/10 {
			return 0, 0
		}
		value = value*10 + digit
	}
	return value, length
}

// status is like number, for three digits, "0" or "-".
func status(text []byte) (code, length int) {
	value, length := number(text)
	if length != 3 && (length != 1 || value != 0) {
		return 0, 0
	}
	return int(value), length
}

func isDigit(b byte) bool { return b-'0' <= 9 }

// closingQuote returns the index of the first quote that no backslash escapes, or -1.
func closingQuote(text []byte) int {
	for from := 0; ; {
		i := bytes.IndexByte(text[from:], '"')
		if i < 0 {
			return -1
		}
		if i += from; !escaped(text, i) {
			return i
		}
		from = i + 1
	}
}

func escaped(text []byte, i int) (odd bool) {
	for ; i > 0 && text[i-1] == '\\'; i-- {
		odd = !odd
	}
	return odd
}

func firstWord(text []byte) []byte {
	if i := bytes.IndexByte(text, ' '); i >= 0 {
		return text[:i]
	}
	return text
}
