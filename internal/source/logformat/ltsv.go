package logformat

import (
	"bytes"
	"errors"
)

// ltsvSyntax is that of Labeled Tab-separated Values: label:value, with a tab between two.
var ltsvSyntax = &syntax{
	name:       "ltsv",
	fits:       isLTSV,
	errOther:   errors.New("it is not label:value fields with tabs between them"),
	scan:       scanLTSV,
	hostIsPeer: true,
}

func isLTSV(line []byte) bool {
	return startsWithLabel(line, ':') && bytes.IndexByte(line, '\t') >= 0
}

// startsWithLabel reports whether text starts with a name and then a mark.
func startsWithLabel(text []byte, mark byte) bool {
	for i, b := range text {
		isInName := isLetter(b) || b == '_' || b == '@' || (i > 0 && (isDigit(b) || b == '.' || b == '-'))
		if !isInName {
			return i > 0 && b == mark
		}
	}
	return false
}

func scanLTSV(p *Parser, line []byte, root *label) (whole bool) {
	for start := 0; start < len(line); {
		end := start + indexOrEnd(line[start:], '\t')
		name, _, hasValue := bytes.Cut(line[start:end], []byte(":"))
		l := root.find(name)
		if l != nil && hasValue {
			p.values.note(l, span{start: start + len(name) + 1, end: end})
		}
		start = end + 1
	}
	return true
}
