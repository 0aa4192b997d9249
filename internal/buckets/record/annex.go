package record

import (
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"github.com/trailcount/trailcount/internal/buckets/series"
)

// annexLead starts the annex, which is stored as the last line of a head's keys.
// The first release ignores that line, where it would refuse a longer head. And
// unlike a record of its own, it can never be out of step with the head.
const annexLead = "~ "

// The sections of an annex. A reader skips those that it does not know, and what
// follows the fields that it knows in a section.
const (
	stateSection = iota + 1
	abilitiesSection
	pagesSection
)

// Annex is the part of a head that the first release does not have.
type Annex struct {
	// Annexed is false if the writer is of the first release.
	Annexed bool
	// Retired says that the host has served nothing since the head was written.
	Retired bool
	// Unreadable says that a log cannot be opened, or that its lines cannot be read.
	Unreadable bool
	// Joined is when the writer was first started, and RefilledAt when it last
	// found that the server had lost its records.
	Joined, RefilledAt int64
	// BlurredBefore is set if series were folded before it, with no page of Folds to say which.
	BlurredBefore int64
	// SummariesFrom is KeptFrom for the kinds that are summarized.
	SummariesFrom [2]int64
	// Off has a bit for each Kind that the writer has been told to leave out.
	Off       uint64
	Abilities []Ability
}

// Topic is something that not every writer counts.
type Topic struct {
	Kind            Kind
	Counter, Detail string
}

// Sizes is the topic of a log's counter bytes.
var Sizes = Topic{Counter: "bytes"}

const tagsLead, thresholdLead, routesLead = "by", "within ", "routes "

// firstTags are the tags that the first release could give a log.
var firstTags = []string{"vhost", "code", "method", "file"}

// Routing returns the topic of a list of routes, given its checksum. Under another
// list, the same request may have had another route.
func Routing(checksum uint32) Topic {
	return Topic{Detail: routesLead + strconv.FormatUint(uint64(checksum), 16)}
}

// IsRouting reports whether the topic is one of [Routing].
func (t Topic) IsRouting() bool { return strings.HasPrefix(t.Detail, routesLead) }

// ByTags returns the topic of a split by the names of a key's tags.
func (t Topic) ByTags(key series.Key) Topic {
	t.Detail = tagsLead
	for name := range key.Tags {
		t.Detail += "\t" + name
	}
	return t
}

// Within returns the topic of a latency threshold.
func (t Topic) Within(nanos int64) Topic {
	t.Detail = thresholdLead + strconv.FormatInt(nanos, 10)
	return t
}

// Threshold is the reverse of Within.
func (t Topic) Threshold() (nanos int64, ok bool) {
	text, ok := strings.CutPrefix(t.Detail, thresholdLead)
	nanos, err := strconv.ParseInt(text, 10, 64)
	return nanos, ok && err == nil
}

// Ability is a topic that a writer counts.
type Ability struct {
	Topic
	// Since is the second from which all of the writer's counts have had it.
	Since int64
	// Active is set once any have.
	Active bool
}

// Ability returns the head's entry for a topic, or nil.
func (a *Annex) Ability(t Topic) *Ability {
	if i := slices.IndexFunc(a.Abilities, func(o Ability) bool { return o.Topic == t }); i >= 0 {
		return &a.Abilities[i]
	}
	return nil
}

// Lacks reports whether the writer may have counted something without a topic,
// in a second or later. The first release had sizes, and did not list its tags.
func (a *Annex) Lacks(t Topic, second int64) bool {
	if !a.Annexed {
		tags := strings.Split(t.Detail, "\t")[1:]
		return t.Kind != Counts || t.IsRouting() || slices.ContainsFunc(tags, func(tag string) bool { return !slices.Contains(firstTags, tag) })
	}
	ability := a.Ability(t)
	return ability == nil && t != Sizes || ability != nil && ability.Since > second
}

// line returns the annex, with the pages that are not of kind Counts.
func (a *Annex) line(pages []PageRef) string {
	if !a.Annexed && !a.Retired {
		return ""
	}
	var all, e encoder
	section := func(number int) {
		all.count(number)
		all.text(string(e))
		e = e[:0]
	}
	e.flag(a.Annexed)
	e.flag(a.Retired)
	e.flag(a.Unreadable)
	for _, n := range [...]int64{a.Joined, a.RefilledAt, a.BlurredBefore, a.SummariesFrom[0], a.SummariesFrom[1], int64(a.Off)} {
		e.int(n)
	}
	section(stateSection)
	e.count(len(a.Abilities))
	for _, ability := range a.Abilities {
		e.count(int(ability.Kind))
		e.text(ability.Counter)
		e.text(ability.Detail)
		e.int(ability.Since)
		e.flag(ability.Active)
	}
	section(abilitiesSection)
	for len(pages) > 0 {
		n := sameKind(pages, pages[0].ID.Kind)
		e.count(int(pages[0].ID.Kind))
		e.refs(pages[:n])
		section(pagesSection)
		pages = pages[n:]
	}
	return annexLead + base64.RawStdEncoding.EncodeToString(all) + "\n"
}

// sameKind returns how many of the first pages are of a kind.
func sameKind(pages []PageRef, kind Kind) (n int) {
	for n < len(pages) && pages[n].ID.Kind == kind {
		n++
	}
	return n
}

// decodeAnnex moves the annex out of the head's keys.
func (h *Head) decodeAnnex() error {
	h.Annex = Annex{Abilities: h.Abilities[:0]}
	start := strings.LastIndexByte(strings.TrimSuffix(h.Keys, "\n"), '\n') + 1
	text, found := strings.CutPrefix(h.Keys[start:], annexLead)
	if !found || strings.Contains(text, " ") { // a key's line has three words
		return nil
	}
	raw, err := base64.RawStdEncoding.DecodeString(text)
	all := decoder{rest: raw}
	all.require(err == nil)
	h.Keys = strings.Clone(h.Keys[:start])
	for len(all.rest) > 0 {
		number, d := all.uint(), decoder{rest: all.bytes(all.count(1))}
		switch number {
		case stateSection:
			h.Annexed, h.Retired, h.Unreadable = d.flag(), d.flag(), d.flag()
			h.Joined, h.RefilledAt, h.BlurredBefore = d.second(), d.second(), d.second()
			h.SummariesFrom, h.Off = [2]int64{d.second(), d.second()}, uint64(d.int())
		case abilitiesSection:
			for range d.count(5) {
				h.Abilities = append(h.Abilities, Ability{Topic{d.kind(), d.text(), d.text()}, d.second(), d.flag()})
			}
		case pagesSection:
			if kind := d.kind(); kind < kinds {
				h.Pages = d.refs(h.Pages, kind)
			}
		}
		all.require(d.err == nil)
	}
	return all.err
}

func (d *decoder) kind() Kind { return Kind(min(d.uint(), uint64(kinds))) }
