// Package question holds what a person asks of a fleet or of old logs: which requests
// (where), split how (by), when (window, at, compare), and what must hold (require).
//
// A command's flags and the page's URL parameters have the same names, and both go
// through [Question.Set]. So they share words, limits and errors. The package knows no
// counts: whoever has them applies the [Filter] and checks each [Requirement].
package question

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/window"
)

// The limits on a question's size.
const (
	MaxConditions   = 64
	MaxByNames      = 8
	MaxRequirements = 32
	// MaxTextBytes limits the value of one flag or parameter.
	MaxTextBytes = 4096
)

// The names that mean something without being a tag or a label.
const (
	Host    = "host"
	Origin  = "origin"
	Counter = "counter"
	Status  = "status"
	Route   = "route"
	Path    = "path"
)

// Error says what is wrong with a question, and what would be right. Asking again does not help.
type Error struct{ message string }

func (e *Error) Error() string { return e.message }

// Errorf returns an [*Error].
func Errorf(format string, args ...any) error {
	return &Error{message: fmt.Sprintf(format, args...)}
}

// IsBad reports whether an error is the question's fault.
func IsBad(err error) bool {
	var bad *Error
	return errors.As(err, &bad)
}

// Question is what is asked. The zero value asks about everything, now, in the default window.
// A copy may be changed with [Question.Set] without changing the original.
type Question struct {
	// Window is 0 for the default.
	Window window.Length
	Where  Filter
	By     []string
	At     Moment
	// Compare is how long before to ask the same again, or 0.
	Compare time.Duration
	Require []Requirement
	// Zone is that of a time of day in At. Nil is UTC.
	Zone *time.Location
}

// Words are the names that [Question.Set] takes.
var Words = []string{"window", "where", "by", "at", "compare", "require", "timezone"}

// Set reads the value of one flag or parameter. Those of where, by and require add to what
// was set before. The error is an [*Error], which repeats neither the word nor the value.
func (q *Question) Set(word, value string) error {
	if len(value) > MaxTextBytes {
		return Errorf("it is longer than %d bytes", MaxTextBytes)
	}
	value = strings.TrimSpace(value)
	switch word {
	case "window":
		return q.setWindow(value)
	case "where":
		return q.addCondition(value)
	case "by":
		return q.addBy(value)
	case "at":
		return q.setAt(value)
	case "compare":
		return q.setCompare(value)
	case "require":
		return q.addRequirement(value)
	case "timezone":
		return q.setZone(value)
	}
	return Errorf("a question has only %s", List(Words, "and"))
}

// Setter returns [Question.Set] for one word, in the form that flag.Func takes.
func (q *Question) Setter(word string) func(value string) error {
	return func(value string) error { return q.Set(word, value) }
}

// SetAll reads a URL's parameters. It passes over empty values, which a form sends for a blank field.
func (q *Question) SetAll(parameters map[string][]string) error {
	for _, word := range slices.Sorted(maps.Keys(parameters)) {
		for _, value := range parameters[word] {
			if value == "" {
				continue
			}
			if err := q.Set(word, value); err != nil {
				return Errorf("%.40s %.80q: %v", word, value, err)
			}
		}
	}
	return nil
}

func (q *Question) setWindow(text string) error {
	length, err := ParseDuration(text)
	if err != nil {
		return err
	}
	set, err := window.NewSet([]time.Duration{length}, 0)
	if err != nil {
		return Errorf("%s", strings.TrimPrefix(err.Error(), "windows: "))
	}
	q.Window = set.Longest()
	return nil
}

func (q *Question) addCondition(text string) error {
	condition, err := ParseCondition(text)
	if err != nil {
		return err
	}
	where := q.Where.With(condition)
	if len(where) > MaxConditions {
		return Errorf("a question has at most %d conditions", MaxConditions)
	}
	q.Where = where
	return nil
}

func (q *Question) addBy(list string) error {
	by := slices.Clone(q.By)
	for _, name := range strings.FieldsFunc(list, isListSeparator) {
		if !slices.Contains(by, name) {
			by = append(by, name)
		}
		if len(by) > MaxByNames {
			return Errorf("a question is split by at most %d names", MaxByNames)
		}
	}
	q.By = by
	return nil
}

func (q *Question) setAt(text string) error {
	at, err := ParseMoment(text)
	if err != nil {
		return err
	}
	q.At = at
	return nil
}

func (q *Question) setCompare(text string) error {
	earlier, err := ParseDuration(text)
	if err != nil {
		return err
	}
	if earlier == 0 {
		return Errorf("it must be at least 1s, such as 20m")
	}
	q.Compare = earlier
	return nil
}

func (q *Question) addRequirement(text string) error {
	if len(q.Require) >= MaxRequirements {
		return Errorf("a question has at most %d requirements", MaxRequirements)
	}
	requirement, err := ParseRequirement(text)
	if err != nil {
		return err
	}
	q.Require = append(slices.Clip(q.Require), requirement)
	return nil
}

// LoadZone returns the time zone of a name. It takes UTC and Local in any letter case.
func LoadZone(name string) (*time.Location, error) {
	switch strings.ToLower(name) {
	case "utc":
		name = "UTC"
	case "local":
		name = "Local"
	}
	return time.LoadLocation(name)
}

func (q *Question) setZone(name string) error {
	zone, err := LoadZone(name)
	if err != nil {
		return Errorf("it is not a time zone, such as UTC, Local or Europe/Berlin")
	}
	q.Zone = zone
	return nil
}

// Location returns the question's time zone.
func (q Question) Location() *time.Location {
	if q.Zone == nil {
		return time.UTC
	}
	return q.Zone
}
