package logcount

import (
	"fmt"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/source/logformat"
)

// half says where one of the two values of a pair, such as route+client, is in a line.
type half struct {
	part  linePart
	field int
}

func (h half) tag(name string) Tag {
	return Tag{Name: name, part: h.part, field: h.field}
}

func isPairName(text string) bool {
	return strings.Contains(text, "+") && !strings.Contains(text, "=")
}

// parsePair returns the tag of two bare names with a plus sign between them.
func parsePair(text string, builtIn []string, earlier []Tag, need *logformat.Need) (Tag, error) {
	firstName, secondName, _ := summary.PairNames(text)
	first, firstKnown := knownTag(strings.TrimSpace(firstName), builtIn, earlier, need)
	second, secondKnown := knownTag(strings.TrimSpace(secondName), builtIn, earlier, need)
	name := first.Name + "+" + second.Name
	_, _, splits := summary.PairNames(name)
	if !firstKnown || !secondKnown || first == second || !splits || !series.IsClean(name) {
		return Tag{}, fmt.Errorf("%.80q is not a pair such as route+client: it takes two different names, "+
			"out of %s and those given as NAME=FIELD before it", text, strings.Join(builtIn, ", "))
	}
	return Tag{
		Name:   name,
		part:   fromPair,
		first:  half{part: first.part, field: first.field},
		second: half{part: second.part, field: second.field},
	}, nil
}

// parts returns the halves of a pair, or any other tag alone.
func (t Tag) parts() []Tag {
	if t.part != fromPair {
		return []Tag{t}
	}
	firstName, secondName, _ := summary.PairNames(t.Name)
	return []Tag{t.first.tag(firstName), t.second.tag(secondName)}
}

// rankedIn returns the kind of page that has the tag's top items.
func (t Tag) rankedIn() record.Kind {
	if t.part == fromPair {
		return record.Pairs
	}
	return record.Top
}

// pairItem returns the line's item for a pair. It is good until the next call.
func (l *Line) pairItem(t *Tag) []byte {
	if t.first.part == fromRoute && l.kind.listsRoutes() {
		l.pair = append(l.pair[:0], l.kind.routeNames[l.routeNumber()].inPair...)
	} else {
		first := t.first.tag("")
		l.pair = summary.AppendPairFirst(l.pair[:0], l.item(&first))
	}
	second := t.second.tag("")
	l.pair = summary.AppendPairSecond(l.pair, l.item(&second))
	return l.pair
}
