package page

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/output/page/document"
	"github.com/trailcount/trailcount/internal/output/show"
)

// Refresh is how often a page of the present is brought up to date.
const Refresh = 2 * time.Second

// Site is what all the pages of one server have in common.
type Site struct {
	// Prefixes are those of the blocks, and Windows those of the first.
	Prefixes []string
	Windows  window.Set
	// Flags tell another command where the fleet is. They must hold no secret.
	Flags []string
}

// Answer is a block's fleet, or why there is none.
type Answer struct {
	Prefix string
	Fleet  show.Fleet
	Err    error
}

// Options returns what a viewer must be asked for, to fill a view's page.
func Options(v View) show.Options {
	return show.Options{Order: v.Order, Tables: true, Timeline: true, OneWindow: true}
}

// OfFleets returns the page of a view, with a part for each answer.
func (s *Site) OfFleets(v View, answers []Answer) *document.Document {
	d := s.frame(v)
	d.Command = s.command("show", v.flags()...)
	for i := range answers {
		answer := &answers[i]
		if answer.Err != nil {
			d.Parts = append(d.Parts, s.problem(v, answer.Err))
			continue
		}
		p := &fleetPart{site: s, view: v, fleet: &answer.Fleet, legend: map[string]bool{}}
		if i > 0 {
			p.idPrefix = fmt.Sprintf("block%d-", i+1)
		}
		d.Parts = append(d.Parts, p.build())
		if d.Controls == nil {
			s.addControls(d, v, p.fleet)
		}
	}
	if len(answers) > 1 {
		for i := range d.Parts {
			d.Parts[i].Verdict = answers[i].Prefix + ": " + d.Parts[i].Verdict
		}
	}
	d.Title = d.Parts[0].Verdict + " · " + d.Title
	return d
}

func (s *Site) frame(v View) *document.Document {
	subject := strings.Join(s.Prefixes, ", ")
	d := &document.Document{Title: subject + " · trailcount", Subject: subject, Home: "."}
	if v.At.IsNow() {
		d.Refresh = Refresh
	}
	return d
}

func (s *Site) addControls(d *document.Document, v View, f *show.Fleet) {
	d.Controls = s.controls(v, f)
	d.Status = "Paused at " + f.Time.Format(time.TimeOnly+" MST")
	if v.At.IsNow() {
		d.Status = "Live, as of " + f.Time.Format(time.TimeOnly+" MST")
	}
	v.Expanded = ""
	d.Links = []document.Link{
		{Text: "Link to this moment", URL: v.at(question.Instant(f.Time)).URL()},
		{Text: "JSON", URL: "api/show" + v.URL()},
	}
}

func (s *Site) command(name string, flags ...string) string {
	return question.CommandLine(slices.Concat([]string{"trailcount", name}, s.Flags, flags))
}

// fleetPart sets out one fleet.
type fleetPart struct {
	site  *Site
	view  View
	fleet *show.Fleet
	// idPrefix tells the tables of one block from those of another.
	idPrefix string
	// legend has the signs and words that have been used, for [show.Explain].
	legend map[string]bool
}

func (p *fleetPart) build() document.Part {
	if p.fleet.IsEmpty() {
		return p.empty()
	}
	part := document.Part{Question: capitalized(p.fleet.Question), Notes: p.notes()}
	part.Tone, part.Verdict = p.verdict()
	for i := range p.fleet.Traffic {
		part.Sections = append(part.Sections, p.trafficSection(&p.fleet.Traffic[i]))
	}
	if section := p.counterSection(); len(section.Shelves) > 0 {
		part.Sections = append(part.Sections, section)
	}
	for _, absence := range p.fleet.Missing {
		p.legend[absence.Reason] = true
	}
	for term := range p.legend {
		part.Legend = append(part.Legend, show.Explain(term))
	}
	slices.Sort(part.Legend)
	return part
}

func (p *fleetPart) notes() []string {
	notes := slices.Clone(p.fleet.Notes)
	if before := p.fleet.Before; before != nil {
		if sentence := missingSentence(before); sentence != "" {
			notes = append(notes, "Before: "+sentence)
		}
		for _, note := range before.Notes {
			if !slices.Contains(p.fleet.Notes, note) {
				notes = append(notes, "Before: "+note)
			}
		}
	}
	for _, result := range p.fleet.Require {
		notes = append(notes, result.String())
	}
	return notes
}

// trafficTitle is "" for the logs, if no application is on the page too.
func (p *fleetPart) trafficTitle(t *show.Traffic) string {
	switch {
	case t.Origin == record.App.String():
		return capitalized(p.fleet.ApplicationNoun()) + "s"
	case len(p.fleet.Traffic) > 1 && p.fleet.Traffic[1].Total.Requests != nil:
		return "Access logs"
	}
	return ""
}

func (p *fleetPart) trafficSection(t *show.Traffic) document.Section {
	before := p.fleet.TrafficBefore(t.Origin)
	section := document.Section{Title: p.trafficTitle(t)}
	if t.Total.Requests != nil || t.Total.Latency != nil {
		section.Figures = p.figures(t, before)
	}
	if len(t.Timeline) > 0 {
		section.Charts = p.trafficCharts(t)
	}

	var hosts document.Shelf
	if slices.ContainsFunc(t.Hosts, func(h show.Host) bool { return h.State != show.Unknown }) {
		hosts.Tables = []document.Table{p.hostTable(t, before)}
	}
	asked := document.Shelf{Tables: p.askedTables(t, before)}
	var tags, labels document.Shelf
	tags.Tables, labels.Tables = p.nameTables(t, before)
	tops := document.Shelf{Tables: p.topTables(t, before), IsNarrow: len(t.Tops) > 0}
	section.Shelves = []document.Shelf{asked, hosts, tags, labels, tops}
	if t.Total.Requests == nil { // under a filter on what is only ranked, the top items are the answer
		section.Shelves = []document.Shelf{tops, asked, hosts, tags, labels}
	}
	section.Shelves = slices.DeleteFunc(section.Shelves, func(s document.Shelf) bool { return len(s.Tables) == 0 })
	return section
}

func capitalized(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}
