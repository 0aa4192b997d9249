package logformat

import (
	"bytes"
	"errors"
)

// parseSyslog reads a line that may have a syslog header.
func (p *Parser) parseSyslog(line []byte, e *Entry) error {
	stamp, message := cutSyslog(line)
	if len(message) == len(line) || len(message) == 0 {
		return p.parseBare(line, e)
	}
	err := p.parseBare(message, e)
	switch {
	case err == nil:
		return p.stamp(e, stamp)
	case errors.Is(err, ErrOtherFormat):
		return err
	case p.parseBare(line, e) == nil: // a pasted format may describe the header too
		return nil
	case bytes.Contains(line[:len(line)-len(message)], []byte(" haproxy")) && !looksLikeRequest(message):
		return ErrNoRequest
	}
	return err
}

// cutSyslog takes off "<134>", and then "Mar 10 12:00:00 host tag[1]: ", the same
// with an ISO time, or the header of RFC 5424. The stamp starts with the header's time.
func cutSyslog(line []byte) (stamp, message []byte) {
	if len(line) > 2 && line[0] == '<' {
		if _, n := number(line[1:]); n > 0 && n+1 < len(line) && line[n+1] == '>' {
			if line = line[n+2:]; bytes.HasPrefix(line, []byte("1 ")) {
				return line[2:], afterRFC5424(line)
			}
		}
	}
	var rest []byte
	switch {
	case len(line) < 20:
		return nil, line
	case line[3] == ' ' && line[9] == ':' && line[12] == ':' && monthNumber(line) > 0:
		rest = afterWord(line[7:])
	case line[4] == '-' && line[10] == 'T':
		rest = afterWord(line)
	}
	for range 2 { // the host may be left out
		tag := firstWord(rest)
		if rest = afterWord(rest); bytes.HasSuffix(tag, []byte(":")) {
			return line, bytes.TrimLeft(rest, " ")
		}
	}
	return nil, line
}

// afterRFC5424 skips "1 time host app pid id", and "-" or the structured data.
func afterRFC5424(line []byte) []byte {
	for range 6 {
		line = afterWord(line)
	}
	if _, rest, found := bytes.Cut(line, []byte("] ")); found && line[0] == '[' {
		return rest
	}
	return afterWord(line)
}
