package appkeys

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/mempool"
)

// separators are left out of a counter's name where they border on a tag.
const separators = "_-.:/"

var (
	placeholder = regexp.MustCompile(`\{([^{}]*)\}`)
	// perSecondKey tells the keys of the other layout, which are no counters by themselves.
	perSecondKey = regexp.MustCompile(`_\d{10}$`)
)

// NewTemplate checks a template, such as "orders_{country}", and its bucket's options.
func NewTemplate(prefix, text, layout string) (Key, error) {
	k := Key{prefix, text, Template}
	refuse := func(why string) (Key, error) { return k, fmt.Errorf("templates: %.260q %s", text, why) }
	plain, err := NewKey(prefix, placeholder.ReplaceAllString(text, "x"), layout)
	literals, tags := placeholder.Split(text, -1), tagNames(text)
	switch {
	case plain.Layout == PerSecond:
		return refuse(fmt.Sprintf("needs layout %q; list %s keys by name", Total, PerSecond))
	case strings.ContainsAny(strings.Join(literals, ""), "{}"):
		return refuse("has a brace that is not part of a {tag}")
	case len(tags) == 0:
		return refuse("has no {tag}: list a plain key under keys")
	case strings.Contains(text, "*"):
		return refuse("has a *: write a {tag} in its place")
	case strings.Contains(text, "${"):
		return refuse("names an environment variable that is not set")
	case err != nil:
		return refuse("cannot be used: " + err.Error())
	case len(tags) > series.MaxTags:
		return refuse(fmt.Sprintf("has %d tags, the limit is %d", len(tags), series.MaxTags))
	case slices.Contains(literals[1:len(literals)-1], ""):
		return refuse("has two tags with no text between them")
	case k.Counter() == "":
		return refuse("has no text to name its counter by, as orders in orders_{country}")
	}
	for i, tag := range tags {
		if _, err := series.New(k.Counter(), map[string]string{tag: ""}); err != nil {
			return refuse("cannot be used: " + err.Error())
		} else if strings.Contains(tag, " ") {
			return refuse("has a space in a tag's name")
		} else if slices.Contains(tags[:i], tag) {
			return refuse("has the tag " + tag + " twice")
		}
	}
	return k, nil
}

func tagNames(template string) (names []string) {
	for _, match := range placeholder.FindAllStringSubmatch(template, -1) {
		names = append(names, match[1])
	}
	return names
}

func templateCounter(template string) string {
	var words []string
	for _, literal := range placeholder.Split(template, -1) {
		if word := strings.Trim(literal, separators); word != "" {
			words = append(words, word)
		}
	}
	return strings.Join(words, "_")
}

// pattern is a pattern or a template, ready to match stored keys.
type pattern struct {
	Key
	matcher *regexp.Regexp
	tags    []string
	// weight is the length of a template's own text. The heaviest that matches a key has it.
	weight int
}

// patterns are in the order in which they get to claim a key.
type patterns []pattern

func (c *Config) patterns() (list patterns) {
	for _, k := range c.Keys {
		if !k.IsPattern() {
			continue
		}
		p, literals, between := pattern{Key: k}, strings.Split(k.Name, "*"), ".*"
		if k.Layout == Template {
			literals, between = placeholder.Split(k.Name, -1), "(.+?)"
			p.tags, p.weight = tagNames(k.Name), len(strings.Join(literals, ""))
		}
		for i, literal := range literals {
			literals[i] = regexp.QuoteMeta(literal)
		}
		p.matcher = regexp.MustCompile("^" + regexp.QuoteMeta(mempool.Key(k.Prefix, "")) + strings.Join(literals, between) + "$")
		list = append(list, p)
	}
	slices.SortStableFunc(list, func(a, b pattern) int { return cmp.Compare(b.weight, a.weight) })
	return list
}

// Match is a key that a pattern or a template stands for.
type Match struct {
	Key, By Key
	series  series.Key
}

// Tags yields those that a template makes of the key's name.
func (m Match) Tags(yield func(name, value string) bool) { m.series.Tags(yield) }

// match returns the keys that a stored key is: at most one under each prefix.
func (ps patterns) match(stored string) (matches []Match) {
	for _, p := range ps {
		if !strings.HasPrefix(stored, p.Prefix) || slices.ContainsFunc(matches, func(m Match) bool { return m.Key.Prefix == p.Prefix }) {
			continue
		}
		values := p.matcher.FindStringSubmatch(stored)
		if values == nil || perSecondKey.MatchString(stored) {
			continue
		}
		k, err := NewKey(p.Prefix, stored[len(p.Prefix)+1:], "")
		if err != nil || k.IsPattern() {
			continue
		}
		m := Match{k, p.Key, k.series()}
		if p.Layout == Template {
			tags := map[string]string{}
			for i, name := range p.tags {
				tags[name] = values[i+1]
			}
			m.series, _ = series.New(string(p.series()), tags) // NewTemplate has checked the names
		}
		matches = append(matches, m)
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
