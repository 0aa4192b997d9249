package show

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/output/screen"
)

// maxReporters is how many the heading names.
const maxReporters = 3

// text gathers the sections of a fleet's screen.
type text struct {
	fleet    *Fleet
	sections []section
	legend   legend
}

func (f *Fleet) sections() []section {
	t := &text{fleet: f, legend: legend{}}
	t.addHeading()
	t.addAbsences(f, "Missing")
	t.addNotes(f.Notes, "")
	if f.Before != nil {
		t.addAbsences(f.Before, "Before, missing")
		isRepeated := func(note string) bool { return slices.Contains(f.Notes, note) }
		t.addNotes(slices.DeleteFunc(slices.Clone(f.Before.Notes), isRepeated), "Before: ")
	}
	legendAt := len(t.sections)

	for i := range f.Traffic {
		t.addTraffic(&f.Traffic[i])
	}
	if !f.isEarly {
		t.addTail()
	}
	return slices.Insert(t.sections, legendAt, t.legend.sections()...)
}

// sectionsAfter returns those that an early answer, which has been printed, did not have.
func (f *Fleet) sectionsAfter(early *Fleet) []section {
	printed := &text{fleet: early, legend: legend{}}
	printed.addAbsences(early, "")
	for i := range early.Traffic {
		printed.addTraffic(&early.Traffic[i])
	}

	wasListed := func(a Absence) bool { return slices.Contains(a.Windows, f.Window) }
	wasNoted := func(note string) bool { return slices.Contains(early.Notes, note) }
	news := *f
	news.Missing = slices.DeleteFunc(slices.Clone(f.Missing), wasListed)
	news.Notes = slices.DeleteFunc(slices.Clone(f.Notes), wasNoted)

	t := &text{fleet: f, legend: legend{}}
	t.addAbsences(&news, "Missing")
	t.addNotes(news.Notes, "")
	legendAt := len(t.sections)
	t.addTail()
	maps.DeleteFunc(t.legend, func(term string, _ bool) bool { return printed.legend[term] })
	return slices.Insert(t.sections, legendAt, t.legend.sections()...)
}

// addTail adds all that follows the traffic.
func (t *text) addTail() {
	t.addCounters()
	t.addTimers()
	t.addSplits()
	t.addKeys()
	t.addHealth()
	t.addOtherAgents()
	t.addRequirements()
}

func (t *text) add(part section) { t.sections = append(t.sections, part) }

// addTable adds nothing for a table with no rows.
func (t *text) addTable(whole screen.Table) {
	if len(whole.Rows) > 0 {
		t.add(table(whole, 0))
	}
}

func (t *text) addHeading() {
	line := t.fleet.Prefix + ": " + t.fleet.Question
	var reporters []string
	for _, w := range t.fleet.Writers {
		if w.Reporter {
			reporters = append(reporters, w.Host)
		}
	}
	reporters = slices.Compact(reporters)
	switch {
	case len(reporters) > maxReporters:
		line += fmt.Sprintf(" (%d reporters)", len(reporters))
	case len(reporters) > 0:
		line += " (reporter: " + strings.Join(reporters, ", ") + ")"
	}
	t.add(section{lines: func(s screen.Screen, _ int) []string {
		if s.Width == 0 { // a script finds the whole question in the first line
			return []string{s.Line(screen.Bold, line)}
		}
		return s.Paragraph(screen.Bold, line)
	}})
}

func (t *text) addNotes(notes []string, lead string) {
	for _, note := range notes {
		t.add(paragraph(screen.Warning, lead+note))
	}
}

// addAbsences adds a list of hosts for each reason, those of the window that is shown first.
func (t *text) addAbsences(f *Fleet, title string) {
	fromShown := map[string][]string{}
	fromOthers := map[string][]string{}
	for _, a := range f.Missing {
		t.legend.add(a.Reason)
		if slices.Contains(a.Windows, f.Window) {
			lead := fmt.Sprintf("%s, %s: ", title, a.Reason)
			fromShown[lead] = append(fromShown[lead], f.absentName(a))
		} else {
			lead := fmt.Sprintf("%s from %s, %s: ", title, strings.Join(a.Windows, " and "), a.Reason)
			fromOthers[lead] = append(fromOthers[lead], f.absentName(a))
		}
	}
	for _, lead := range slices.Sorted(maps.Keys(fromShown)) {
		t.add(list(screen.Bad, lead, fromShown[lead]))
	}
	for _, lead := range slices.Sorted(maps.Keys(fromOthers)) {
		t.add(list(screen.Warning, lead, fromOthers[lead]))
	}
}

// ApplicationNoun returns what the writers of origin app are called.
func (f *Fleet) ApplicationNoun() string {
	if slices.ContainsFunc(f.Writers, func(w Writer) bool { return w.Source != "" }) {
		return "application"
	}
	return "Go service"
}

func (f *Fleet) absentName(a Absence) string {
	name := a.Host
	if a.Origin == record.App.String() {
		name += " (" + f.ApplicationNoun() + ")"
	}
	if slices.Contains(laggingReasons, a.Reason) {
		name += " (" + screen.Seconds(a.LagSeconds) + ")"
	}
	return name
}

// addHealth lists what feeds have refused, since they have no health point to say so.
func (t *text) addHealth() {
	health := screen.Table{Columns: []screen.Column{
		{Title: "FEED"}, {Title: "WHAT"}, {Title: "SINCE ITS START", Number: true},
	}}
	for _, w := range t.fleet.Writers {
		for _, name := range slices.Sorted(maps.Keys(w.Health)) {
			health.Add(w.Host, strings.ReplaceAll(name, "_", " "), screen.Count(w.Health[name]))
		}
	}
	t.addTable(health)
}

// addOtherAgents names those that count no log, and so are in no table.
func (t *text) addOtherAgents() {
	var names []string
	for _, w := range t.fleet.Writers {
		isInTable := w.Origin == record.Log.String() || w.Origin == record.App.String()
		if !isInTable && !w.Stopped {
			names = append(names, w.Host)
		}
	}
	if len(names) == 0 {
		return
	}
	part := list(screen.Plain, "Agents without logs: ", slices.Compact(names))
	part.spare = true
	part.joined = false
	t.add(part)
}

func (t *text) addRequirements() {
	for i, result := range t.fleet.Require {
		style := screen.Bad
		if result.Outcome == question.Holds {
			style = screen.Plain
		}
		part := paragraph(style, result.String())
		part.joined = i > 0
		t.add(part)
	}
}

// number returns the cell for a number, which has a star if it may be wrong.
func (t *text) number(number string, missing int) screen.Cell {
	if missing == 0 {
		return screen.Cell{Text: number}
	}
	t.legend.add(mayBeWrong)
	return screen.Cell{Text: number + "*", Style: screen.Warning}
}
