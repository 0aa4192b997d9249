package logcount

import (
	"encoding/binary"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/series"
)

// minGroups is how many combinations of tag values are remembered, at least.
const minGroups = 1 << 14

// group is the lines of one second that have the same tags.
type group struct {
	second          int64
	requests, bytes [series.Classes]int64
	// pending is set while the group is in [groups.pending].
	pending bool
	// latency is nil until one of the lines has had a duration.
	latency *latency

	requestsSeries, bytesSeries history.Series
}

func (g *group) add(class series.Class, size int64) {
	g.requests[class]++
	g.bytes[class] = counter.Plus(g.bytes[class], size)
}

func (g *group) flush(sink Sink) {
	for class, n := range g.requests {
		if n == 0 {
			continue
		}
		sink.Count(&g.requestsSeries, series.Class(class), g.second, n, n)
		sink.Count(&g.bytesSeries, series.Class(class), g.second, g.bytes[class], n)
		g.requests[class] = 0
		g.bytes[class] = 0
	}
}

// groups finds the group of a line without making its series' key.
type groups struct {
	// byValues has the groups by their tags' values as they were logged, and values is room for one such key.
	byValues map[string]*group
	values   []byte
	// byRoute is used instead if the only tag is a listed route. It is indexed by the route's number.
	byRoute []*group
	// pending are the groups that have been added to since the last [Counter.Flush].
	pending []*group
}

func newGroups(k *Kind) groups {
	if k.listsRoutes() && k.splitsOnlyBy(fromRoute) {
		return groups{byRoute: make([]*group, len(k.routeNames))}
	}
	return groups{byValues: map[string]*group{}}
}

// open makes a group ready for the lines of a second.
func (c *Counter) open(g *group, second int64) {
	if second != g.second {
		g.flush(c.sink)
		g.second = second
	}
	if !g.pending {
		g.pending = true
		c.groups.pending = append(c.groups.pending, g)
	}
}

// group returns the group of the last line.
func (f *File) group() *group {
	byRoute := f.counter.groups.byRoute
	if byRoute == nil {
		return f.groupByValues()
	}
	number := f.routeNumber()
	if byRoute[number] == nil {
		byRoute[number] = f.newGroup()
	}
	return byRoute[number]
}

func (f *File) groupByValues() *group {
	c := f.counter
	values := c.groups.values[:0]
	for i := range c.kind.splits {
		value := f.raw(&c.kind.splits[i])
		values = binary.LittleEndian.AppendUint16(values, uint16(len(value)))
		values = append(values, value...)
	}
	c.groups.values = values

	g := c.groups.byValues[string(values)]
	if g != nil {
		return g
	}
	if len(c.groups.byValues) >= max(minGroups, 2*c.MaxSeries) {
		c.forgetGroups()
	}
	g = f.newGroup()
	c.groups.byValues[string(values)] = g
	return g
}

// forgetGroups bounds memory under a flood of tag values.
func (c *Counter) forgetGroups() {
	c.Flush()
	clear(c.groups.byValues)
	clear(c.latencies)
}

func (f *File) newGroup() *group {
	tags := f.key(f.counter.kind.Tags)
	return &group{
		requestsSeries: history.Series{Key: requests + tags},
		bytesSeries:    history.Series{Key: sizes + tags},
	}
}
