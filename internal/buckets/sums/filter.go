package sums

import (
	"maps"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
)

// role is what a name in a filter or a grouping stands for.
type role int

const (
	// isTag is also the role of something that is ranked, and of a name that is not known.
	isTag role = iota
	isStatus
	isCounter
	isOrigin
	isLabel
	isHost
	isWriter
)

var builtInRoles = map[string]role{
	question.Status:  isStatus,
	question.Counter: isCounter,
	question.Origin:  isOrigin,
	question.Host:    isHost,
	ByWriter:         isWriter,
}

// classNames are the values of status.
var classNames = [series.Classes]string{"other", "1xx", "2xx", "3xx", "4xx", "5xx"}

// roles returns the role of each name that is no tag. Among its own origin's writers, a user's
// tag wins over any other meaning. So an application's tag "status" leaves the logs their classes.
func (q *Query) roles() map[string]role {
	roles := maps.Clone(builtInRoles)
	for _, label := range q.Names.Labels {
		roles[label] = isLabel
	}
	for _, tags := range q.Names.Tags[q.Origin] {
		for _, tag := range tags {
			delete(roles, tag)
		}
	}
	// A value that is no class is then meant for the other origin's tag, and is no mistake.
	isTagElsewhere := slices.Contains(q.Names.AllTags(), question.Status)
	if isTagElsewhere && slices.ContainsFunc(q.Where.Only(question.Status), namesNoClass) {
		delete(roles, question.Status)
	}
	return roles
}

func namesNoClass(c question.Condition) bool { return !slices.Contains(classNames[:], c.Value) }

// describesWriters reports whether all of a writer's counts have the same value for a name with the role.
func (r role) describesWriters() bool {
	return r == isOrigin || r == isLabel || r == isHost || r == isWriter
}

// valueOf returns a writer's value for a name whose role describes writers.
func (r role) valueOf(w *coverage.Writer, name string) string {
	switch r {
	case isOrigin:
		return w.Head.Origin.String()
	case isLabel:
		return w.Head.Labels.Value(name)
	case isWriter:
		return w.Head.Writer.String()
	default:
		return w.Host()
	}
}

// filter is a query's conditions, sorted by what they apply to.
type filter struct {
	where question.Filter
	roles map[string]role
	// writerNames and tags are the names that have conditions, of those roles.
	writerNames, tags []string
	// byStatus is set if there is a condition on the status, and classes has those that pass.
	byStatus bool
	classes  [series.Classes]bool
}

func newFilter(q *Query) (filter, error) {
	where := q.Where
	f := filter{where: where, roles: q.roles()}
	for _, name := range where.Names() {
		switch role := f.roles[name]; {
		case role.describesWriters():
			f.writerNames = append(f.writerNames, name)
		case role == isTag:
			f.tags = append(f.tags, name)
		case role == isStatus:
			f.byStatus = true
		}
	}
	for class, name := range classNames {
		f.classes[class] = !f.byStatus || where.Allows(question.Status, name)
	}
	for _, c := range where {
		if f.roles[c.Name] == isStatus && namesNoClass(c) {
			return filter{}, question.Errorf("--where %.80s: a status is a class, such as 5xx. "+
				"For one code, give the agents --tags code, and ask for code=503", c)
		}
	}
	return f, nil
}

// hasRole reports whether any of some names has one of some roles.
func (f *filter) hasRole(names []string, roles ...role) bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(roles, f.roles[name]) })
}

// allowsWriter errs on the side of a writer whose head is gone, so that it is missed.
func (f *filter) allowsWriter(w *coverage.Writer, origin record.Origin) bool {
	for _, name := range f.writerNames {
		role := f.roles[name]
		var allowed bool
		switch {
		case role == isOrigin:
			allowed = f.where.Allows(name, origin.String())
		case w.Head.Version > 0:
			allowed = f.where.Allows(name, role.valueOf(w, name))
		default:
			allowed = role != isHost || f.mayAllowHost(w.HostHash)
		}
		if !allowed {
			return false
		}
	}
	return true
}

// mayAllowHost reports whether a host of which only the hash is known may pass.
func (f *filter) mayAllowHost(hash uint32) bool {
	anyChosen := false
	for _, c := range f.where.Only(question.Host) {
		if c.Negated {
			continue
		}
		if record.HostHash(c.Value) == hash || c.Value == series.Unknown {
			return true
		}
		anyChosen = true
	}
	return !anyChosen
}

func (f *filter) allowsCounter(name string) bool { return f.where.Allows(question.Counter, name) }

func (f *filter) allowsSeries(key series.Key) bool {
	for _, tag := range f.tags {
		if !f.where.Allows(tag, tagValue(key, tag)) {
			return false
		}
	}
	return f.allowsCounter(key.Counter())
}

// allowsOnlyErrors reports whether the class 5xx passes, and no other.
func (f *filter) allowsOnlyErrors() bool {
	var only [series.Classes]bool
	only[errorClass] = true
	return f.classes == only
}

// onlyValue returns the value for a tag that the filter leaves, if it leaves just one.
func (f *filter) onlyValue(tag string) (value string, ok bool) {
	chosen := slices.DeleteFunc(f.where.Only(tag), func(c question.Condition) bool { return c.Negated })
	if len(chosen) != 1 || chosen[0].IsPattern() {
		return "", false
	}
	return chosen[0].Value, true
}

// seriesNames returns the names of the conditions that only some ways of storing counts can apply.
func (f *filter) seriesNames() []string {
	if f.byStatus {
		return append(slices.Clip(f.tags), question.Status)
	}
	return f.tags
}

// tagValue returns "" if the series lacks the tag.
func tagValue(key series.Key, tag string) string {
	for name, value := range key.Tags {
		if name == tag {
			return value
		}
	}
	return ""
}
