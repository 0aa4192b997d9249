package appkeys

import (
	"maps"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/store/keyledger"
)

// maxForgoneSeconds is how much of its own history a sampler gives up for an older
// one. What came after that one ends is then spread, as over any gap.
const maxForgoneSeconds = 300

// offer is what another history has of one of our keys, patterns or templates.
type offer struct {
	by   Key
	keys []Match
	// searched is set if it has searched for the same pattern, and counts each key as we do.
	searched bool
}

// ids returns those of the ledger's entries that the offer would replace.
func (o *offer) ids() []string {
	var ids []string
	for _, m := range o.keys {
		ids = append(ids, m.Key.id())
	}
	if o.searched {
		ids = append(ids, o.by.id())
	}
	return ids
}

// offers returns all that another history has for us, in the order of the options.
func (s *Sampler) offers(from keyledger.History) []*offer {
	var offers []*offer
	byKey := map[Key]*offer{}
	for _, k := range s.cfg.Keys {
		byKey[k] = &offer{by: k, searched: k.IsPattern() && from.Entries[k.id()] != nil}
		offers = append(offers, byKey[k])
	}
	for _, id := range slices.Sorted(maps.Keys(from.Entries)) {
		m, ours := s.followed[id]
		if !ours {
			m, ours = s.patterns.claim(keyOf(id))
		}
		if !ours {
			continue
		}
		o := byKey[m.By]
		if m.series == from.Entries[id].Series {
			o.keys = append(o.keys, m)
		} else {
			o.searched = false
		}
	}
	return slices.DeleteFunc(offers, func(o *offer) bool { return len(o.keys) == 0 && !o.searched })
}

// betterOffers returns the offers that are worth taking.
func (s *Sampler) betterOffers(from keyledger.History, now time.Time) []*offer {
	return slices.DeleteFunc(s.offers(from), func(o *offer) bool { return !s.worthTaking(o, from, now) })
}

// worthTaking reports whether an offer falls less short than what we have, and is recent enough.
func (s *Sampler) worthTaking(o *offer, from keyledger.History, now time.Time) bool {
	var improvement int64
	for _, id := range o.ids() {
		own := s.ledger.Entries[id]
		sampled := own != nil && own.Began != 0
		if sampled && now.Unix()-max(own.Began, from.Head.Through) > maxForgoneSeconds {
			return false
		}
		improvement += s.shortfall(own, now) - s.shortfall(s.inheritedEntry(from, id, now), now)
	}
	return improvement > 0
}

// flawless reports whether no history could be better than ours.
func (s *Sampler) flawless(now time.Time) bool {
	for _, entry := range s.ledger.Entries {
		if s.shortfall(entry, now) > 0 {
			return false
		}
	}
	return true
}

// shortfall weighs what an entry, which may be nil, lacks of the longest window. A
// second weighs 2 if it has no count, and 1 if it is not after the last loss. So a
// longer history is better even if all that it adds is unsure.
func (s *Sampler) shortfall(entry *keyledger.Entry, now time.Time) int64 {
	start := s.cfg.Windows.Start(now)
	if entry == nil || entry.Began == 0 {
		return 2 * (now.Unix() + 1 - start)
	}
	countedFrom := max(entry.Began, start)
	sureFrom := max(countedFrom, entry.Lost.End())
	return 2*(countedFrom-start) + (sureFrom - countedFrom)
}
