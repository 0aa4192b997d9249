package appkeys

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/series"
)

// separators are left out of a counter's name where they border on a tag.
const separators = "_-.:/"

// placeholder is a {tag} in a template.
var placeholder = regexp.MustCompile(`\{([^{}]*)\}`)

// NewTemplate checks a template, such as "orders_{country}", and its bucket's options.
func NewTemplate(prefix, text, layout string) (Key, error) {
	k := Key{Prefix: prefix, Name: text, Layout: Template}
	if err := checkTemplate(k, layout); err != nil {
		return k, fmt.Errorf("templates: %.260q %w", text, err)
	}
	return k, nil
}

// checkTemplate returns an error that reads on from the template's text.
func checkTemplate(k Key, layout string) error {
	example, exampleErr := NewKey(k.Prefix, placeholder.ReplaceAllString(k.Name, "x"), layout)
	literals := placeholder.Split(k.Name, -1)
	tags := tagNames(k.Name)
	switch {
	case example.Layout == PerSecond:
		return fmt.Errorf("needs layout %q; list %s keys by name", Total, PerSecond)
	case strings.ContainsAny(strings.Join(literals, ""), "{}"):
		return errors.New("has a brace that is not part of a {tag}")
	case len(tags) == 0:
		return errors.New("has no {tag}: list a plain key under keys")
	case strings.Contains(k.Name, "*"):
		return errors.New("has a *: write a {tag} in its place")
	case strings.Contains(k.Name, "${"):
		return errors.New("names an environment variable that is not set")
	case exampleErr != nil:
		return fmt.Errorf("cannot be used: %w", exampleErr)
	case len(tags) > series.MaxTags:
		return fmt.Errorf("has %d tags, the limit is %d", len(tags), series.MaxTags)
	case slices.Contains(literals[1:len(literals)-1], ""):
		return errors.New("has two tags with no text between them")
	case k.Counter() == "":
		return errors.New("has no text to name its counter by, as orders in orders_{country}")
	}
	return checkTagNames(k.Counter(), tags)
}

func checkTagNames(counter string, tags []string) error {
	for i, tag := range tags {
		_, err := series.New(counter, map[string]string{tag: ""})
		switch {
		case err != nil:
			return fmt.Errorf("cannot be used: %w", err)
		case strings.Contains(tag, " "):
			return errors.New("has a space in a tag's name")
		case slices.Contains(tags[:i], tag):
			return fmt.Errorf("has the tag %s twice", tag)
		}
	}
	return nil
}

func tagNames(template string) []string {
	var names []string
	for _, match := range placeholder.FindAllStringSubmatch(template, -1) {
		names = append(names, match[1])
	}
	return names
}

// templateCounter names a counter by the text outside a template's braces.
func templateCounter(template string) string {
	var words []string
	for _, literal := range placeholder.Split(template, -1) {
		if word := strings.Trim(literal, separators); word != "" {
			words = append(words, word)
		}
	}
	return strings.Join(words, "_")
}
