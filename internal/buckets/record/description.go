package record

import (
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/series"
)

// A head is sent each second, so what it says of its writer stays short.
const (
	// MaxLabels limits the labels of a host.
	MaxLabels = 16
	// MaxHealthFields limits the health fields in a head.
	MaxHealthFields = 16

	maxExclusionText = 120
)

// builtinNames mean something else than a label in a question.
var builtinNames = []string{"host", "origin", "status", "counter"}

// Label is one fact about a host, such as its zone.
type Label struct{ Name, Value string }

// Labels describe a host. They are in order of name.
type Labels []Label

// NewLabels checks the option labels.
func NewLabels(values map[string]string) (Labels, error) {
	if len(values) > MaxLabels {
		return nil, fmt.Errorf("labels: %d given, the limit is %d", len(values), MaxLabels)
	}
	var labels Labels
	for _, name := range slices.Sorted(maps.Keys(values)) {
		label := Label{Name: name, Value: values[name]}
		if err := label.validate(); err != nil {
			return nil, fmt.Errorf("labels: %w", err)
		}
		labels = append(labels, label)
	}
	return labels, nil
}

func (l Label) validate() error {
	switch {
	case !series.IsClean(l.Name) || strings.ContainsAny(l.Name, " ,=!+"):
		return fmt.Errorf(
			"the name %.80q must be 1 to 255 bytes of printable text, with no space and none of \\,=!+", l.Name)
	case slices.Contains(builtinNames, strings.ToLower(l.Name)):
		return fmt.Errorf("the name %q is built in: choose one that is not among %v", l.Name, builtinNames)
	case strings.Contains(l.Value, "${"): // every host would have the same value
		return fmt.Errorf("%s: %.80q names an environment variable that is not set", l.Name, l.Value)
	case !series.IsClean(l.Value):
		return fmt.Errorf(
			"%s: the value %.80q must be 1 to 255 bytes of printable text, with no backslash", l.Name, l.Value)
	}
	return nil
}

// RefuseTags fails if a label has the name of one of some tags.
func (l Labels) RefuseTags(tags []string) error {
	for _, tag := range tags {
		if l.Has(tag) {
			return fmt.Errorf("labels: %q is the name of a tag too, and a question could not tell the two apart", tag)
		}
	}
	return nil
}

// Has reports whether there is a label with a name.
func (l Labels) Has(name string) bool {
	return slices.ContainsFunc(l, func(label Label) bool { return label.Name == name })
}

// Value returns that of a label, or [series.Unknown] if there is none.
func (l Labels) Value(name string) string {
	for _, label := range l {
		if label.Name == name {
			return label.Value
		}
	}
	return series.Unknown
}

// HealthField is a number that a source shows about itself, such as how many values it has refused.
type HealthField struct {
	Name  string
	Value int64
}

// Exclusion says which requests a writer leaves out. The zero value is that of a
// writer which does not say.
type Exclusion struct {
	Stated   bool
	Checksum uint32
	// Text has the patterns, for a person. It is cut short if they are many, and empty if there are none.
	Text string
}

// NewExclusion returns that of the option exclude, in which order and repeats mean nothing.
func NewExclusion(patterns []string) Exclusion {
	patterns = slices.Compact(slices.Sorted(slices.Values(patterns)))
	e := Exclusion{Stated: true, Checksum: crc32.ChecksumIEEE([]byte(strings.Join(patterns, "\n")))}
	if len(patterns) == 0 {
		return e
	}
	e.Text = series.Clean(strings.Join(patterns, " "))
	if len(e.Text) > maxExclusionText {
		e.Text = strings.ToValidUTF8(e.Text[:maxExclusionText], "") + "…"
	}
	return e
}
