package statsd

import (
	"bytes"
	"math"
	"strconv"
)

// metricType is what a line's values are.
type metricType uint8

const (
	malformed metricType = iota
	counterType
	timerType
	// otherType is a gauge, a set, an event or anything else that does not add up across hosts.
	otherType
)

// line is NAME:VALUE[:VALUE…]|TYPE, which may be followed by |@RATE, |#TAG:VALUE,… and
// other sections in any order. Its slices point into the datagram.
type line struct {
	kind metricType
	name []byte
	// values are separated by colons, and tags by commas.
	values, tags []byte
	// rate is the share of events that the sender has sent.
	rate float64
}

// parseLine reads a line, apart from its values and tags.
func parseLine(text []byte) line {
	isEvent := bytes.HasPrefix(text, []byte("_e{"))
	isServiceCheck := bytes.HasPrefix(text, []byte("_sc|"))
	if isEvent || isServiceCheck {
		return line{kind: otherType}
	}

	metric, sections := cut(text, '|')
	typeName, sections := cut(sections, '|')
	l := line{kind: parseType(typeName), rate: 1}
	l.name, l.values = cut(metric, ':')
	if len(l.name) == 0 || len(l.values) == 0 {
		return line{kind: malformed, name: l.name}
	}

	for len(sections) > 0 {
		var section []byte
		section, sections = cut(sections, '|')
		switch {
		case len(section) == 0:
		case section[0] == '#':
			l.tags = section[1:]
		case section[0] == '@':
			rate, ok := parseDecimal(section[1:])
			if !ok || rate <= 0 || rate > 1 {
				return line{kind: malformed, name: l.name}
			}
			l.rate = rate
		}
	}
	return l
}

func parseType(name []byte) metricType {
	switch string(name) {
	case "c":
		return counterType
	case "ms", "h", "d":
		return timerType
	}
	if len(name) == 0 || bytes.IndexByte(name, ':') >= 0 {
		return malformed
	}
	return otherType
}

// tagValue returns the value of a line's tag, and whether the line has the tag.
func (l *line) tagValue(name string) (value []byte, found bool) {
	for rest := l.tags; len(rest) > 0; {
		var tag []byte
		tag, rest = cut(rest, ',')
		tagName, value := cut(tag, ':')
		if string(tagName) == name {
			return value, true
		}
	}
	return nil, false
}

// parseDecimal reads a finite number such as 3, 0.25 or 1e3. Go's own forms, such as 0x1p4, are refused.
func parseDecimal(text []byte) (value float64, ok bool) {
	for _, c := range text {
		isDigit := c >= '0' && c <= '9'
		if !isDigit && c != '.' && c != 'e' && c != 'E' && c != '+' && c != '-' {
			return 0, false
		}
	}
	value, err := strconv.ParseFloat(string(text), 64)
	return value, err == nil && !math.IsInf(value, 0)
}

// cut returns what stands before the first separator, and what follows it.
func cut(text []byte, separator byte) (before, after []byte) {
	i := bytes.IndexByte(text, separator)
	if i < 0 {
		return text, nil
	}
	return text[:i], text[i+1:]
}
