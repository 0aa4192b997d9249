// Package page sets out answers as a web page: those of a running fleet, and a report of old logs.
//
// It adds nothing up. [OfFleets], [OfProblem] and [OfReport] choose words, links and places for
// what packages show and report have found, and return a document. Package document has the look,
// package chart the geometry, and package server puts fleets' pages on HTTP.
package page

import (
	"net/url"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/output/show"
)

// The parameters that are not a question's.
const (
	sortWord = "sort"
	allWord  = "all"
)

// View is all that a URL says: a question, and how its answer is set out. Its methods return changed copies.
type View struct {
	question.Question
	Order show.Order
	// Expanded is the ID of the table that has all its rows, or "".
	Expanded string

	// defaults are the parameters that hold where a URL does not name them.
	defaults url.Values
}

// Parse returns the view that a URL's parameters ask for. Each word that they lack is as in v, and an
// empty value takes that away. The error is one for which [question.IsBad] holds.
func (v View) Parse(parameters url.Values) (View, error) {
	parsed := View{defaults: v.parameters()}
	given := v.parameters()
	for word, values := range parameters {
		given[word] = values
	}
	parsed.Expanded = given.Get(allWord)
	if name := given.Get(sortWord); name != "" {
		order, err := show.ParseOrder(name)
		if err != nil {
			return parsed, question.Errorf("%s %.80q: %v", sortWord, name, err)
		}
		parsed.Order = order
	}
	given.Del(allWord)
	given.Del(sortWord)
	err := parsed.SetAll(given)
	return parsed, err
}

func (v View) parameters() url.Values {
	parameters := url.Values(v.Parameters())
	if v.Order != "" && v.Order != show.Worst {
		parameters.Set(sortWord, string(v.Order))
	}
	if v.Expanded != "" {
		parameters.Set(allWord, v.Expanded)
	}
	return parameters
}

// query returns what [View.Parse] reads back as the same view.
func (v View) query() url.Values {
	query := v.parameters()
	for word := range v.defaults {
		if !query.Has(word) {
			query.Set(word, "")
		}
	}
	return query
}

// URL is relative, so that the page can be behind a proxy under any path.
func (v View) URL() string { return "?" + v.query().Encode() }

// flags returns the view as the arguments of show.
func (v View) flags() []string {
	flags := v.Flags()
	if order := v.parameters().Get(sortWord); order != "" {
		flags = append(flags, "--"+sortWord, order)
	}
	return flags
}

func (v View) at(moment question.Moment) View {
	v.At = moment
	return v
}

func (v View) now() View { return v.at(question.Moment{}) }

// narrowed returns the view of one value of each of some names. It replaces the conditions on
// those names, since one more with = would widen the question.
func (v View) narrowed(names, values []string) View {
	v.Where = v.Where.Except(names...)
	for i, name := range names {
		v.Where = v.Where.With(question.Is(name, values[i]))
	}
	v.By = slices.DeleteFunc(slices.Clone(v.By), func(name string) bool { return slices.Contains(names, name) })
	v.Expanded = ""
	return v
}

// unasked returns the view of everything, now.
func (v View) unasked() View {
	return View{Question: question.Question{Zone: v.Zone}, defaults: v.defaults}
}
