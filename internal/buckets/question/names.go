package question

import (
	"slices"
	"strings"
	"unicode"
)

// maxListed limits the names that an error offers.
const maxListed = 40

// Spell returns the known name that a person means: the same one, or else one in another letter case.
func Spell(name string, known []string) (spelled string, ok bool) {
	if slices.Contains(known, name) {
		return name, true
	}
	for _, candidate := range known {
		if strings.EqualFold(candidate, name) {
			return candidate, true
		}
	}
	return name, false
}

// Resolve returns the question with each name in Where and By spelled as a known one.
// The error is about the first name that is not known, and lists those that are.
// The other names are spelled all the same.
func (q Question) Resolve(known []string) (Question, error) {
	var firstErr error
	spell := func(word, name string) string {
		spelled, ok := Spell(name, known)
		if !ok && firstErr == nil {
			firstErr = UnknownName(word, name, known)
		}
		return spelled
	}

	var where Filter
	for _, condition := range q.Where {
		where = where.With(condition.renamed(spell("where", condition.Name)))
	}
	var by []string
	for _, name := range q.By {
		name = spell("by", name)
		if !slices.Contains(by, name) {
			by = append(by, name)
		}
	}
	q.Where = where
	q.By = by
	return q, firstErr
}

// UnknownName returns the [*Error] for a name after --where or --by that means nothing.
func UnknownName(word, name string, known []string) error {
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	if len(known) > maxListed {
		known = append(known[:maxListed], "others")
	}
	return Errorf("--%s %.80s: nothing has that name, only %s", word, name, List(known, "and"))
}

// List joins words as a sentence does: "a, b or c".
func List(words []string, conjunction string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	last := len(words) - 1
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}

func isListSeparator(r rune) bool { return r == ',' || unicode.IsSpace(r) }
