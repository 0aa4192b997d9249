package logformat

import (
	"bytes"
	"time"
)

// The tail of a combined line is what follows its size. No format string says what
// is in it, so a field is read only where its label or its neighbours make it certain.

// cutField returns the field after the separator that tail starts with, and the rest. Quotes may enclose
// spaces anywhere in a field. Both are nil if a quote is not closed.
func cutField(tail []byte) (field, rest []byte) {
	end := 1
	for end < len(tail) && !isSpace(tail[end]) {
		if tail[end] != '"' {
			end++
			continue
		}
		end = stringEnd(tail, end)
		if end < 0 {
			return nil, nil
		}
	}
	return tail[1:end], tail[end:]
}

// cutLabel takes apart a field such as rt=0.123 or duration:"12ms".
func cutLabel(field []byte) (label, value []byte) {
	end := indexEither(field, '=', ':')
	if end == len(field) {
		return nil, nil
	}
	value = field[end+1:]
	isBare := startsWithDigit(value) && isDigit(value[len(value)-1])
	if !isBare {
		value = bytes.Trim(value, `",;`)
	}
	return field[:end], value
}

// mayHaveDuration is false for most lines, which end with their quoted agent and have no label.
func mayHaveDuration(tail []byte) bool {
	if len(tail) < len(` ""`) {
		return false
	}
	endsInQuote := tail[len(tail)-1] == '"'
	hasEmptyReferer := tail[2] == '"' // as HAProxy's lines do, which end in a quote too
	return !endsInQuote || hasEmptyReferer || bytes.IndexByte(tail, '=') >= 0
}

// knownTail is a server's tail that has a duration in some column.
type knownTail struct {
	// shape has a character of shapeOf for each of the first fields.
	shape       string
	column      int
	unit        time.Duration
	stampsStart bool
}

const longestShape = 13

var knownTails = []knownTail{
	{shape: `""0.[`, column: 3, unit: time.Second},                                  // ingress-nginx
	{shape: `""00"""00000-`, column: 11, unit: time.Millisecond, stampsStart: true}, // HAProxy's option httplog clf
}

// shapeOf returns a field's opening quote or bracket, 0 for a whole number, a
// dot for one with the three decimals of nginx's seconds, and otherwise a dash.
func shapeOf(field []byte) byte {
	if field[0] == '"' || field[0] == '[' {
		return field[0]
	}
	switch decimalsOf(field) {
	case 0:
		return '0'
	case 3:
		return '.'
	}
	return '-'
}

// readTailDuration looks for a duration whose meaning and unit are certain, and reports
// whether the format has one. It never looks into quotes, where clients write.
func readTailDuration(tail []byte, e *Entry) (timed bool) {
	var shape [longestShape]byte
	var field []byte
	rest := tail
	for n := 0; len(rest) > 1; n++ {
		field, rest = cutField(rest)
		if len(field) == 0 {
			continue
		}
		if isLetter(field[0]) && readLabelledDuration(field, e) {
			return true
		}
		if n >= longestShape {
			continue
		}
		shape[n] = shapeOf(field)
		for i := range knownTails {
			if knownTails[i].shape == string(shape[:n+1]) {
				return knownTails[i].read(tail, e)
			}
		}
	}
	return readClosingDuration(field, string(shape[:5]), e)
}

func (k *knownTail) read(tail []byte, e *Entry) (timed bool) {
	var field []byte
	for range k.column + 1 {
		field, tail = cutField(tail)
	}
	nanos := wholeDuration(field, k.unit)
	if k.stampsStart {
		e.nanosAfterStamp = nanos
	}
	isEarly := startsWith(field, '+')
	if !isEarly {
		e.Nanos = nanos
	}
	return !isEarly
}

