package logcount

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/source/logformat"
)

// Name is something in a line that a question about old logs filters, splits or ranks by.
// It may be more than a [Tag] can: anything built in, the class of the status, or any field.
type Name struct {
	Tag
	// IsBareField is set for a name that was taken for a field, since nothing else has it. It may be mistyped.
	IsBareField bool
	// isClass makes a code stand for its class.
	isClass bool
}

// BuiltInNames returns the names that mean the same in every format.
func BuiltInNames() []string {
	names := append(slices.Collect(maps.Keys(namedParts)), question.Status)
	slices.Sort(names)
	return names
}

// Naming returns the kind whose parser reads some names too, and what each of them means.
// NAME=FIELD, here or among the kind's own tags, wins over a built-in name, and that over a field.
func (k *Kind) Naming(texts []string) (*Kind, []Name, error) {
	wider := *k
	wider.need.Fields = slices.Clone(k.need.Fields)
	var names []Name
	for _, text := range texts {
		name, err := wider.parseName(text, names)
		if err != nil {
			return nil, nil, err
		}
		names = append(names, name)
	}
	var err error
	wider.Format, err = logformat.New(wider.format, wider.need)
	if err != nil {
		return nil, nil, err
	}
	return &wider, names, nil
}

// parseName adds to the kind's need what the parser must read for a name.
func (k *Kind) parseName(text string, earlier []Name) (Name, error) {
	if strings.Contains(text, "=") {
		tag, err := parseTag(text, BuiltInNames(), nil, &k.need)
		return Name{Tag: tag}, err
	}
	for _, name := range earlier {
		if name.Name == text && name.part == fromField {
			return name, nil
		}
	}
	own := slices.Concat(k.Tags, k.LatencyTags, k.Top, k.Distinct)
	if tag, known := knownTag(text, slices.Collect(maps.Keys(namedParts)), own, &k.need); known {
		return Name{Tag: tag}, nil
	}
	if isPairName(text) {
		tag, err := parsePair(text, ranking, own, &k.need)
		return Name{Tag: tag}, err
	}
	if strings.EqualFold(text, question.Status) {
		fromCode.require(&k.need)
		return Name{Tag: Tag{Name: question.Status, part: fromCode}, isClass: true}, nil
	}
	if !series.IsClean(text) {
		return Name{}, fmt.Errorf("%.80q is not printable text, so it names no field", text)
	}
	if !slices.Contains(k.need.Fields, text) {
		k.need.Fields = append(k.need.Fields, text)
	}
	tag := Tag{Name: text, part: fromField, field: slices.Index(k.need.Fields, text)}
	return Name{Tag: tag, IsBareField: true}, nil
}

// IsField reports whether the name is that of a field, and not a built-in one.
func (n *Name) IsField() bool { return n.part == fromField }

// Has reports whether the line has a value for a name, be it only a dash.
func (l *Line) Has(n *Name) bool {
	switch n.part {
	case fromCode:
		return l.entry.Status != 0
	case fromField:
		return l.entry.Fields[n.field] != nil
	case fromRoute:
		return len(l.entry.Path) > 0
	}
	return len(l.whole(&n.Tag)) > 0
}

// Exact returns a name's value as it was logged. Like each of the next, it is good until the next call.
func (l *Line) Exact(n *Name) []byte {
	if n.part == fromCode {
		l.scratch = strconv.AppendInt(l.scratch[:0], int64(l.entry.Status), 10)
		return l.scratch
	}
	return l.whole(&n.Tag)
}

var classNames = bytes.Fields([]byte("other 1xx 2xx 3xx 4xx 5xx"))

// Shown returns a name's value as a tag has it, which is printable and at most 255 bytes long.
func (l *Line) Shown(n *Name) []byte {
	switch {
	case n.isClass:
		return classNames[series.ClassOf(l.entry.Status)]
	case n.part == fromCode:
		return l.Exact(n)
	}
	return l.shown(&n.Tag)
}

// Item returns a name's value as it is ranked.
func (l *Line) Item(n *Name) []byte {
	if n.part == fromCode || n.part == fromMethod {
		return l.Shown(n)
	}
	return l.item(&n.Tag)
}

var unknown = []byte(series.Unknown)

// shown is [Line.Value] for any tag but the code. It allocates nothing for the usual values.
func (l *Line) shown(t *Tag) []byte {
	value := l.raw(t)
	isUsual := true
	switch t.part {
	case fromMethod:
		isUsual = slices.Contains(methods, string(value))
	case fromVhost:
		value = hostName(value)
		isUsual = !slices.ContainsFunc(value, mayBeCapital)
	}
	switch {
	case isUsual && (len(value) == 0 || string(value) == "-"):
		return unknown
	case isUsual && series.IsClean(value):
		return value
	}
	return []byte(l.Value(*t))
}

func mayBeCapital(b byte) bool { return (b >= 'A' && b <= 'Z') || b > '~' }
