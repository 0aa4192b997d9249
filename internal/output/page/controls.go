package page

import (
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/output/page/document"
	"github.com/trailcount/trailcount/internal/output/show"
)

// These are offered as far as the agents' windows reach.
var (
	usualWindows     = []window.Length{60, 5 * 60, 15 * 60, 3600, 6 * 3600}
	usualComparisons = []time.Duration{time.Minute, 5 * time.Minute, 20 * time.Minute, time.Hour, 6 * time.Hour}
)

func durationOf(length window.Length) time.Duration { return time.Duration(length) * time.Second }

// windowOf returns the window that a view is about.
func (s *Site) windowOf(v View) window.Length {
	if v.Window != 0 {
		return v.Window
	}
	return s.Windows.Lengths[0]
}

// controls takes the first fleet, whose times say what else can be asked.
func (s *Site) controls(v View, f *show.Fleet) *document.Controls {
	c := &document.Controls{
		Windows:     s.windowLinks(v),
		Comparisons: s.comparisonLinks(v, f),
		Times:       s.timeLinks(v, f),
		Filters:     filterLinks(v),
		At:          document.Form{Kept: v.query()},
		Filter:      document.Form{Kept: v.query()},
	}
	delete(c.At.Kept, "at")
	if !v.At.IsNow() {
		c.At.Value = f.Time.Format(time.TimeOnly)
	}
	return c
}

func (s *Site) windowLinks(v View) []document.Link {
	current := s.windowOf(v)
	isTooLong := func(length window.Length) bool { return length > s.Windows.Longest() }
	lengths := slices.DeleteFunc(slices.Concat(usualWindows, s.Windows.Lengths), isTooLong)
	lengths = append(lengths, current)
	slices.Sort(lengths)

	var links []document.Link
	for _, length := range slices.Compact(lengths) {
		v.Window = length
		links = append(links, document.Link{Text: length.String(), URL: v.URL(), IsCurrent: length == current})
	}
	return links
}

func (s *Site) comparisonLinks(v View, f *show.Fleet) []document.Link {
	current := v.Compare
	isTooLong := func(d time.Duration) bool { return d > durationOf(s.Windows.Longest()) }
	durations := append(slices.DeleteFunc(slices.Clone(usualComparisons), isTooLong), 0, current)
	slices.Sort(durations)

	var links []document.Link
	for _, d := range slices.Compact(durations) {
		v.Compare = d
		text := question.FormatDuration(d)
		link := document.Link{Text: text, URL: v.URL(), IsCurrent: d == current}
		link.Hint = "Compare with " + text + " before"
		switch {
		case d == 0:
			link.Text = "off"
			link.Hint = ""
		case d != current && f.Time.Add(-d).Before(f.Earliest):
			link.URL = ""
			link.Hint = "That time is not kept"
		}
		links = append(links, link)
	}
	return links
}

func (s *Site) timeLinks(v View, f *show.Fleet) []document.Link {
	length := durationOf(s.windowOf(v))
	earlier := document.Link{Text: "‹", Hint: "One window earlier"}
	if end := f.Time.Add(-length); !end.Add(-v.Compare).Before(f.Earliest) {
		earlier.URL = v.at(question.Instant(end)).URL()
	}
	later := document.Link{Text: "›", Hint: "One window later"}
	if v.At.IsNow() {
		pause := document.Link{
			Text: "Pause",
			URL:  v.at(question.Instant(f.Time)).URL(),
			Hint: "A link to this moment, which stays the same when it is pasted",
		}
		return []document.Link{earlier, later, pause}
	}
	if end := f.Time.Add(length); end.Before(time.Now()) {
		later.URL = v.at(question.Instant(end)).URL()
	}
	return []document.Link{earlier, later, {Text: "Back to now", URL: v.now().URL()}}
}

// filterLinks returns one for each part of the question that can be taken off.
func filterLinks(v View) []document.Link {
	var links []document.Link
	add := func(text string, without View) {
		links = append(links, document.Link{Text: text, URL: without.URL(), Hint: "Remove " + text})
	}
	for _, condition := range v.Where {
		without := v
		without.Where = v.Where.Without(condition)
		add(condition.String(), without)
	}
	if len(v.By) > 0 {
		without := v
		without.By = nil
		add("by "+question.List(v.By, "and"), without)
	}
	for i, requirement := range v.Require {
		without := v
		without.Require = slices.Delete(slices.Clone(v.Require), i, i+1)
		add("require "+requirement.String(), without)
	}
	return links
}
