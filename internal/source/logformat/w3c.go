package logformat

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"time"
)

var (
	errNoHeader = errors.New("no #Fields line before it names its columns")
	errColumns  = errors.New("it does not have the columns that #Fields names")
)

// w3cNames are the columns of IIS and CloudFront, the best first.
var w3cNames = [roles]string{
	timeRole: "time", sizeRole: "sc-bytes bytes", statusRole: "sc-status", durationRole: "time-taken",
	hostRole: "x-host-header cs-host cs(host)", methodRole: "cs-method", pathRole: "cs-uri-stem cs-uri",
	clientRole: "c-ip", agentRole: "cs(user-agent)", refererRole: "cs(referer) cs(referrer)",
}

// w3c reads the W3C extended format, whose columns are named in the file.
type w3c struct{}

// columns is the layout in a file's last #Fields line. An absent column is -1.
type columns struct {
	count, date int
	of          [roles]int
	fields      []int
	// unit is that of a time-taken without a fraction. One with a fraction is in seconds.
	unit time.Duration

	values [][]byte
	stamp  []byte
}

func (w3c) has(field string) bool { return isPlainName(field) && !strings.Contains(field, " ") }

// isPlainName tells the name of a column or a JSON field from a server's variable.
func isPlainName(field string) bool { return field != "" && field[0] != '$' && field[0] != '%' }

func (c *columns) readHeader(line []byte, need *Need) {
	const label = "#Fields:"
	if len(line) < len(label) || !bytes.EqualFold(line[:len(label)], []byte(label)) {
		return
	}
	names := strings.Fields(strings.ToLower(string(line[len(label):])))
	*c = columns{count: len(names), date: slices.Index(names, "date"), unit: time.Millisecond}
	for r, list := range w3cNames {
		c.of[r] = -1
		for name := range strings.FieldsSeq(list) {
			if c.of[r] < 0 && need.reads(role(r)) {
				c.of[r] = slices.Index(names, name)
			}
		}
	}
	for _, field := range need.Fields {
		c.fields = append(c.fields, slices.Index(names, strings.ToLower(field)))
	}
	if slices.Contains(names, "x-edge-location") {
		c.unit = time.Second
	}
}

func (w3c) read(p *Parser, line []byte, e *Entry) error {
	c := &p.columns
	switch {
	case line[0] == '#':
		c.readHeader(line, &p.format.need)
		return ErrNoRequest
	case c.count == 0:
		return errNoHeader
	case !c.split(line):
		return errColumns
	}
	var n int
	if c.date >= 0 && c.of[timeRole] >= 0 {
		c.stamp = append(append(append(append(c.stamp[:0], c.values[c.date]...), 'T'), c.value(timeRole)...), "Z "...)
		if e.Second, n = p.clock.date(c.stamp); n == 0 {
			return errTime
		}
	}
	if e.Status, n = status(c.value(statusRole)); n != len(c.value(statusRole)) {
		return errColumns
	}
	if e.Size, n = number(c.value(sizeRole)); n != len(c.value(sizeRole)) {
		return errSize
	}
	e.Sizeless, e.Untimed = c.of[sizeRole] < 0, c.of[durationRole] < 0
	if taken := c.value(durationRole); bytes.IndexByte(taken, '.') >= 0 {
		e.Nanos = wholeDuration(taken, time.Second)
	} else {
		e.Nanos = wholeDuration(taken, c.unit)
	}
	if p.readsText {
		e.Host, e.Method, e.Agent, e.Referer = c.value(hostRole), c.value(methodRole), c.value(agentRole), c.value(refererRole)
		e.Path, e.Client = pathOf(c.value(pathRole)), clientOf(c.value(clientRole))
		for i, column := range c.fields {
			if column >= 0 {
				e.Fields[i] = c.values[column]
			}
		}
	}
	return nil
}

func (c *columns) value(r role) []byte {
	if c.of[r] < 0 {
		return nil
	}
	return c.values[c.of[r]]
}

// split cuts a line at its tabs or else its spaces, and reports whether it has the right number of columns.
func (c *columns) split(line []byte) bool {
	separator := byte(' ')
	if first := indexEither(line, ' ', '\t'); first < len(line) {
		separator = line[first]
	}
	return c.cut(line, separator, false) || c.cut(line, separator, true)
}

// cut may take quotes to enclose a value. IIS does not, and logs a client's quotes as they are.
func (c *columns) cut(line []byte, separator byte, quotes bool) bool {
	for c.values = c.values[:0]; len(c.values) < c.count; {
		end := indexEither(line, separator, separator)
		value := line[:end]
		if quotes && end > 0 && line[0] == '"' {
			if end = stringEnd(line, 0); end < 0 {
				return false
			}
			value = line[1 : end-1]
		}
		if c.values = append(c.values, value); end == len(line) {
			return len(c.values) == c.count
		}
		line = line[end+1:]
	}
	return false
}
