package appkeys

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/mempool"
)

// perSecondKey tells the keys of layout [PerSecond], which are no counters by themselves.
var perSecondKey = regexp.MustCompile(`_\d{10}$`)

// Match is a key, and the pattern or the template that stands for it. A key that
// is listed by name is its own By.
type Match struct {
	Key, By Key
	series  series.Key
}

// Tags yields those that a template makes of the key's name.
func (m Match) Tags(yield func(name, value string) bool) { m.series.Tags(yield) }

func compareMatches(a, b Match) int {
	return cmp.Or(cmp.Compare(a.Key.Prefix, b.Key.Prefix), cmp.Compare(a.Key.Name, b.Key.Name))
}

// pattern is a pattern or a template, ready to match stored keys.
type pattern struct {
	Key
	matcher *regexp.Regexp
	// tags are a template's, and literalBytes is the length of its text outside them.
	tags         []string
	literalBytes int
}

func compilePattern(k Key) pattern {
	p := pattern{Key: k}
	literals := strings.Split(k.Name, "*")
	wildcard := ".*"
	if k.Layout == Template {
		literals = placeholder.Split(k.Name, -1)
		wildcard = "(.+?)"
		p.tags = tagNames(k.Name)
		p.literalBytes = len(strings.Join(literals, ""))
	}
	literals[0] = mempool.Key(k.Prefix, literals[0])
	for i, literal := range literals {
		literals[i] = regexp.QuoteMeta(literal)
	}
	p.matcher = regexp.MustCompile("^" + strings.Join(literals, wildcard) + "$")
	return p
}

// match returns what a key in memcached is to the pattern, if anything.
func (p pattern) match(stored string) (Match, bool) {
	if !strings.HasPrefix(stored, p.Prefix) {
		return Match{}, false
	}
	groups := p.matcher.FindStringSubmatch(stored)
	if groups == nil || perSecondKey.MatchString(stored) {
		return Match{}, false
	}
	k, err := NewKey(p.Prefix, strings.TrimPrefix(stored, mempool.Key(p.Prefix, "")), "")
	if err != nil || k.IsPattern() {
		return Match{}, false
	}
	m := Match{Key: k, By: p.Key, series: k.series()}
	if p.Layout == Template {
		tags := map[string]string{}
		for i, name := range p.tags {
			tags[name] = groups[i+1]
		}
		m.series, _ = series.New(string(p.series()), tags) // NewTemplate has checked the names
	}
	return m, true
}

// patterns are in the order in which they get to claim a key: first the templates,
// those with the most text before the others.
type patterns []pattern

func (c *Config) patterns() patterns {
	var list patterns
	for _, k := range c.Keys {
		if k.IsPattern() {
			list = append(list, compilePattern(k))
		}
	}
	slices.SortStableFunc(list, func(a, b pattern) int { return cmp.Compare(b.literalBytes, a.literalBytes) })
	return list
}

func (ps patterns) hasTemplate() bool {
	return slices.ContainsFunc(ps, func(p pattern) bool { return p.Layout == Template })
}

// match returns what a key in memcached counts as: at most one key under each prefix.
func (ps patterns) match(stored string) []Match {
	var matches []Match
	for _, p := range ps {
		claimed := slices.ContainsFunc(matches, func(m Match) bool { return m.Key.Prefix == p.Prefix })
		if claimed {
			continue
		}
		if m, ok := p.match(stored); ok {
			matches = append(matches, m)
		}
	}
	return matches
}

// claim returns the match of a key, if it has one.
func (ps patterns) claim(k Key) (Match, bool) {
	for _, m := range ps.match(k.stored()) {
		if m.Key == k {
			return m, true
		}
	}
	return Match{}, false
}
