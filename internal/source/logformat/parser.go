package logformat

import (
	"bytes"
	"errors"
)

const (
	byteOrderMark = "\uFEFF"
	// latestSecond is in 2200. Line protocol's times end in 2262.
	latestSecond = 7_258_118_400

	// An application may log each request again beside its web server's combined
	// line. So auto leaves that format only with so many other requests in a
	// row, or with many more once it has seen the two take turns. The three that
	// a change rejects are enough for the counter to know them for a loss.
	changeLines, mixedChangeLines = 4, 100
)

var (
	errTime      = errors.New("its time cannot be read")
	errFarFuture = errors.New("its time is after the year 2199")
	errSize      = errors.New("its size is not a whole number")
	errUnknown   = errors.New("it is in none of the built-in formats")
)

// Parser reads the lines of one file, in order. It is not safe for concurrent use.
type Parser struct {
	format    *Format
	readsText bool
	// current has read so many lines since it was chosen.
	current *candidate
	lines   int64
	mix     mix

	clock     clock
	container container
	columns   columns
	object    object
	spans     []span
	stretch   stretch
	decoded   []byte
}

// mix is what auto has seen of requests in other formats among combined lines.
type mix struct {
	// combined lines came before the last other one, at which Parser.lines was lines.
	combined, lines int64
	// run is the other requests in a row, and mixed says that it is not the first run.
	run   int64
	mixed bool
}

// NewParser returns a parser for a file.
func (f *Format) NewParser() *Parser {
	return &Parser{format: f, readsText: f.need.readsText(), current: &f.candidates[0]}
}

// Name returns the format that the file is in, or "" if auto has yet to read a request.
func (p *Parser) Name() string {
	if p.lines == 0 && len(p.format.candidates) > 1 {
		return ""
	}
	return p.current.name
}

// Prime shows the start of a file to a parser that will begin further on, since
// a W3C log names its columns there.
func (p *Parser) Prime(start []byte) {
	for line := range bytes.Lines(start) {
		if bytes.HasSuffix(line, []byte("\n")) {
			p.columns.readHeader(trim(line), &p.format.need)
		}
	}
}

// Parse reads a line that has no "\n". Lines from Docker, CRI and syslog are unwrapped.
func (p *Parser) Parse(line []byte, e *Entry) error {
	untrimmed := line // a piece of a longer line may end in a space
	if len(line) == 0 || line[0] <= ' ' || line[0] == byteOrderMark[0] || line[len(line)-1] <= ' ' {
		if line = trim(line); len(line) == 0 {
			return ErrNoRequest
		}
	}
	if mayBeWrapped(line) {
		if isContainers(line) {
			return p.parseContainers(untrimmed[cap(untrimmed)-cap(line):], e)
		}
		return p.parseSyslog(line, e)
	}
	return p.parseBare(line, e)
}

func mayBeWrapped(line []byte) bool {
	return len(line) > 4 && (line[4] == '-' || line[3] == ' ' || line[0] == '<' || line[0] == '{' && line[2] == 'l')
}

// trim keeps tabs, which may enclose an empty field.
func trim(line []byte) []byte {
	return bytes.Trim(bytes.TrimPrefix(line, []byte(byteOrderMark)), " \r\n\x00")
}

// parseBare reads a line as its server wrote it.
func (p *Parser) parseBare(line []byte, e *Entry) error {
	p.reset(e)
	if err := p.current.read(p, line, e); err != nil {
		if err = p.search(line, e, err); err != nil {
			return err
		}
	}
	if p.lines++; e.Second >= latestSecond {
		return errFarFuture
	}
	return nil
}

func (p *Parser) reset(e *Entry) {
	e.Second, e.Size, e.Status, e.Nanos, e.Sizeless, e.Untimed = 0, 0, 0, -1, false, false
	if p.readsText {
		p.resetText(e)
	}
}

func (p *Parser) resetText(e *Entry) {
	e.Host, e.Method, e.Path, e.Client, e.Agent, e.Referer = nil, nil, nil, nil, nil, nil
	p.decoded = p.decoded[:0]
	if n := len(p.format.need.Fields); n != len(e.Fields) {
		e.Fields = make([][]byte, n)
	} else if n > 0 {
		clear(e.Fields)
	}
}

// search tries the other candidates on a line that the current one refused for a reason.
func (p *Parser) search(line []byte, e *Entry, reason error) error {
	if p.Name() == "" {
		reason = errUnknown
	}
	for i := range p.format.candidates {
		c := &p.format.candidates[i]
		if c == p.current {
			continue
		}
		p.reset(e)
		switch err := c.read(p, line, e); {
		case err == nil:
			return p.change(c)
		case errors.Is(err, ErrNoRequest), c.name == "json" && line[0] == '{':
			reason = err
		}
	}
	if !errors.Is(reason, ErrNoRequest) && isNotice(line) {
		return ErrNoRequest
	}
	return reason
}

// change goes over to a format in which a line could be read.
func (p *Parser) change(to *candidate) error {
	if m := &p.mix; p.current.name == "combined" {
		if p.lines > m.lines { // there were combined lines since the last other one
			m.mixed, m.run = m.run > 0, 0
			m.combined, m.lines = m.combined+p.lines-m.lines, p.lines
		}
		// One line does not settle a file.
		if m.run++; m.combined > 1 && (m.run < changeLines || m.mixed && m.run < mixedChangeLines) {
			return ErrOtherFormat
		}
	}
	p.current, p.lines, p.mix.lines = to, 0, 0
	return nil
}
