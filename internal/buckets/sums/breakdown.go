package sums

import (
	"slices"
	"strings"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
)

// valueSeparator is in no value, so values that are joined with it can be told apart.
const valueSeparator = "\x00"

// breakdown is a grouping's rows, while they are added up.
type breakdown struct {
	Grouping
	// roles go with By, and tags are those of By that are tags.
	roles    []role
	tags     []string
	byStatus bool

	// groups are by their writers' values for the names that describe writers.
	groups map[string]*hostGroup
	// room is how many more rows may be made. After that, new values of tags go to the row of rest.
	room       int
	rest       string
	overflowed bool
}

// hostGroup is the writers that have the same values for some names.
type hostGroup struct {
	values  []string
	members []*member
	fleet   coverage.Fleet
	// heard are those of its writers that have a say in what is counted.
	heard []*coverage.Writer
	// rows have amounts for each of the grouping's counters.
	rows map[rowKey][]amounts
}

// rowKey tells a group's rows apart.
type rowKey struct {
	// tags has the values of the grouping's tags, joined.
	tags  string
	class series.Class
}

// target is where a series adds to in a breakdown.
type target struct {
	tags string
	// counter is an index into the grouping's counters, or -1.
	counter int
}

func (g *hostGroup) include(m *member) {
	g.members = append(g.members, m)
	g.fleet.Writers = append(g.fleet.Writers, &m.Writer)
	if m.HasSay(g.fleet.Start) {
		g.heard = append(g.heard, &m.Writer)
	}
}

// newBreakdown sorts the writers into groups, and appends to each one's groups.
func newBreakdown(g Grouping, f *filter, everyone *hostGroup) (*breakdown, error) {
	b := &breakdown{Grouping: g, groups: map[string]*hostGroup{}, room: MaxRows}
	for _, name := range g.By {
		role := f.roles[name]
		b.roles = append(b.roles, role)
		switch role {
		case isTag:
			b.tags = append(b.tags, name)
		case isStatus:
			b.byStatus = true
		case isCounter:
			return nil, question.Errorf("--by counter: counters are never added up; --where counter=NAME picks one")
		}
	}
	b.rest = strings.Join(slices.Repeat([]string{series.Other}, len(b.tags)), valueSeparator)

	template := everyone.fleet
	template.Writers = nil
	template.ChosenBy(g.By, everyone.fleet.Writers)
	if f.hasRole(g.By, isHost, isLabel, isWriter) {
		template.ExpectedHosts = 0
	}
	for _, m := range everyone.members {
		m.groups = append(m.groups, b.join(m, template))
	}
	for _, m := range everyone.members {
		if m.Head.Version == 0 {
			b.includeWherePossible(m)
		}
	}
	return b, nil
}

func (b *breakdown) hasLatency() bool { return !b.CountsOnly && !b.FailingOnly && !b.byStatus }

// join puts a writer in the group that has its values.
func (b *breakdown) join(m *member, template coverage.Fleet) *hostGroup {
	var values []string
	for i, role := range b.roles {
		switch {
		case role == isOrigin:
			values = append(values, template.Origin.String())
		case role.describesWriters():
			values = append(values, role.valueOf(&m.Writer, b.By[i]))
		}
	}
	name := strings.Join(values, valueSeparator)
	if b.groups[name] == nil {
		b.groups[name] = &hostGroup{values: values, fleet: template, rows: map[rowKey][]amounts{}}
	}
	b.groups[name].include(m)
	return b.groups[name]
}

// includeWherePossible puts a writer whose head is gone in every other group that it may belong to.
func (b *breakdown) includeWherePossible(headless *member) {
	if slices.Contains(b.roles, isWriter) {
		return
	}
	byHost := slices.Contains(b.roles, isHost)
	own := headless.groups[len(headless.groups)-1]
	for _, g := range b.groups {
		mayBelong := !byHost || record.HostHash(g.members[0].Head.Host) == headless.HostHash
		if mayBelong && g != own {
			g.include(headless)
		}
	}
}

func (b *breakdown) targetOf(key series.Key) target {
	values := make([]string, len(b.tags))
	for i, tag := range b.tags {
		values[i] = tagValue(key, tag)
	}
	return target{tags: strings.Join(values, valueSeparator), counter: slices.Index(b.Counters, key.Counter())}
}

func (b *breakdown) add(g *hostGroup, p target, more addition) {
	if p.counter < 0 {
		return
	}
	if more.durations != nil {
		if b.hasLatency() {
			b.row(g, rowKey{tags: p.tags})[p.counter].add(more)
		}
		return
	}
	if b.FailingOnly {
		more.counts = ByClass{errorClass: more.counts.Errors()}
	}
	if !b.byStatus {
		if more.counts != (ByClass{}) {
			b.row(g, rowKey{tags: p.tags})[p.counter].add(more)
		}
		return
	}
	for class, n := range more.counts {
		if n > 0 {
			counts := &b.row(g, rowKey{tags: p.tags, class: series.Class(class)})[p.counter].counts
			counts[class] = counter.Plus(counts[class], n)
		}
	}
}

// row returns the amounts of a row, which it makes if there is room.
func (b *breakdown) row(g *hostGroup, key rowKey) []amounts {
	if row := g.rows[key]; row != nil {
		return row
	}
	if b.room <= 0 && key.tags != b.rest {
		b.overflowed = true
		key.tags = b.rest
		return b.row(g, key)
	}
	b.room--
	g.rows[key] = make([]amounts, len(b.Counters))
	return g.rows[key]
}

// valuesOf returns a row's values in the order of By.
func (b *breakdown) valuesOf(g *hostGroup, key rowKey) []string {
	ofWriters := g.values
	ofTags := strings.Split(key.tags, valueSeparator)
	values := make([]string, len(b.roles))
	for i, role := range b.roles {
		switch role {
		case isStatus:
			values[i] = classNames[key.class]
		case isTag:
			values[i] = ofTags[0]
			ofTags = ofTags[1:]
		default:
			values[i] = ofWriters[0]
			ofWriters = ofWriters[1:]
		}
	}
	return values
}
