package logformat

import "errors"

const (
	// combinedIndex is the place of the format combined among auto's candidates.
	combinedIndex = 0

	// An application may log each request again beside its web server's combined line.
	// So once a file has had settlingLines of those, auto leaves that format only with
	// changeLines other requests in a row, or mixedChangeLines if it has seen the two take
	// turns. The three that a change rejects are enough for the counter to know them for a loss.
	settlingLines    = 2
	changeLines      = 4
	mixedChangeLines = 100
)

var errUnknown = errors.New("it is in none of the built-in formats")

// choice is which of the candidates a file is in.
type choice struct {
	// current is the candidate that is tried first, and made says that some request has been read.
	current int
	made    bool
	// combinedLines counts up to settlingLines.
	combinedLines int
	// othersInARow are the requests in other formats since the last combined line.
	othersInARow int
	// mixed says that a combined line has followed such requests.
	mixed bool
}

// noteRequest is for each request that is read in the current format.
func (c *choice) noteRequest() {
	c.made = true
	if c.current != combinedIndex {
		return
	}
	if c.combinedLines < settlingLines {
		c.combinedLines++
	}
	if c.othersInARow > 0 {
		c.mixed = true
		c.othersInARow = 0
	}
}

// changeTo is for a request that only another candidate could read. It returns
// [ErrOtherFormat] if the file stays in its format.
func (c *choice) changeTo(candidate int) error {
	if c.current == combinedIndex {
		c.othersInARow++
		enough := changeLines
		if c.mixed {
			enough = mixedChangeLines
		}
		if c.combinedLines == settlingLines && c.othersInARow < enough {
			return ErrOtherFormat
		}
	}
	c.current = candidate
	return nil
}

// tryOthers gives a line that the current candidate refused to the other ones.
// If none takes it either, it returns the reason that says most.
func (p *Parser) tryOthers(line []byte, e *Entry, reason error) error {
	if p.Name() == "" {
		reason = errUnknown
	}
	for i, c := range p.format.candidates {
		if i == p.choice.current {
			continue
		}
		p.reset(e)
		err := c.read(p, line, e)
		if err == nil {
			return p.choice.changeTo(i)
		}
		if !errors.Is(reason, errConnection) && (errors.Is(err, ErrNoRequest) || claims(c.reader, line)) {
			reason = err
		}
	}
	return reason
}

// claims reports whether a line has a reader's syntax, so that its reason for refusing the line is the one to give.
func claims(r reader, line []byte) bool {
	l, isLabelled := r.(*labelled)
	return isLabelled && l.syntax.fits(line)
}

// refuse returns the error for a line that no candidate has taken.
func (p *Parser) refuse(line []byte, reason error) error {
	switch {
	case errors.Is(reason, ErrOtherFormat) || errors.Is(reason, errFarFuture):
		return reason
	case errors.Is(reason, errConnection) || isConnection(line):
		p.findings |= foundConnection
		return ErrNoRequest
	case errors.Is(reason, ErrNoRequest) || isNotice(line):
		return ErrNoRequest
	}
	refuser, hasTemplates := p.format.candidates[p.choice.current].reader.(explainer)
	if hasTemplates && errors.Is(reason, errTemplate) {
		return refuser.explain(p, line)
	}
	return reason
}
