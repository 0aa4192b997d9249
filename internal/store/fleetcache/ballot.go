package fleetcache

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/process/beat"
)

// Elders are asked after a few at first, since the oldest mostly has every duty, and then more at a time.
const (
	firstBatch  = 4
	batchGrowth = 4
	maxBatch    = 256
)

// candidate is an agent that stands in the election.
type candidate struct {
	head *record.Head
	// moreOffers are the head's pages of kind Offers, or as many as could be had.
	moreOffers []*record.Page
}

// offers yields each line that names something which the agent would report.
func (c *candidate) offers(yield func(string) bool) {
	texts := []string{c.head.Keys}
	for _, page := range c.moreOffers {
		texts = append(texts, string(page.Row(0)))
	}
	for _, text := range texts {
		for line := range strings.Lines(text) {
			if !yield(strings.TrimSuffix(line, "\n")) {
				return
			}
		}
	}
}

// eachDuty visits all that the agent offers, in each of its windows.
func (c *candidate) eachDuty(visit func(Duty)) {
	for _, length := range c.head.Windows {
		visit(Duty{Window: length})
		for offer := range c.offers {
			visit(Duty{Key: offer, Window: length})
		}
	}
}

// ballot is one holding of the election.
type ballot struct {
	cache   *Cache
	own     *Publisher
	me      record.Head
	now     int64
	patient bool
	// lastHolders have pages of offers that need not be fetched again.
	lastHolders []*candidate

	// open are our duties that no elder has been found for, and holders the elders that have been.
	open    map[Duty]bool
	holders []*candidate
	// isElder has the answer for each writer that has been asked after.
	isElder map[record.WriterID]bool
	// inconclusive is set if there was a question to which no server's answer could be believed.
	inconclusive bool
	// failed marks the servers that have not answered, and are not waited for again.
	failed []bool
}

func newBallot(cache *Cache, own *Publisher, now time.Time, patient bool, lastHolders []*candidate) *ballot {
	latest := own.Latest()
	b := &ballot{
		cache:       cache,
		own:         own,
		me:          latest.Head,
		now:         now.Unix(),
		patient:     patient,
		lastHolders: lastHolders,
		open:        map[Duty]bool{},
		isElder:     map[record.WriterID]bool{},
	}
	b.me.Windows = own.windows.Lengths // which the head leaves out while we are not gathered
	us := candidate{head: &b.me, moreOffers: latest.Of(record.Offers)}
	us.eachDuty(func(d Duty) { b.open[d] = true })
	return b
}

// ask leaves half of the time for the next question.
func (b *ballot) ask(ctx context.Context, keys []string) []reply {
	ctx, cancel := beat.Half(ctx)
	defer cancel()
	replies := b.cache.ask(ctx, keys, b.failed...)
	b.failed = silent(replies)
	return replies
}

// askInTurn asks after some writers, from the first on, until no duty is open.
func (b *ballot) askInTurn(ctx context.Context, writers []record.WriterID) {
	unasked := slices.DeleteFunc(slices.Clone(writers), b.wasAsked)
	for size := firstBatch; len(unasked) > 0 && len(b.open) > 0; size = min(size*batchGrowth, maxBatch) {
		n := min(size, len(unasked))
		b.askAfter(ctx, unasked[:n])
		unasked = unasked[n:]
	}
}

// askAfter reads some writers' heads, and gives up the duties of those that are live elders.
// It reads our own head too, whose absence shows a server that has lost its records.
func (b *ballot) askAfter(ctx context.Context, writers []record.WriterID) {
	replies := b.ask(ctx, append(headNames(writers), record.HeadName(b.me.Writer)))
	if !b.anyBelievable(replies) {
		b.inconclusive = true
	}
	for _, writer := range writers {
		head := b.cache.newest(replies, writer)
		alive := !head.Stopped && recent(head.Beat(), b.now)
		b.isElder[writer] = alive && b.outranksUs(head.Rank, writer)
		if b.isElder[writer] {
			b.giveWayTo(ctx, head)
		}
	}
}

// anyBelievable reports whether some server can be taken to have the head of every live agent.
func (b *ballot) anyBelievable(replies []reply) bool {
	for server, r := range replies {
		m := b.own.mirrors[server]
		if m.settled(r, &b.me, b.now) && !recent(m.failedAt.Load(), b.now) {
			return true
		}
	}
	return false
}

func (b *ballot) giveWayTo(ctx context.Context, head *record.Head) {
	if b.patient && len(head.Windows) == 0 {
		head.Windows = b.me.Windows
	}
	elder := &candidate{head: head, moreOffers: b.moreOffersOf(ctx, head)}
	wereOpen := len(b.open)
	elder.eachDuty(func(d Duty) { delete(b.open, d) })
	if len(b.open) < wereOpen {
		b.holders = append(b.holders, elder)
	}
}

// moreOffersOf returns an elder's pages of offers. If one cannot be had, its last version
// stands in. Without that we take on its duties, and for a moment two agents report them.
func (b *ballot) moreOffersOf(ctx context.Context, head *record.Head) []*record.Page {
	known := map[record.PageID]*record.Page{}
	for _, holder := range b.lastHolders {
		if holder.head.Writer == head.Writer {
			for _, page := range holder.moreOffers {
				known[page.ID] = page
			}
		}
	}
	var listed, changed []record.PageRef
	for _, ref := range head.Pages {
		if ref.ID.Kind != record.Offers {
			continue
		}
		listed = append(listed, ref)
		if page := known[ref.ID]; page == nil || page.Version != ref.Version {
			changed = append(changed, ref)
		}
	}
	for _, page := range b.fetch(ctx, head, changed) {
		known[page.ID] = page
	}
	var pages []*record.Page
	for _, ref := range listed {
		if page := known[ref.ID]; page != nil {
			pages = append(pages, page)
		}
	}
	return pages
}

// fetch returns those of some pages that a server has.
func (b *ballot) fetch(ctx context.Context, head *record.Head, refs []record.PageRef) []*record.Page {
	if len(refs) == 0 {
		return nil
	}
	ctx, cancel := beat.Half(ctx)
	defer cancel()
	return slices.DeleteFunc(b.cache.fetchExact(ctx, head, refs), func(page *record.Page) bool { return page == nil })
}

// outranksUs reports whether a writer is an agent that may report, and is older than ours.
func (b *ballot) outranksUs(rank int64, writer record.WriterID) bool {
	return rank > 0 && cmp.Or(cmp.Compare(rank, b.me.Rank), cmp.Compare(writer, b.me.Writer)) < 0
}

// eldersAmong returns the members that may be live elders, oldest first.
func (b *ballot) eldersAmong(members []record.Member) []record.WriterID {
	byWriter := map[record.WriterID]record.Member{}
	for _, m := range members {
		if m.Writer != b.me.Writer && b.outranksUs(m.Rank, m.Writer) && lastAlive(m) >= b.now {
			byWriter[m.Writer] = m
		}
	}
	return slices.SortedFunc(maps.Keys(byWriter), func(x, y record.WriterID) int {
		return cmp.Or(cmp.Compare(byWriter[x].Rank, byWriter[y].Rank), cmp.Compare(x, y))
	})
}

func (b *ballot) wasAsked(writer record.WriterID) bool {
	_, asked := b.isElder[writer]
	return asked
}

// foundDead reports whether a writer has been asked after, and is no live elder.
func (b *ballot) foundDead(writer record.WriterID) bool {
	return b.wasAsked(writer) && !b.isElder[writer]
}
