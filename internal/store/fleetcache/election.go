package fleetcache

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/beat"
)

// Duty is one window of something to report: a line of an agent's
// [record.Candidacy] Keys or, with no Key, the counts that writers publish.
type Duty struct {
	Key    string
	Window window.Length
}

// Election gives each duty to the oldest live agent that is configured for it.
// Every agent works that out alone, from the heads of its elders. It is not safe
// for concurrent use.
type Election struct {
	cache *Cache
	own   *Publisher
	// elders are the agents that held some of our duties last time. Asking after
	// them first keeps the cost flat for all agents but the reporter.
	elders []*record.Head
	won    map[Duty]bool
}

// NewElection returns the election that a publisher's agent stands in.
func NewElection(c *Cache, own *Publisher) *Election { return &Election{cache: c, own: own} }

// Hold returns the duties that fall to this agent now. The caller may keep them.
func (e *Election) Hold(ctx context.Context, now time.Time) map[Duty]bool {
	b := &ballot{Election: e, now: now.Unix(), me: &e.own.Latest().Head, open: map[Duty]bool{}}
	eachDuty(b.me, func(d Duty) { b.open[d] = true })
	if len(e.cache.Servers) == 0 {
		return b.open
	}
	var known []record.WriterID
	for _, h := range e.elders {
		known = append(known, h.Writer)
	}
	settled := b.hear(ctx, known)
	if len(b.open) > 0 {
		for batch := range slices.Chunk(b.candidates(ctx), 32) {
			if settled = b.hear(ctx, batch) && settled; len(b.open) == 0 {
				break
			}
		}
	}
	// While the cache is being refilled, an elder's absence means nothing.
	if !settled || !b.listed && len(b.open) > 0 {
		maps.DeleteFunc(b.open, func(d Duty, _ bool) bool { return !e.won[d] })
	}
	if settled || len(b.found) > 0 {
		e.elders = b.found
	}
	e.won = b.open
	return b.open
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
	listed bool   // whether a server gave us the roster
	silent []bool // servers that have failed once, and are not waited for again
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
	for _, r := range b.ask(ctx, b.cache.rosterKeys()) {
		b.listed = b.listed || r.items != nil
		b.cache.members(r, func(m record.Member) {
			if m.Rank > 0 && m.Writer != b.me.Writer && seniority(m.Rank, m.Writer, b.me) < 0 && lastAlive(m) >= b.now {
				ranks[m.Writer] = m.Rank
			}
		})
	}
	return slices.SortedFunc(maps.Keys(ranks), func(x, y record.WriterID) int {
		return cmp.Or(cmp.Compare(ranks[x], ranks[y]), cmp.Compare(x, y))
	})
}

// hear gives up the duties of those writers that are live elders. It reports
// whether any server could be believed about the ones that seem not to be.
func (b *ballot) hear(ctx context.Context, writers []record.WriterID) (settled bool) {
	keys := []string{record.HeadName(b.me.Writer)}
	for _, writer := range writers {
		keys = append(keys, record.HeadName(writer))
	}
	replies := b.ask(ctx, keys)
	for i, r := range replies {
		m := b.own.mirrors[i]
		settled = settled || m.settled(r, keys[0], b.now) && !recent(m.failedAt.Load(), b.now)
	}
	for i, writer := range writers {
		newest := new(record.Head)
		for _, r := range replies {
			if h := new(record.Head); b.cache.head(r, keys[1+i], writer, h) && h.Version > newest.Version {
				newest = h
			}
		}
		if newest.Rank > 0 && seniority(newest.Rank, writer, b.me) < 0 && !newest.Stopped && recent(newest.BeatMilli/1000, b.now) {
			before := len(b.open)
			if eachDuty(newest, func(d Duty) { delete(b.open, d) }); len(b.open) < before {
				b.found = append(b.found, newest)
			}
		}
	}
	return settled
}
