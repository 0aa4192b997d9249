package appkeys

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/keyledger"
)

// maxForgoneSeconds is how much of its own history a sampler gives up for an older
// one. What came after that one ends is then spread, as over any gap.
const maxForgoneSeconds = 300

// Resume makes a new sampler go on from where another was saved.
func (s *Sampler) Resume(snapshot *history.Snapshot, notes []byte, now time.Time) error {
	ledger, err := keyledger.Decode(notes)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	from := keyledger.History{Snapshot: snapshot, Ledger: ledger}
	s.inherit(from, s.offers(from), now)
	return nil
}

// Inherit takes over the shared history of each key, pattern and template whose
// own is shorter or has lost more. It reports whether it took any, which the next
// sample then brings up to the present.
func (s *Sampler) Inherit(ctx context.Context, cache *fleetcache.Cache, now time.Time) (took bool, err error) {
	s.mu.Lock()
	own, whole := s.history.Head.Writer, s.whole(now)
	s.mu.Unlock()
	if whole {
		return false, nil
	}
	err = keyledger.NewShared(cache, s.cfg.Windows, s.cfg.MaxSeries).Read(ctx, now, s.cfg.Windows.Start(now), own, func(from keyledger.History) bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.better(from, now)) > 0
	}, func(from keyledger.History) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.inherit(from, s.better(from, now), now)
		took = true
	})
	return took, err
}

// whole reports whether no history could be better than ours.
func (s *Sampler) whole(now time.Time) bool {
	start := s.cfg.Windows.Start(now)
	for _, track := range s.ledger.Tracks {
		if shortfall(track, start, now.Unix()) > 0 {
			return false
		}
	}
	return true
}

// shortfall weighs the seconds since start that a track has no counts for, or no sure ones.
func shortfall(track *keyledger.Track, start, now int64) int64 {
	if track == nil || track.Began == 0 {
		return 2 * (now + 1 - start)
	}
	began := max(track.Began, start)
	sure := began
	for _, r := range track.Lost {
		sure = max(sure, r.To)
	}
	// A longer history is better even if all that it adds is in doubt.
	return began - start + sure - start
}

// offer is what another history has of one of our keys, patterns or templates.
type offer struct {
	keys []Match
	// whole is set if it has searched for the same pattern, and counts each key as we do.
	whole bool
}

func (s *Sampler) offers(from keyledger.History) map[Key]*offer {
	offers := map[Key]*offer{}
	for _, k := range s.cfg.Keys {
		offers[k] = &offer{whole: k.IsPattern() && from.Tracks[k.id()] != nil}
	}
	for _, id := range slices.Sorted(maps.Keys(from.Tracks)) {
		m, ok := s.followed[id]
		if !ok {
			m, ok = s.patterns.claim(keyOf(id))
		}
		if ok && m.series == from.Tracks[id].Series {
			offers[m.By].keys = append(offers[m.By].keys, m)
		} else if ok {
			offers[m.By].whole = false
		}
	}
	maps.DeleteFunc(offers, func(_ Key, o *offer) bool { return len(o.keys) == 0 && !o.whole })
	return offers
}

func (o *offer) ids(by Key) (ids []string) {
	for _, m := range o.keys {
		ids = append(ids, m.Key.id())
	}
	if o.whole {
		ids = append(ids, by.id())
	}
	return ids
}

// better returns the offers that are worth taking.
func (s *Sampler) better(from keyledger.History, now time.Time) map[Key]*offer {
	offers, start, second := s.offers(from), s.cfg.Windows.Start(now), now.Unix()
	maps.DeleteFunc(offers, func(by Key, o *offer) bool {
		var gain int64
		for _, id := range o.ids(by) {
			own := s.ledger.Tracks[id]
			if own != nil && own.Began != 0 && second-max(own.Began, from.Head.Through) > maxForgoneSeconds {
				return true
			}
			gain += shortfall(own, start, second) - shortfall(s.inherited(from, id, now), start, second)
		}
		return gain <= 0
	})
	return offers
}

