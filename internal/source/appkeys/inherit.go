package appkeys

import (
	"context"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/clock"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/keyledger"
)

// Resume makes a new sampler go on from where another was saved.
func (s *Sampler) Resume(snapshot *history.Snapshot, notes []byte, now time.Time) error {
	ledger, err := keyledger.Decode(notes)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	saved := keyledger.History{Snapshot: snapshot, Ledger: ledger}
	if !clock.SetBack(saved.Head.Beat(), now) {
		s.inherit(saved, s.offers(saved), now)
		return nil
	}
	// Go on as if the sampler had been running when the clock was set back.
	savedAt := time.UnixMilli(saved.Head.BeatMilli)
	s.inherit(saved, s.offers(saved), savedAt)
	s.clockWasSet(now)
	s.distrusted[saved.Head.Writer] = true
	return nil
}

// Inherit takes over the shared history of each key, pattern and template whose
// own is shorter or has lost more. It reports whether it took any, which the next
// sample then brings up to the present.
func (s *Sampler) Inherit(ctx context.Context, cache *fleetcache.Cache, now time.Time) (took bool, err error) {
	s.mu.Lock()
	s.watchClock(now)
	self := s.history.Writer()
	flawless := s.flawless(now)
	clockSteps := s.clockSteps
	s.mu.Unlock()
	if flawless {
		return false, nil
	}
	// Sampling goes on while the histories are fetched, so they are judged at a later time than now.
	began := time.Now()
	worthwhile := func(from keyledger.History) ([]*offer, time.Time) {
		present := now.Add(time.Since(began))
		if s.clockSteps != clockSteps || !s.trusts(from, present) {
			return nil, present
		}
		return s.betterOffers(from, present), present
	}
	wants := func(from keyledger.History) bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		offers, _ := worthwhile(from)
		return len(offers) > 0
	}
	take := func(from keyledger.History) {
		s.mu.Lock()
		defer s.mu.Unlock()
		offers, present := worthwhile(from)
		if len(offers) > 0 {
			s.inherit(from, offers, present)
			took = true
		}
	}
	shared := keyledger.NewShared(cache, s.cfg.Windows, s.cfg.MaxSeries)
	err = shared.Read(ctx, now, keyledger.Visitor{Except: self, Wants: wants, Take: take})
	return took, err
}

// inherit puts another's counts and readings of some keys in place of ours. The two
// go together, so nothing is counted twice.
func (s *Sampler) inherit(from keyledger.History, offers []*offer, now time.Time) {
	var ids []string
	takenSeries := map[series.Key]bool{}
	quota := s.newQuota(now)
	for _, o := range offers {
		taken := s.inheritEntries(from, o, quota, now)
		ids = append(ids, taken.ids()...)
		for _, m := range taken.keys {
			takenSeries[m.series] = true
		}
	}
	s.inheritNonces(from.Ledger)
	s.inheritReadings(from.Ledger, ids)
	s.inheritCounts(from.Snapshot, takenSeries, now)
	s.generation++
	s.seal(now)
}

// inheritEntries takes as much of an offer as there is room for, and returns that.
func (s *Sampler) inheritEntries(from keyledger.History, o *offer, quota *counterQuota, now time.Time) offer {
	taken := offer{by: o.by, searched: o.searched}
	for _, m := range o.keys {
		if !s.follows(m.Key.id()) && !s.admit(m, quota) {
			taken.searched = false
			continue
		}
		// A key that the other found by a search may be one that we list by name, or the reverse.
		entry := s.inheritedEntry(from, m.Key.id(), now)
		if m.By == m.Key {
			entry.Seen = 0
		} else if entry.Seen == 0 {
			entry.Seen = now.Unix()
		}
		s.add(m, entry)
		taken.keys = append(taken.keys, m)
	}
	if taken.searched {
		s.ledger.Entries[o.by.id()] = s.inheritedEntry(from, o.by.id(), now)
	}
	return taken
}

