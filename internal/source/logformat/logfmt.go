package logformat

import "errors"

// logfmtSyntax is that of key=value and key="some value", with spaces between them.
var logfmtSyntax = &syntax{
	name:       "logfmt",
	fits:       func(line []byte) bool { return firstPair(line) >= 0 },
	errOther:   errors.New("it is not whole key=value fields"),
	scan:       scanLogfmt,
	hasEscapes: true,
}

// leadingTime is the use of a date that stands before the pairs. Any time among them is better.
var leadingTime = &use{slot: slot(timeRole), rank: 0}

// firstPair returns the index of a line's first pair, or -1. A date and some plain words may stand
// before it, as in the lines of Go's log/slog. Quotes and brackets there are those of another format.
func firstPair(line []byte) int {
	if startsWithLabel(line, '=') {
		return 0
	}
	hasDate := len(line) > len("2025-03-10") && digits(line[:4]) >= 0 && (line[4] == '-' || line[4] == '/')
	if !hasDate {
		return -1
	}
	for i, b := range line {
		if b == '"' || b == '[' {
			break
		}
		if isSpace(b) && startsWithLabel(line[i+1:], '=') {
			return i + 1
		}
	}
	return -1
}

func scanLogfmt(p *Parser, line []byte, root *label) (whole bool) {
	i := firstPair(line)
	if i > 0 {
		p.values.noteUse(leadingTime, span{start: 0, end: i})
	}
	for ; i < len(line); i++ {
		keyEnd := i + indexEither(line[i:], '=', ' ')
		if !startsWith(line[keyEnd:], '=') { // a key with no value
			i = keyEnd
			continue
		}
		text, end := logfmtValue(line, keyEnd+1)
		if end == broken {
			return false
		}
		l := root.find(line[i:keyEnd])
		if l != nil {
			p.values.note(l, text)
		}
		i = end
	}
	return true
}

// logfmtValue returns the value at i without its quotes, and the index after it.
func logfmtValue(line []byte, i int) (text span, end int) {
	if !startsWith(line[i:], '"') {
		end = i + indexEither(line[i:], ' ', '\t')
		return span{start: i, end: end}, end
	}
	end = stringEnd(line, i)
	return span{start: i + 1, end: end - 1}, end
}