// inherit puts another's counts and readings of some keys in place of ours. The two
// go together, so nothing is counted twice.
func (s *Sampler) inherit(from keyledger.History, offers map[Key]*offer, now time.Time) {
	theirs, ids, room := map[series.Key]bool{}, map[string]bool{}, s.room(now)
	for _, by := range s.cfg.Keys {
		o := offers[by]
		if o == nil {
			continue
		}
		for _, m := range o.keys {
			if _, ok := s.followed[m.Key.id()]; !ok && !room(m) {
				o.whole = false
				continue
			}
			s.followed[m.Key.id()], theirs[m.series], ids[m.Key.id()] = m, true, true
			track := s.inherited(from, m.Key.id(), now)
			if s.ledger.Tracks[m.Key.id()] = track; m.By == m.Key {
				track.Seen = 0
			} else if track.Seen == 0 {
				track.Seen = now.Unix()
			}
		}
		if o.whole {
			ids[by.id()], s.ledger.Tracks[by.id()] = true, s.inherited(from, by.id(), now)
		}
	}
	s.inheritReadings(from.Ledger, ids)

	ours, next := s.history.Seal(now), s.cfg.newHistory(now)
	next.Head = s.history.Head
	copyCounts(next, ours, func(key series.Key) bool { return !theirs[key] })
	copyCounts(next, from.Snapshot, func(key series.Key) bool { return theirs[key] })
	s.history, s.sorted = next, nil
	s.changes++
	s.seal(now)
}

// inherited returns what a track would be if we took it from another history.
func (s *Sampler) inherited(from keyledger.History, id string, now time.Time) *keyledger.Track {
	h, track := &from.Head, *from.Tracks[id]
	track.Lost, track.Blurred = slices.Clone(track.Lost), slices.Clone(track.Blurred)
	if own := s.ledger.Tracks[id]; own != nil {
		track.Series = own.Series
		for _, r := range own.Lost {
			if r.To > h.Through { // we have seen what it could not
				track.Lose(max(r.From, h.Through), r.To)
			}
		}
	}
	if track.Began != 0 {
		if track.Began = max(track.Began, slices.Min(h.KeptFrom[:])); h.LostBefore > track.Began {
			track.Lose(track.Began, h.LostBefore)
		}
		// With a shorter delay, it has only minutes for some seconds that we need.
		if needed := s.cfg.Windows.End(now) - 3600; h.KeptFrom[0] > max(needed, track.Began) {
			track.Blur(needed-1, h.KeptFrom[0])
		}
	}
	return &track
}

func (s *Sampler) inheritReadings(from *keyledger.Ledger, ids map[string]bool) {
	own := s.ledger
	// A server that we have not heard from may be any of theirs, under another name.
	for _, address := range own.Servers {
		if own.Nonces[address] != "" {
			continue
		}
		for nonce := range from.Books {
			if own.Books[nonce] == nil {
				own.Books[nonce] = map[string]keyledger.Reading{}
			}
		}
		if nonce := from.Nonces[address]; own.Books[nonce] != nil {
			own.Nonces[address] = nonce
		}
	}
	for nonce, book := range own.Books {
		under := nonce
		for _, address := range own.Servers {
			if from.Books[under] == nil && own.Nonces[address] == nonce {
				under = from.Nonces[address]
			}
		}
		for id := range ids {
			if r, ok := from.Books[under][id]; !ok {
				delete(book, id)
			} else if book[id] = r; under != nonce {
				book[id] = carry(r, under)
			}
		}
	}
}

// copyCounts adds some of a snapshot's series to a history, by the second where it has seconds.
func copyCounts(to *history.History, from *history.Snapshot, wanted func(series.Key) bool) {
	for _, page := range from.Of(record.Counts) {
		columns, _ := page.Columns() // its checksum was right, so a sampler wrote it
		amounts, targets := make([]int64, len(columns)), make([]*history.Series, len(columns))
		for i, c := range columns {
			if wanted(c.Series) {
				targets[i] = &history.Series{Key: c.Series}
			}
		}
		for row := range page.Height() {
			second := page.ID.Start + int64(row)*page.ID.Width
			if page.ID.Width == window.Coarse && second >= from.Head.KeptFrom[0] {
				break
			}
			clear(amounts)
			page.Row(row).AddTo(amounts)
			for i, n := range amounts {
				if n > 0 && targets[i] != nil {
					to.Count(targets[i], 0, second, n, 1)
				}
			}
		}
	}
}