// inheritedEntry returns what an entry would be if we took it from another history.
func (s *Sampler) inheritedEntry(from keyledger.History, id string, now time.Time) *keyledger.Entry {
	head := &from.Head
	entry := *from.Entries[id]
	if own := s.ledger.Entries[id]; own != nil {
		entry.Series = own.Series
		for _, lost := range own.Lost.Since(head.Through) { // we have seen what it could not
			entry.AddLost(max(lost.From, head.Through), lost.To)
		}
	}
	if entry.Began == 0 {
		return &entry
	}
	// Its head does not come along, so what that says goes into the entry.
	entry.Began = max(entry.Began, slices.Min(head.KeptFrom[:]))
	if head.LostBefore > entry.Began {
		entry.AddLost(entry.Began, head.LostBefore)
	}
	// With a shorter delay than ours, it has only minutes for some seconds that we need.
	secondsNeededFrom := s.cfg.Windows.End(now) - secondsPerHour
	secondsKeptFrom := head.Kept(record.Counts, window.Fine)
	if secondsKeptFrom > max(secondsNeededFrom, entry.Began) {
		entry.AddSpread(secondsNeededFrom-1, secondsKeptFrom)
	}
	return &entry
}

// inheritNonces makes room for the readings of the servers that we have not heard
// from. Each may be any server of the other ledger, under another name.
func (s *Sampler) inheritNonces(from *keyledger.Ledger) {
	own := s.ledger
	for _, address := range own.Servers {
		if own.Nonces[address] != "" {
			continue
		}
		for nonce := range from.ByNonce {
			if own.ByNonce[nonce] == nil {
				own.ByNonce[nonce] = map[string]keyledger.Reading{}
			}
		}
		if nonce := from.Nonces[address]; own.ByNonce[nonce] != nil {
			own.Nonces[address] = nonce
		}
	}
}

// inheritReadings puts another ledger's readings of some keys in place of ours.
func (s *Sampler) inheritReadings(from *keyledger.Ledger, ids []string) {
	for nonce, readings := range s.ledger.ByNonce {
		theirNonce := s.nonceIn(from, nonce)
		for _, id := range ids {
			theirs, read := from.ByNonce[theirNonce][id]
			switch {
			case !read:
				delete(readings, id)
			case theirNonce == nonce:
				readings[id] = theirs
			default:
				readings[id] = madeUnder(theirs, theirNonce)
			}
		}
	}
}

// nonceIn returns the nonce by which another ledger knows one of our servers. That
// is another than ours if the server was emptied between its readings and ours.
func (s *Sampler) nonceIn(other *keyledger.Ledger, nonce string) string {
	if other.ByNonce[nonce] != nil {
		return nonce
	}
	for _, address := range s.ledger.Servers {
		theirs := other.Nonces[address]
		if s.ledger.Nonces[address] == nonce && other.ByNonce[theirs] != nil {
			return theirs
		}
	}
	return nonce
}

// inheritCounts puts another's counts of some series in place of ours.
func (s *Sampler) inheritCounts(from *history.Snapshot, taken map[series.Key]bool, now time.Time) {
	own := s.history.Seal(now)
	next := history.New(own.Head, s.cfg.Windows, historySeries)
	copyCounts(next, own, func(key series.Key) bool { return !taken[key] })
	copyCounts(next, from, func(key series.Key) bool { return taken[key] })
	s.history = next
}

// copyCounts adds some of a snapshot's series to a history, by the second where it has seconds.
func copyCounts(to *history.History, from *history.Snapshot, wanted func(series.Key) bool) {
	for _, page := range from.Of(record.Counts) {
		until := page.ID.Range().To
		if page.ID.Width == window.Coarse {
			until = min(until, from.Head.Kept(record.Counts, window.Fine))
		}
		copyPage(to, page, until, wanted)
	}
}

// copyPage adds a page's buckets that begin before a second to a history.
func copyPage(to *history.History, page *record.Page, until int64, wanted func(series.Key) bool) {
	columns, _ := page.Columns() // its checksum was right, so a sampler wrote it
	targets := make([]*history.Series, len(columns))
	for i, column := range columns {
		if wanted(column.Series) {
			targets[i] = &history.Series{Key: column.Series}
		}
	}
	amounts := make([]int64, len(columns))
	for row := range page.Height() {
		second := page.ID.Start + int64(row)*page.ID.Width
		if second >= until {
			return
		}
		clear(amounts)
		page.Row(row).AddTo(amounts)
		for i, amount := range amounts {
			if amount > 0 && targets[i] != nil {
				to.Count(targets[i], 0, second, amount, 1)
			}
		}
	}
}