// readClosingDuration reads a last field such as 210ms.
func readClosingDuration(last []byte, shape string, e *Entry) (timed bool) {
	if !bytes.HasSuffix(last, []byte("ms")) {
		return false
	}
	e.Nanos, timed = durationWithUnit(last)
	// After the referer and the agent, Traefik counts its requests. A router or a server that it lacks is a dash.
	isTraefik := shape[2] == '0' && (shape[3] == '"' || shape[3] == '-') && (shape[4] == '"' || shape[4] == '-')
	if isTraefik {
		e.nanosAfterStamp = e.Nanos
	}
	return timed
}

// readLabelledDuration reads a field such as rt=0.123 or duration="12ms".
func readLabelledDuration(field []byte, e *Entry) (timed bool) {
	label, value := cutLabel(field)
	switch string(label) {
	case "rt", "request_time", "req_time", "reqtime":
		decimals := decimalsOf(value)
		isSeconds := decimals == 3 || decimals == 6 // as nginx and gunicorn write them
		if isSeconds || string(value) == "-" {
			e.Nanos = wholeDuration(value, time.Second)
			return true
		}
		e.Nanos, timed = durationWithUnit(value)
		// This is the rt=%Dus that we advise for Apache, which stamps the start.
		micros, inMicros := bytes.CutSuffix(value, []byte("us"))
		if inMicros && isWholeNumber(micros) {
			e.nanosAfterStamp = e.Nanos
		}
	case "duration", "took", "latency":
		e.Nanos, timed = durationWithUnit(value)
	}
	return timed
}

// With no trusted proxies, the forwarded list is only wanted to know that lines have one.
// For that, it is looked for in a parser's first lines, and then in one of so many.
const forwardedSample = 128

func (p *Parser) looksForForwarded() bool {
	if p.walker != nil {
		return true
	}
	p.tailsPassedOver++
	return p.tailsPassedOver < forwardedSample || p.tailsPassedOver%forwardedSample == 0
}

// findForwarded returns a line's forwarded list, or nil. That is a field with its label, or the
// next quoted field after the agent, or a list in the place of the ident, which follows the peer.
func findForwarded(afterPeer, tail []byte) []byte {
	var afterAgent []byte
	var captures listPicker
	isHAProxy := bytes.HasPrefix(tail, []byte(` "" "" `))
	quotedFields := 0
	for len(tail) > 1 {
		var field []byte
		field, tail = cutField(tail)
		if !startsWith(field, '"') {
			label, value := cutLabel(field)
			if isForwardedLabel(label) {
				return unquotedList(field, value, tail)
			}
			continue
		}
		quotedFields++
		if quotedFields == quotedUpToAgent+1 {
			afterAgent = bytes.Trim(field, `"`)
		}
		if isHAProxy && quotedFields > quotedUpToCaptures {
			captures.offer(bytes.Trim(field, `"`))
		}
	}
	if isHAProxy && captures.lists > 0 {
		return captures.only()
	}
	if endsInAddress(afterAgent) {
		return afterAgent
	}
	ident := bytes.Trim(leadingList(bytes.TrimPrefix(afterPeer, []byte(" "))), `"()`)
	if endsInAddress(ident) {
		return ident
	}
	return nil
}

// A tail has so many quoted fields as far as the agent, and before the headers that HAProxy has captured.
const quotedUpToAgent, quotedUpToCaptures = 2, 7

func isForwardedLabel(label []byte) bool {
	switch string(label) {
	case "xff", "XFF", "fwd", "forwarded", "forwardedfor", "forwarded_for", "x_forwarded_for",
		"http_x_forwarded_for", "x-forwarded-for", "X-Forwarded-For":
		return true
	}
	return false
}

// unquotedList returns a labelled field's value, with what belongs to it of the tail if it ends in a comma.
func unquotedList(field, value, tail []byte) []byte {
	goesOn := bytes.HasSuffix(field, []byte(",")) && !bytes.HasSuffix(field, []byte(`",`))
	if !goesOn {
		return value
	}
	fieldAndTail := field[:len(field)+len(tail)] // they are neighbours in the line
	return leadingList(fieldAndTail[indexEither(field, '=', ':')+1:])
}
