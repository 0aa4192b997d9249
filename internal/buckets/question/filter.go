package question

import (
	"regexp"
	"slices"
	"strings"
)

// Condition is NAME=VALUE or NAME!=VALUE. Make one with [ParseCondition] or [Is].
type Condition struct {
	Name    string
	Value   string
	Negated bool

	// pattern is set if Value stands for more than its own text.
	pattern *pattern
}

var statusValue = regexp.MustCompile(`^([1-5]xx|[0-9]{1,3}|other)$`)

// ParseCondition reads the value of --where.
func ParseCondition(text string) (Condition, error) {
	name, value, found := strings.Cut(text, "=")
	name, negated := strings.CutSuffix(name, "!")
	name = strings.TrimSpace(name)
	value = strings.TrimSpace(value)
	switch {
	case strings.ContainsAny(name, "<>"):
		return Condition{}, Errorf("write NAME=VALUE or NAME!=VALUE; a limit such as p99<300ms goes in --require")
	case !found || name == "" || strings.HasSuffix(name, "!"):
		return Condition{}, Errorf("write NAME=VALUE or NAME!=VALUE, such as route=/checkout")
	case strings.HasPrefix(value, "=") || strings.HasPrefix(value, "~/"):
		return Condition{}, Errorf("write NAME=VALUE or NAME!=VALUE: there is no == and no =~")
	}
	return Condition{Value: value, Negated: negated}.renamed(name), nil
}

// Is returns the condition for one value that was shown, such as a row that was clicked.
func Is(name, value string) Condition {
	if name == Path && len(value) > 1 && strings.HasSuffix(value, "/") {
		value += endOfPath
	}
	return Condition{Value: value}.renamed(name)
}

// renamed returns the condition with a name, which decides how its value is read.
func (c Condition) renamed(name string) Condition {
	c.Name = name
	c.pattern = nil
	switch name {
	case Route, Path:
		c.pattern = parsePattern(c.Value, name == Route)
	case Status:
		if lower := strings.ToLower(c.Value); statusValue.MatchString(lower) {
			c.Value = lower
		}
	}
	return c
}

// String returns the condition as --where takes it.
func (c Condition) String() string {
	if c.Negated {
		return c.Name + "!=" + c.Value
	}
	return c.Name + "=" + c.Value
}

// IsPattern reports whether the condition's value stands for several routes or paths.
func (c Condition) IsPattern() bool { return c.pattern != nil }

// IsStatusClass reports whether the condition is on the status, with a value from 1xx to 5xx.
func (c Condition) IsStatusClass() bool {
	isClass := len(c.Value) == 3 && c.Value[1:] == "xx" && c.Value[0] >= '1' && c.Value[0] <= '5'
	return isClass && c.Name == Status
}

type text interface{ string | []byte }

// matches reports whether a value is one that a condition names, negated or not.
// A class of status, such as 5xx, names each of its codes.
func matches[T text](c *Condition, value T) bool {
	if c.Name == Route && strings.HasPrefix(c.Value, "/") {
		value = withoutMethod(value)
	}
	switch {
	case string(value) == c.Value:
		return true
	case c.pattern != nil:
		return matchesPattern(c.pattern, value)
	}
	return len(value) == 3 && c.IsStatusClass() && value[0] == c.Value[0]
}

// withoutMethod returns /cart for a Go service's route "POST /cart", and any other route as it is.
func withoutMethod[T text](route T) T {
	end := 0
	for end < len(route) && 'A' <= route[end] && route[end] <= 'Z' {
		end++
	}
	hasMethod := end > 0 && end+1 < len(route) && route[end] == ' ' && route[end+1] == '/'
	if hasMethod {
		return route[end+1:]
	}
	return route
}

// Filter is the conditions of a question. Those with one name and = mean either, and all
// else must hold together. The empty filter allows everything. No method changes a filter.
type Filter []Condition

// Allows reports whether a value passes the conditions on its name.
func (f Filter) Allows(name, value string) bool { return allows(f, name, value) }

// AllowsBytes is [Filter.Allows] for a part of a log's line. It allocates nothing.
func (f Filter) AllowsBytes(name string, value []byte) bool { return allows(f, name, value) }

func allows[T text](f Filter, name string, value T) bool {
	hasChoices := false
	chosen := false
	for i := range f {
		condition := &f[i]
		switch {
		case condition.Name != name:
		case !condition.Negated:
			hasChoices = true
			chosen = chosen || matches(condition, value)
		case matches(condition, value):
			return false
		}
	}
	return chosen || !hasChoices
}

// Names returns each name that has a condition, in the order in which they were given.
func (f Filter) Names() []string {
	var names []string
	for _, condition := range f {
		if !slices.Contains(names, condition.Name) {
			names = append(names, condition.Name)
		}
	}
	return names
}

// Has reports whether a name has a condition.
func (f Filter) Has(name string) bool {
	return slices.ContainsFunc(f, func(c Condition) bool { return c.Name == name })
}

// Only returns the conditions on some names.
func (f Filter) Only(names ...string) Filter {
	return slices.DeleteFunc(slices.Clone(f), func(c Condition) bool { return !slices.Contains(names, c.Name) })
}

// Except returns the conditions on all other names.
func (f Filter) Except(names ...string) Filter {
	return slices.DeleteFunc(slices.Clone(f), func(c Condition) bool { return slices.Contains(names, c.Name) })
}

// With returns the filter with one more condition, unless it has that already.
func (f Filter) With(added Condition) Filter {
	if slices.ContainsFunc(f, added.equals) {
		return f
	}
	return append(slices.Clip(f), added)
}

// Without returns the filter less one condition.
func (f Filter) Without(removed Condition) Filter {
	return slices.DeleteFunc(slices.Clone(f), removed.equals)
}

func (c Condition) equals(other Condition) bool {
	return c.Name == other.Name && c.Value == other.Value && c.Negated == other.Negated
}

// AmongRoutes returns the filter in which a value that is one of some routes means only
// that route. So where /static/ is a route, route=/static/ leaves out the route /static/img/.
func (f Filter) AmongRoutes(routes []string) Filter {
	pinned := slices.Clone(f)
	for i, condition := range pinned {
		if condition.Name == Route && slices.Contains(routes, condition.Value) {
			pinned[i].pattern = nil
		}
	}
	return pinned
}

// Sentence returns the filter in words: "zone=a or b and route!=/health".
func (f Filter) Sentence() string {
	var clauses []string
	for _, name := range f.Names() {
		var wanted, unwanted []string
		for _, condition := range f.Only(name) {
			if condition.Negated {
				unwanted = append(unwanted, shownValue(condition.Value))
			} else {
				wanted = append(wanted, shownValue(condition.Value))
			}
		}
		if len(wanted) > 0 {
			clauses = append(clauses, name+"="+strings.Join(wanted, " or "))
		}
		for _, value := range unwanted {
			clauses = append(clauses, name+"!="+value)
		}
	}
	return strings.Join(clauses, " and ")
}

func shownValue(value string) string {
	if value == "" || strings.Contains(value, " ") {
		return `"` + value + `"`
	}
	return value
}
