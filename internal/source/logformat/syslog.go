package logformat

import (
	"bytes"
	"errors"
)

// infoSeverity is the one with which servers log requests. Lower numbers are graver.
const infoSeverity = 6

// syslogLine is a line taken apart. With no header, it is all message.
type syslogLine struct {
	// severity is infoSeverity unless the line starts with a priority, such as <134>.
	severity int
	// afterPriority is all but that. It starts with the header, if there is one.
	afterPriority []byte
	// stamp starts with the header's time. It is nil if there is no header.
	stamp   []byte
	message []byte
}

// parseSyslog reads a line that may have padding and a syslog header.
func (p *Parser) parseSyslog(padded []byte, e *Entry) error {
	line := trim(padded)
	s := cutSyslog(line)
	if len(s.message) == len(line) {
		err := p.readPadded(padded, e)
		if err != nil {
			return p.refuse(line, err)
		}
		return nil
	}

	err := p.readPadded(s.message, e)
	if err == nil {
		return p.takeTimeOfWrapping(e, s.stamp)
	}
	if errors.Is(err, ErrOtherFormat) {
		return err
	}
	// What looks like a header may be the start of the format itself.
	if s.stamp != nil && p.readPadded(s.afterPriority, e) == nil {
		return nil
	}
	if len(s.afterPriority) < len(line) && p.readPadded(line, e) == nil {
		return nil
	}
	return p.refuseMessage(line, &s, err)
}

// refuseMessage is refuse for a line with a header, which may show that it is a notice.
func (p *Parser) refuseMessage(line []byte, s *syslogLine, reason error) error {
	err := p.refuse(trim(s.message), reason)
	header := line[:len(line)-len(s.message)]
	mayBeNotice := s.severity < infoSeverity || bytes.Contains(header, []byte(" haproxy"))
	if mayBeNotice && !looksLikeRequest(s.message) {
		return ErrNoRequest
	}
	var m *mismatch
	if errors.As(err, &m) {
		m.column += len(header)
	}
	return err
}

// cutSyslog takes off "<134>", and then the header of RFC 5424, or "Mar 10 12:00:00 host tag[1]: "
// as in RFC 3164, or the same with an ISO time. The host may be left out.
func cutSyslog(line []byte) syslogLine {
	priority, rest, hasPriority := cutPriority(line)
	s := syslogLine{severity: infoSeverity, afterPriority: rest, message: rest}
	if hasPriority {
		s.severity = priority % 8
	}

	switch {
	case hasPriority && startsWithRFC5424(rest):
		s.stamp = afterWord(rest)
		s.message = afterRFC5424(rest)
	case startsWithRFC3164Time(rest):
		message, tagged := afterTag(afterWord(rest[len("Mar 10 "):]))
		if tagged {
			s.stamp = rest
			s.message = message
		}
	case startsWithISOTime(rest):
		// HAProxy's format "timed" has a priority and a time, and no tag.
		message, tagged := afterTag(afterWord(rest))
		if tagged || (hasPriority && priority < 8) {
			s.stamp = rest
			s.message = message
		}
	}
	return s
}

func cutPriority(line []byte) (priority int, rest []byte, found bool) {
	if !startsWith(line, '<') || !startsWithDigit(line[1:]) {
		return 0, line, false
	}
	value, length := number(line[1:])
	rest, closed := bytes.CutPrefix(line[1+length:], []byte(">"))
	if !closed || length == 0 {
		return 0, line, false
	}
	return int(value), rest, true
}

func startsWithRFC3164Time(text []byte) bool {
	if len(text) <= len("Mar 10 12:00:00 ") {
		return false
	}
	return text[3] == ' ' && text[9] == ':' && text[12] == ':' && monthNumber(text) > 0
}

// afterTag skips "host tag: " or "tag: ". It returns text itself if that starts with neither.
func afterTag(text []byte) (message []byte, found bool) {
	message = text
	for range 2 {
		word := firstWord(message)
		message = afterWord(message)
		if bytes.HasSuffix(word, []byte(":")) {
			return message, true
		}
	}
	return text, false
}

func startsWithRFC5424(text []byte) bool {
	rest, isVersion1 := bytes.CutPrefix(text, []byte("1 "))
	return isVersion1 && (startsWithISOTime(rest) || bytes.HasPrefix(rest, []byte("- ")))
}

// afterRFC5424 skips "1 time host app pid id ", and then "- " or the structured data.
func afterRFC5424(text []byte) []byte {
	for range 6 {
		text = afterWord(text)
	}
	for startsWith(text, '[') {
		text = afterStructuredElement(text)
	}
	return afterWord(text)
}

// afterStructuredElement skips `[id name="value"]`, whose values may hold brackets.
func afterStructuredElement(text []byte) []byte {
	for {
		i := indexEither(text, '"', ']')
		if i == len(text) {
			return nil
		}
		if text[i] == ']' {
			return text[i+1:]
		}
		end := stringEnd(text, i)
		if end < 0 {
			return nil
		}
		text = text[end:]
	}
}
