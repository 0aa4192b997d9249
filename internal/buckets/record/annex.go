package record

import (
	"encoding/base64"
	"slices"
	"strings"
)

// annexLead starts the annex, which is stored as the last line of a head's keys.
// The first release ignores that line, where it would refuse a longer head. And
// unlike a record of its own, it can never be out of step with the head.
const annexLead = "~ "

// The sections of an annex. A reader skips those that it does not know, and what
// follows the fields that it knows in a section. So a number stands for one version
// of a section: a layout that changes, other than by growing, takes a new one.
const (
	stateSection     = 1
	abilitiesSection = 2
	pagesSection     = 3

	// Release 0.2.0 skips these.
	labelsSection    = 4
	healthSection    = 5
	exclusionSection = 6
	sourceSection    = 7
)

// AllOff is the Off of a writer whose counts have been withdrawn.
const AllOff = ^uint64(0)

// Annex is the part of a head that the first release does not have.
type Annex struct {
	// FoldsUnmarked is set if the writer keeps no pages of Folds, so that only its counts
	// show whether it has folded any series. That is so of the first release alone.
	FoldsUnmarked bool
	// Retired says that the host has served nothing since the head was written.
	Retired bool
	// Unreadable says that a log cannot be opened, or that its lines cannot be read.
	Unreadable bool
	// Joined is when the writer was first started.
	Joined int64
	// RefilledAt is when it last found that the server had lost its records.
	RefilledAt int64
	// FoldedBefore is set if series were folded before it, with no page of Folds to say which.
	FoldedBefore int64
	// SummariesFrom is KeptFrom for the kinds that are summarized.
	SummariesFrom [2]int64
	// Off has a bit for each Kind that the writer has been told to leave out.
	Off       uint64
	Abilities []Ability

	Labels    Labels
	Health    []HealthField
	Exclusion Exclusion
	// Source names a writer of origin App that is expected back after it stops, such as
	// a StatsD listener, among those of its host. It is empty for a Go service.
	Source string
}

// Ability returns the head's entry for a topic, or nil.
func (a *Annex) Ability(t Topic) *Ability {
	for i := range a.Abilities {
		if a.Abilities[i].Topic == t {
			return &a.Abilities[i]
		}
	}
	return nil
}

// Lacks reports whether the writer may have counted something without a topic, in a second or later.
func (a *Annex) Lacks(t Topic, second int64) bool {
	ability := a.Ability(t)
	if ability == nil {
		return t != Sizes
	}
	return ability.Since > second
}

// IsOff reports whether the writer has been told to leave out a kind.
func (a *Annex) IsOff(kind Kind) bool { return a.Off&(1<<kind) != 0 }

// Withdrawn reports whether the writer's counts have been taken out of the fleet.
func (a *Annex) Withdrawn() bool { return a.Off == AllOff }

// annexLine returns the encoded annex, with the pages that are not of kind Counts.
func (h *Head) annexLine(pages []PageRef) string {
	if h.isFirstRelease() && !h.Retired {
		return ""
	}
	var e encoder
	e.section(stateSection, h.encodeState)
	e.section(abilitiesSection, h.encodeAbilities)
	for len(pages) > 0 {
		kind := pages[0].ID.Kind
		n := leadingOfKind(pages, kind)
		e.section(pagesSection, func(e *encoder) {
			e.count(int(kind))
			e.refs(pages[:n])
		})
		pages = pages[n:]
	}
	if len(h.Labels) > 0 {
		e.section(labelsSection, h.encodeLabels)
	}
	if len(h.Health) > 0 {
		e.section(healthSection, h.encodeHealth)
	}
	if h.Exclusion.Stated {
		e.section(exclusionSection, h.encodeExclusion)
	}
	if h.Source != "" {
		e.section(sourceSection, h.encodeSource)
	}
	return annexLead + base64.RawStdEncoding.EncodeToString(e) + "\n"
}

func (e *encoder) section(number int, fill func(*encoder)) {
	var body encoder
	fill(&body)
	e.count(number)
	e.text(string(body))
}

// leadingOfKind returns how many of the first pages are of a kind.
func leadingOfKind(pages []PageRef, kind Kind) int {
	n := 0
	for n < len(pages) && pages[n].ID.Kind == kind {
		n++
	}
	return n
}

