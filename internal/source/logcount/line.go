package logcount

import (
	"errors"

	"github.com/trailcount/trailcount/internal/source/logformat"
)

// ErrNoTime is for a line of an old log that does not say when its request was.
var ErrNoTime = errors.New("it has no time")

// Line reads the lines of one file, one after the other, and gives the values of
// the last. It counts nothing, and is not safe for concurrent use.
type Line struct {
	Parser *logformat.Parser

	kind *Kind
	name []byte
	// entry is the line that was parsed last, and scratch is room for one of its values.
	entry   logformat.Entry
	scratch []byte
	// pair is room for the item of a pair.
	pair []byte
	// route is looked up once a line, however many things need it.
	route routeMemo
}

type routeMemo struct {
	isCurrent bool
	// number is the route's place among the listed ones, from 1.
	number int
	name   []byte
}

// NewLine returns the reader of a file's lines. The file's name is the value of the tag file.
func (k *Kind) NewLine(file string) Line {
	return Line{Parser: k.Parser(), kind: k, name: []byte(file)}
}

// Parse reads a line without counting it. The entry is good until the next line.
func (l *Line) Parse(text []byte) (*logformat.Entry, error) {
	l.route.isCurrent = false
	return &l.entry, l.Parser.Parse(text, &l.entry)
}

// Excluded reports whether the option exclude matches the line.
func (l *Line) Excluded() bool {
	return l.kind.Routes.HasExclusions() && l.kind.Routes.Excluded(l.entry.Path)
}

// routeNumber returns the place of the line's route among the listed ones, from 1, or 0 if it has none.
func (l *Line) routeNumber() int {
	if !l.route.isCurrent {
		l.route.number = l.kind.Routes.Number(l.entry.Path)
		l.route.isCurrent = true
	}
	return l.route.number
}

// routeName returns the line's route. It is good until the next line.
func (l *Line) routeName() []byte {
	if l.kind.listsRoutes() {
		return l.kind.routeNames[l.routeNumber()].alone
	}
	if !l.route.isCurrent {
		l.route.name = l.kind.Routes.Append(l.route.name[:0], l.entry.Path, l.entry.Status)
		l.route.isCurrent = true
	}
	return l.route.name
}
