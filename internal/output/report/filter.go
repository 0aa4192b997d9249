package report

import (
	"bytes"
	"net/netip"
	"regexp"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/source/logcount"
)

// longestShown is the length beyond which a value is cut where it is shown.
const longestShown = 255

var (
	statusValue = regexp.MustCompile(`^([1-5]xx|other|0|[1-9][0-9]{0,2})$`)
	codeValue   = regexp.MustCompile(`^(0|[1-9][0-9]{0,2})$`)
)

// test is the conditions on one name. A condition names a line's value either as
// it was logged or as the report shows it, so that both "-" and "unknown" find a dash.
type test struct {
	name  logcount.Name
	asked question.Filter
	// wanted has the values after =, and unwanted those after !=. No condition of either is negated.
	wanted, unwanted question.Filter
}

// newTests returns a test for each of the names that a question's filter has.
func newTests(q question.Question, names []logcount.Name, routes []string) ([]test, error) {
	q.By = nil
	q, err := q.Resolve(spellings(names))
	if err != nil {
		return nil, err
	}
	var tests []test
	for _, spelled := range q.Where.Names() {
		t := test{asked: q.Where.Only(spelled)}
		for _, name := range names {
			if name.Name == spelled {
				t.name = name
			}
		}
		for _, condition := range t.asked.AmongRoutes(routes) {
			if err := t.add(condition); err != nil {
				return nil, err
			}
		}
		tests = append(tests, t)
	}
	return tests, nil
}

func (t *test) add(condition question.Condition) error {
	if !t.name.IsField() {
		if err := checkValue(condition); err != nil {
			return err
		}
	}
	values := &t.wanted
	if condition.Negated {
		values = &t.unwanted
	}
	condition.Negated = false
	*values = values.With(condition)
	if !t.name.IsField() {
		condition.Value = inShownCase(condition)
		*values = values.With(condition)
	}
	return nil
}

// checkValue refuses a value that no line could have, where that can be told.
func checkValue(c question.Condition) error {
	switch {
	case c.Name == question.Status && !statusValue.MatchString(c.Value):
		return question.Errorf("--where %.80s: a status is a class, such as 5xx or other, or a code, such as 503", c)
	case c.Name == "code" && !codeValue.MatchString(c.Value):
		return question.Errorf("--where %.80s: a code is a number, such as 503. For a class, write status=5xx", c)
	case c.Name == question.Path && strings.Contains(c.Value, "?"):
		return question.Errorf("--where %.80s: a path has no query. Name a field that has it, such as $request_uri", c)
	case c.Name == client && isNetwork(c.Value):
		return question.Errorf("--where %.80s: a client is one address, and not a network", c)
	}
	return nil
}

func isNetwork(text string) bool {
	_, err := netip.ParsePrefix(text)
	return err == nil
}

// inShownCase returns a condition's value in the letter case that the report shows such values in.
func inShownCase(c question.Condition) string {
	switch c.Name {
	case "vhost":
		return strings.ToLower(c.Value)
	case "method":
		return strings.ToUpper(c.Value)
	}
	return c.Value
}

// allows reports whether the last line passes all the tests.
func (p *picker) allows(line *logcount.Line) bool {
	for i := range p.tests {
		t := &p.tests[i]
		if len(t.wanted) > 0 && !t.names(t.wanted, line) {
			return false
		}
		if len(t.unwanted) > 0 && t.names(t.unwanted, line) {
			return false
		}
	}
	return true
}

// names reports whether one of some conditions names the last line's value.
func (t *test) names(conditions question.Filter, line *logcount.Line) bool {
	exact := line.Exact(&t.name)
	if conditions.AllowsBytes(t.name.Name, exact) {
		return true
	}
	if len(exact) > longestShown {
		return false
	}
	shown := line.Shown(&t.name)
	return !bytes.Equal(shown, exact) && conditions.AllowsBytes(t.name.Name, shown)
}
