package logformat

import (
	"bytes"
	"errors"

	"github.com/trailcount/trailcount/internal/source/proxies"
)

const (
	byteOrderMark = "\uFEFF"
	// latestSecond is in 2200. Line protocol's times end in 2262.
	latestSecond = 7_258_118_400
)

var (
	errTime      = errors.New("its time cannot be read")
	errFarFuture = errors.New("its time is after the year 2199")
	errSize      = errors.New("its size is not a whole number")
)

// Parser reads the lines of one file, in order. It is not safe for concurrent use.
type Parser struct {
	format    *Format
	readsText bool
	findings  Findings

	// These change how later lines are read, and so are in a [Memory].
	choice  choice
	columns columns
	pieces  pieces

	// indented says that the present line had a space before it.
	indented bool

	// The rest only saves time and memory.
	clock, wrappingClock clock
	combinedTime         repeatedTime
	matcher              matcher
	values               values
	json                 jsonScanner
	tailsPassedOver      int
	walker               *proxies.Walker
	decoded              []byte
}

// NewParser returns a parser for a file.
func (f *Format) NewParser() *Parser {
	p := &Parser{format: f, readsText: f.need.readsText()}
	if f.need.Proxies != nil {
		p.walker = f.need.Proxies.NewWalker()
	}
	return p
}

// Name returns the format that the file is in, or "" if auto has yet to read a request.
func (p *Parser) Name() string {
	if p.format.isAuto() && !p.choice.made {
		return ""
	}
	return p.format.candidates[p.choice.current].name
}

// Prime shows the start of a file to a parser that will begin further on, since
// a W3C log names its columns there.
func (p *Parser) Prime(start []byte) {
	for line := range bytes.Lines(start) {
		if bytes.HasSuffix(line, []byte("\n")) {
			p.columns.noteHeader(trim(line), &p.format.need)
		}
	}
}

// Memory is all that a parser has learned from earlier lines and that changes how
// it reads later ones. Two that are equal read alike. The zero value is a file's start.
type Memory struct {
	choice         choice
	header         string
	stdout, stderr string
}

// Memory returns what the parser has learned so far.
func (p *Parser) Memory() Memory {
	return Memory{
		choice: p.choice,
		header: p.columns.header,
		stdout: string(p.pieces.stdout),
		stderr: string(p.pieces.stderr),
	}
}

// Recall puts the parser in the state of any parser of the same format.
func (p *Parser) Recall(m Memory) {
	p.choice = m.choice
	p.pieces.stdout = append(p.pieces.stdout[:0], m.stdout...)
	p.pieces.stderr = append(p.pieces.stderr[:0], m.stderr...)
	if m.header != p.columns.header {
		p.columns = newColumns(m.header, &p.format.need)
	}
}

// Parse reads a line that has no "\n". Lines from Docker, CRI and syslog are unwrapped.
func (p *Parser) Parse(line []byte, e *Entry) error {
	if !isPlain(line) {
		return p.parseWrapped(line, e)
	}
	p.indented = false
	err := p.readBare(line, e)
	if err != nil {
		return p.refuse(line, err)
	}
	return nil
}

// isPlain is a quick look that shows most lines to have nothing to trim and nothing around them.
func isPlain(line []byte) bool {
	if len(line) < 5 {
		return false
	}
	first := line[0]
	padded := first <= ' ' || first == byteOrderMark[0] || line[len(line)-1] <= ' '
	likeSyslogOrCRI := first == '<' || line[3] == ' ' || line[4] == '-'
	likeDocker := first == '{' && line[2] == 'l'
	return !padded && !likeSyslogOrCRI && !likeDocker
}

func (p *Parser) parseWrapped(line []byte, e *Entry) error {
	// The end is not trimmed yet, since a piece of a longer line may end in a space.
	piece, err := cutContainer(trimStart(line))
	switch {
	case errors.Is(err, errNoContainer):
		return p.parseSyslog(line, e)
	case err != nil:
		return err
	}
	return p.parsePiece(piece, e)
}

// padding leaves out tabs, which may enclose an empty field.
const padding = " \r\n\x00"

func trimStart(line []byte) []byte {
	return bytes.TrimLeft(bytes.TrimPrefix(line, []byte(byteOrderMark)), padding)
}

func trim(line []byte) []byte {
	return bytes.TrimRight(trimStart(line), padding)
}

// readPadded is readBare for a line that may have padding, or be empty.
func (p *Parser) readPadded(line []byte, e *Entry) error {
	p.indented = bytes.HasPrefix(bytes.TrimPrefix(line, []byte(byteOrderMark)), []byte(" "))
	line = trim(line)
	if len(line) == 0 {
		return ErrNoRequest
	}
	return p.readBare(line, e)
}

// readBare reads a line that is not empty, and has nothing around it. Its errors are for refuse.
func (p *Parser) readBare(line []byte, e *Entry) error {
	p.reset(e)
	err := p.format.candidates[p.choice.current].read(p, line, e)
	if err != nil {
		err = p.tryOthers(line, e, err)
		if err != nil {
			return err
		}
	}
	p.choice.noteRequest()

	if p.format.need.Client {
		e.Client = p.client(e)
	}
	e.Second = e.stamp.secondAfter(e.nanosAfterStamp)
	if e.Second >= latestSecond {
		return errFarFuture
	}
	return nil
}

// reset leaves the status, the size, Sizeless and Untimed, which every reader sets.
func (p *Parser) reset(e *Entry) {
	e.Nanos = -1
	e.stamp = 0
	e.nanosAfterStamp = 0
	if p.readsText {
		p.resetText(e)
	}
}

func (p *Parser) resetText(e *Entry) {
	e.Host = nil
	e.Method = nil
	e.Path = nil
	e.Agent = nil
	e.Referer = nil
	e.peer = nil
	e.forwarded = nil
	p.decoded = p.decoded[:0]

	fields := len(p.format.need.Fields)
	if fields != len(e.Fields) {
		e.Fields = make([][]byte, fields)
	}
	clear(e.Fields)
}

// takeTimeOfWrapping gives a request with no time that of its container or its
// syslog header, if that has one. It is when the line was written.
func (p *Parser) takeTimeOfWrapping(e *Entry, stamp []byte) error {
	if e.Second != 0 {
		return nil
	}
	written, _ := p.wrappingClock.readDate(stamp)
	e.Second = written.secondAfter(0)
	if e.Second >= latestSecond {
		return errFarFuture
	}
	return nil
}
