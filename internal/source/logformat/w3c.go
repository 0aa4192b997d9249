package logformat

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"time"
)

const fieldsLabel = "#Fields:"

var (
	errNoHeader = errors.New("no #Fields line before it names its columns")
	errColumns  = errors.New("it does not have the columns that #Fields names")
)

// w3cNames are the columns of IIS and CloudFront.
var w3cNames = roleNames{
	timeRole:      {"time"},
	sizeRole:      {"sc-bytes", "bytes"},
	statusRole:    {"sc-status"},
	durationRole:  {"time-taken"},
	hostRole:      {"x-host-header", "cs-host", "cs(host)"},
	methodRole:    {"cs-method"},
	pathRole:      {"cs-uri-stem", "cs-uri"},
	clientRole:    {"c-ip"},
	forwardedRole: {"x-forwarded-for", "cs(x-forwarded-for)", "x-real-ip", "cs(x-real-ip)"},
	agentRole:     {"cs(user-agent)"},
	refererRole:   {"cs(referer)", "cs(referrer)"},
}

// w3c reads the W3C extended format, whose columns are named in the file.
type w3c struct{}

func newW3C(*Need) reader { return w3c{} }

func (w3c) has(field string) bool { return isPlainName(field) && !strings.Contains(field, " ") }

// isPlainName tells the name of a column or a labelled field from a server's variable.
func isPlainName(field string) bool { return field != "" && field[0] != '$' && field[0] != '%' }

func (w3c) read(p *Parser, line []byte, e *Entry) error {
	c := &p.columns
	switch {
	case line[0] == '#':
		c.noteHeader(line, &p.format.need)
		return ErrNoRequest
	case c.count == 0:
		return errNoHeader
	case !c.split(line):
		return errColumns
	}

	err := c.readTime(&p.clock, e)
	if err != nil {
		return err
	}
	err = c.readNumbers(e)
	if err != nil {
		return err
	}
	if p.readsText {
		c.readText(e)
	}
	return nil
}

// columns is the layout in a file's last #Fields line. An absent column is -1.
type columns struct {
	// header is that line, without its label.
	header string
	count  int
	date   int
	ofRole [roles]int
	// ofField has the column of each of Need.Fields.
	ofField []int
	// wholeUnit is that of a time-taken without a fraction. One with a fraction is in seconds.
	wholeUnit time.Duration

	// values and stamp are those of the present line.
	values [][]byte
	stamp  []byte
}

func newColumns(header string, need *Need) columns {
	names := strings.Fields(strings.ToLower(header))
	c := columns{header: header, count: len(names), date: slices.Index(names, "date"), wholeUnit: time.Millisecond}
	for r := range roles {
		c.ofRole[r] = -1
		for _, name := range w3cNames[r] {
			if c.ofRole[r] < 0 && need.reads(r) {
				c.ofRole[r] = slices.Index(names, name)
			}
		}
	}
	for _, field := range need.Fields {
		c.ofField = append(c.ofField, slices.Index(names, strings.ToLower(field)))
	}
	isCloudFront := slices.Contains(names, "x-edge-location")
	if isCloudFront {
		c.wholeUnit = time.Second
	}
	return c
}

// noteHeader takes the columns from a line, if it is a #Fields line.
func (c *columns) noteHeader(line []byte, need *Need) {
	if len(line) >= len(fieldsLabel) && bytes.EqualFold(line[:len(fieldsLabel)], []byte(fieldsLabel)) {
		*c = newColumns(string(line[len(fieldsLabel):]), need)
	}
}

func (c *columns) value(r role) []byte {
	if c.ofRole[r] < 0 {
		return nil
	}
	return c.values[c.ofRole[r]]
}

// readTime joins the date and the time, which are in UTC.
func (c *columns) readTime(clock *clock, e *Entry) error {
	if c.date < 0 || c.ofRole[timeRole] < 0 {
		return nil
	}
	c.stamp = append(c.stamp[:0], c.values[c.date]...)
	c.stamp = append(c.stamp, 'T')
	c.stamp = append(c.stamp, c.value(timeRole)...)
	c.stamp = append(c.stamp, "Z "...)
	stamp, length := clock.readDate(c.stamp)
	if length == 0 {
		return errTime
	}
	e.stamp = stamp
	return nil
}

func (c *columns) readNumbers(e *Entry) error {
	code, length := status(c.value(statusRole))
	if length != len(c.value(statusRole)) {
		return errColumns
	}
	e.Status = code

	size, length := number(c.value(sizeRole))
	if length != len(c.value(sizeRole)) {
		return errSize
	}
	e.Size = size
	e.Sizeless = c.ofRole[sizeRole] < 0

	taken := c.value(durationRole)
	unit := c.wholeUnit
	if bytes.IndexByte(taken, '.') >= 0 {
		unit = time.Second
	}
	e.Nanos = wholeDuration(taken, unit)
	e.Untimed = c.ofRole[durationRole] < 0
	return nil
}

func (c *columns) readText(e *Entry) {
	e.Host = c.value(hostRole)
	e.Method = c.value(methodRole)
	e.Path = pathOf(c.value(pathRole))
	e.peer = c.value(clientRole)
	e.forwarded = c.value(forwardedRole)
	e.Agent = c.value(agentRole)
	e.Referer = c.value(refererRole)
	for i, column := range c.ofField {
		if column >= 0 {
			e.Fields[i] = c.values[column]
		}
	}
}

// split cuts a line at its tabs or else its spaces, and reports whether it has the right number of columns.
func (c *columns) split(line []byte) bool {
	separator := byte(' ')
	first := indexEither(line, ' ', '\t')
	if first < len(line) {
		separator = line[first]
	}
	// IIS logs a client's quotes as they are, so quotes enclose a value only if nothing else fits.
	return c.splitAt(line, separator, false) || c.splitAt(line, separator, true)
}

func (c *columns) splitAt(line []byte, separator byte, quotesEnclose bool) bool {
	c.values = c.values[:0]
	for len(c.values) < c.count {
		end := indexOrEnd(line, separator)
		value := line[:end]
		if quotesEnclose && startsWith(value, '"') {
			end = stringEnd(line, 0)
			if end < 0 {
				return false
			}
			value = line[1 : end-1]
		}
		c.values = append(c.values, value)
		if end == len(line) {
			return len(c.values) == c.count
		}
		line = line[end+1:]
	}
	return false
}