// decodeAnnex moves the annex, if there is one, out of the head's keys.
func (h *Head) decodeAnnex() error {
	h.Annex = Annex{Abilities: h.Abilities[:0], FoldsUnmarked: true} // unless the annex says otherwise
	lastLine := strings.LastIndexByte(strings.TrimSuffix(h.Keys, "\n"), '\n') + 1
	text, found := strings.CutPrefix(h.Keys[lastLine:], annexLead)
	if !found || strings.Contains(text, " ") { // a key's line has three words
		return nil
	}
	raw, err := base64.RawStdEncoding.DecodeString(text)
	if err != nil {
		return ErrDamaged
	}
	h.Keys = strings.Clone(h.Keys[:lastLine])
	sections := decoder{rest: raw}
	for len(sections.rest) > 0 {
		number := sections.uint()
		body := decoder{rest: sections.bytes(sections.count(1))}
		h.decodeSection(number, &body)
		sections.require(body.err == nil)
	}
	return sections.err
}

func (h *Head) decodeSection(number uint64, d *decoder) {
	switch number {
	case stateSection:
		h.decodeState(d)
	case abilitiesSection:
		h.decodeAbilities(d)
	case pagesSection:
		if kind := d.kind(); kind.Known() {
			h.Pages = d.refs(h.Pages, kind)
		}
	case labelsSection:
		h.decodeLabels(d)
	case healthSection:
		h.decodeHealth(d)
	case exclusionSection:
		h.decodeExclusion(d)
	case sourceSection:
		h.decodeSource(d)
	}
}

func (a *Annex) encodeState(e *encoder) {
	e.flag(!a.FoldsUnmarked)
	e.flag(a.Retired)
	e.flag(a.Unreadable)
	e.int(a.Joined)
	e.int(a.RefilledAt)
	e.int(a.FoldedBefore)
	e.int(a.SummariesFrom[0])
	e.int(a.SummariesFrom[1])
	e.int(int64(a.Off))
}

func (a *Annex) decodeState(d *decoder) {
	a.FoldsUnmarked = !d.flag()
	a.Retired = d.flag()
	a.Unreadable = d.flag()
	a.Joined = d.second()
	a.RefilledAt = d.second()
	a.FoldedBefore = d.second()
	a.SummariesFrom[0] = d.second()
	a.SummariesFrom[1] = d.second()
	a.Off = uint64(d.int())
}

func (a *Annex) encodeAbilities(e *encoder) {
	listed := slices.DeleteFunc(slices.Clone(a.Abilities), func(ability Ability) bool { return ability.Assumed })
	e.count(len(listed))
	for _, ability := range listed {
		e.count(int(ability.Kind))
		e.text(ability.Counter)
		e.text(ability.Detail)
		e.int(ability.Since)
		e.flag(ability.Active)
	}
}

func (a *Annex) decodeAbilities(d *decoder) {
	for range d.count(5) {
		var ability Ability
		ability.Kind = d.kind()
		ability.Counter = d.text()
		ability.Detail = d.text()
		ability.Since = d.second()
		ability.Active = d.flag()
		a.Abilities = append(a.Abilities, ability)
	}
}

func (a *Annex) encodeLabels(e *encoder) {
	e.count(len(a.Labels))
	for _, label := range a.Labels {
		e.text(label.Name)
		e.text(label.Value)
	}
}

func (a *Annex) decodeLabels(d *decoder) {
	for range d.count(4) {
		a.Labels = append(a.Labels, Label{Name: d.name(), Value: d.name()})
	}
}

func (a *Annex) encodeHealth(e *encoder) {
	e.count(len(a.Health))
	for _, field := range a.Health {
		e.text(field.Name)
		e.int(field.Value)
	}
}

func (a *Annex) decodeHealth(d *decoder) {
	for range d.count(3) {
		a.Health = append(a.Health, HealthField{Name: d.name(), Value: d.int()})
	}
}

func (a *Annex) encodeExclusion(e *encoder) {
	e.int(int64(a.Exclusion.Checksum))
	e.text(a.Exclusion.Text)
}

func (a *Annex) decodeExclusion(d *decoder) {
	a.Exclusion = Exclusion{Stated: true, Checksum: uint32(d.int()), Text: d.nameOrNothing()}
}

// encodeSource stores the stop of such a writer here, and not in the head's own flag,
// by which earlier releases would take it for a Go service that has finished.
func (h *Head) encodeSource(e *encoder) {
	e.text(h.Source)
	e.flag(h.Stopped)
}

func (h *Head) decodeSource(d *decoder) {
	h.Source = d.name()
	h.Stopped = d.flag()
}
