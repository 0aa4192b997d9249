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

// Election gives each duty to the oldest live agent that is configured for it.
// Every agent works that out alone, from the heads of its elders. It is not safe
// for concurrent use.
type Election struct {
	// Patient takes an elder that has no windows, because it is not being gathered,
	// to have ours. Set it when it may be just about to be gathered again.
	Patient bool

	cache *Cache
	own   *Publisher
	// elders are the agents that held some of our duties last time. Asking after
	// them first keeps the cost flat for all agents but the reporter.
	elders []*record.Head
	// heirs are the other elders, oldest first, as the roster last listed them. Asking
	// after them next spares all agents reading the roster when the reporter dies.
	heirs []record.WriterID
	// roster is the members as last read, and former the last elders that there were.
	roster []record.Member
	former []*record.Head
	won    map[Duty]bool
}

// NewElection returns the election that a publisher's agent stands in.
func NewElection(c *Cache, own *Publisher) *Election { return &Election{cache: c, own: own} }

// Hold returns the duties that fall to this agent now. The caller may keep them.
func (e *Election) Hold(ctx context.Context, now time.Time) map[Duty]bool {
	me := e.own.Latest().Head
	me.Windows = e.own.windows.Lengths
	b := &ballot{Election: e, now: now.Unix(), me: &me, open: map[Duty]bool{}, live: map[record.WriterID]bool{}}
	eachDuty(b.me, func(d Duty) { b.open[d] = true })
	if len(e.cache.Servers) == 0 {
		return b.open
	}
	var known []record.WriterID
	for _, h := range e.elders {
		known = append(known, h.Writer)
	}
	settled := b.hear(ctx, known)
	if settled = b.hearHeirs(ctx) && settled; len(b.open) > 0 {
		e.heirs = b.candidates(ctx)
		settled = b.hearHeirs(ctx) && settled
	}
	if settled {
		e.heirs = slices.DeleteFunc(e.heirs, func(id record.WriterID) bool { live, heard := b.live[id]; return heard && !live })
	}
	// While the cache is being refilled, an elder's absence means nothing.
	if !settled || !b.listed && len(b.open) > 0 {
		maps.DeleteFunc(b.open, func(d Duty, _ bool) bool { return !e.won[d] })
	}
	if settled || len(b.found) > 0 {
		e.elders = b.found
	}
	if e.won = b.open; len(b.found) > 0 {
		e.former = b.found
	}
	return b.open
}

// Brief tells a new reader of the writers that the election has met, since the
// cache may have lost them just as this agent took over.
func (e *Election) Brief(r *Reader) {
	for _, m := range e.roster {
		r.census.remember(m)
	}
	for _, h := range e.former {
		r.census.vouchFor(h)
	}
}

// ElderKeys yields the lines of Keys of the agents that hold some of our duties.
func (e *Election) ElderKeys(yield func(string) bool) {
	for _, h := range e.elders {
		for key := range strings.Lines(h.Keys) {
			if !yield(strings.TrimSuffix(key, "\n")) {
				return
			}
		}
	}
}

func eachDuty(h *record.Head, visit func(Duty)) {
	for _, length := range h.Windows {
		visit(Duty{Window: length})
		for key := range strings.Lines(h.Keys) {
			visit(Duty{strings.TrimSuffix(key, "\n"), length})
		}
	}
}

// ballot is one holding of the election.
type ballot struct {
	*Election
	now    int64
	me     *record.Head
	open   map[Duty]bool // duties that no elder has been found for
	found  []*record.Head
	live   map[record.WriterID]bool // those that have been asked after
	listed bool                     // whether a server gave us the roster
	silent []bool                   // servers that have failed once, and are not waited for again
}

func (b *ballot) ask(ctx context.Context, keys []string) []reply {
	ctx, cancel := beat.Half(ctx)
	defer cancel()
	replies := b.cache.ask(ctx, keys, b.silent...)
	b.silent = silent(replies)
	return replies
}

func seniority(rank int64, writer record.WriterID, h *record.Head) int {
	return cmp.Or(cmp.Compare(rank, h.Rank), cmp.Compare(writer, h.Writer))
}

// candidates returns the elders that the roster has seen lately, oldest first.
func (b *ballot) candidates(ctx context.Context) []record.WriterID {
	ranks := map[record.WriterID]int64{}
	var roster []record.Member
	for _, r := range b.ask(ctx, rosterNames) {
		b.listed = b.listed || r.items != nil
		b.cache.members(r, func(m record.Member) {
			if roster = append(roster, m); m.Rank > 0 && m.Writer != b.me.Writer && seniority(m.Rank, m.Writer, b.me) < 0 && lastAlive(m) >= b.now {
				ranks[m.Writer] = m.Rank
			}
		})
	}
	b.roster = slices.DeleteFunc(including(roster, b.roster), func(m record.Member) bool { return departed(m, b.now) })
	return slices.SortedFunc(maps.Keys(ranks), func(x, y record.WriterID) int {
		return cmp.Or(cmp.Compare(ranks[x], ranks[y]), cmp.Compare(x, y))
	})
}

// hearHeirs asks after more and more of them, until no duty is open.
func (b *ballot) hearHeirs(ctx context.Context) (settled bool) {
	settled = true
	for rest, size := b.heirs, 4; len(rest) > 0 && len(b.open) > 0; size = min(4*size, 256) {
		batch := slices.DeleteFunc(slices.Clone(rest[:min(size, len(rest))]), func(id record.WriterID) bool { _, heard := b.live[id]; return heard })
		if rest = rest[min(size, len(rest)):]; len(batch) > 0 {
			settled = b.hear(ctx, batch) && settled
		}
	}
	return settled
}

// hear gives up the duties of those writers that are live elders. It reports
// whether any server could be believed about the ones that seem not to be.
func (b *ballot) hear(ctx context.Context, writers []record.WriterID) (settled bool) {
	replies := b.ask(ctx, append(headNames(writers), record.HeadName(b.me.Writer)))
	for i, r := range replies {
		m := b.own.mirrors[i]
		settled = settled || m.settled(r, b.me, b.now) && !recent(m.failedAt.Load(), b.now)
	}
	for _, writer := range writers {
		newest := b.cache.newest(replies, writer)
		if b.Patient && len(newest.Windows) == 0 {
			newest.Windows = b.me.Windows
		}
		if b.live[writer] = newest.Rank > 0 && seniority(newest.Rank, writer, b.me) < 0 && !newest.Stopped && recent(newest.BeatMilli/1000, b.now); b.live[writer] {
			before := len(b.open)
			if eachDuty(newest, func(d Duty) { delete(b.open, d) }); len(b.open) < before {
				b.found = append(b.found, newest)
			}
		}
	}
	return settled
}
