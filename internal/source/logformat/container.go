package logformat

import (
	"bytes"
	"errors"
)

const dockerStart = `{"log":"`

var (
	errNoContainer = errors.New("it is not a container's line")
	errWrapping    = errors.New("it starts like a container's line, and does not go on like one")
)

// piece is a line of a container's output, or a part of one, since a runtime cuts long lines.
type piece struct {
	text, stamp []byte
	stderr      bool
	form        pieceForm
}

type pieceForm uint8

const (
	criLast     pieceForm = iota // it ends its line
	criPartial                   // more of its line follows
	dockerPiece                  // it has JSON's escapes, and ends its line if it ends in a newline
)

// pieces has the start of the unfinished line of each of a container's streams.
type pieces struct{ stdout, stderr []byte }

// cutContainer takes apart Docker's `{"log":"LINE\n","stream":"stdout","time":"TIME"}`
// and CRI's `TIME stdout F LINE`. For any other line it returns errNoContainer.
func cutContainer(line []byte) (piece, error) {
	const shortest = len("2025-03-10T12:00:00Z stdout ")
	switch {
	case len(line) < shortest:
		return piece{}, errNoContainer
	case bytes.HasPrefix(line, []byte(dockerStart)) && bytes.Contains(line, []byte(`","stream":"std`)):
		return cutDocker(line)
	case startsWithISOTime(line):
		return cutCRI(line)
	}
	return piece{}, errNoContainer
}

func startsWithISOTime(text []byte) bool {
	return len(text) >= len("2025-03-10T12:00:00Z") && text[4] == '-' && text[10] == 'T'
}

func cutDocker(line []byte) (piece, error) {
	text := line[len(dockerStart):]
	end := closingQuote(text)
	if end < 0 {
		return piece{}, errWrapping
	}
	rest := text[end+1:]
	_, stamp, _ := bytes.Cut(rest, []byte(`"time":"`))
	stderr := bytes.HasPrefix(rest, []byte(`,"stream":"stderr"`))
	return piece{text: text[:end], stamp: stamp, stderr: stderr, form: dockerPiece}, nil
}

func cutCRI(line []byte) (piece, error) {
	rest := afterWord(line)
	stderr := bytes.HasPrefix(rest, []byte("stderr "))
	if !stderr && !bytes.HasPrefix(rest, []byte("stdout ")) {
		return piece{}, errNoContainer
	}
	flagsAndText := afterWord(rest)
	p := piece{text: afterWord(flagsAndText), stamp: firstWord(line), stderr: stderr, form: criLast}
	if startsWith(flagsAndText, 'P') {
		p.form = criPartial
	}
	return p, nil
}

// appendTo adds the piece to those before it, and reports whether their line is now whole.
func (p *piece) appendTo(earlier []byte) (line []byte, whole bool) {
	if p.form == dockerPiece {
		line = appendUnescaped(earlier, p.text)
		return line, bytes.HasSuffix(line, []byte("\n"))
	}
	return append(earlier, p.text...), p.form == criLast
}

// parsePiece reads the line that a piece ends, or keeps the piece if it ends none.
func (p *Parser) parsePiece(piece piece, e *Entry) error {
	unfinished := &p.pieces.stdout
	if piece.stderr {
		unfinished = &p.pieces.stderr
	}
	const longest = MaxLineBytes + len("\n")
	line, whole := piece.appendTo(*unfinished)
	if !whole {
		*unfinished = line[:min(len(line), longest+1)]
		return ErrNoRequest
	}
	*unfinished = line[:0]
	if len(line) > longest {
		return ErrTooLong
	}

	err := p.parseSyslog(line, e)
	if err == nil {
		return p.takeTimeOfWrapping(e, piece.stamp)
	}
	// Most servers write their error log to stderr, and Caddy its access log too.
	if piece.stderr && !looksLikeRequest(trim(line)) {
		return ErrNoRequest
	}
	return err
}
