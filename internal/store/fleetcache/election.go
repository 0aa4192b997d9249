package fleetcache

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
)

// Election gives each duty to the oldest live agent that offers it. Every agent works that
// out alone: it takes the duties that none of its elders, the live agents that are older
// than itself, offers. An Election is not safe for concurrent use.
type Election struct {
	// Patient takes an elder that has no windows, because it is not being gathered,
	// to have ours. Set it when it may be just about to be gathered again.
	Patient bool

	cache *Cache
	own   *Publisher

	// holders are the elders that had some of our duties last time.
	holders []*candidate
	// heirs are the other elders, oldest first, as the roster last listed them.
	heirs []record.WriterID
	// won are the duties that we had last time.
	won map[Duty]bool

	// For Brief: the members as last read, and the last holders that there were.
	roster        []record.Member
	formerHolders []*candidate
}

// NewElection returns the election that a publisher's agent stands in.
func NewElection(c *Cache, own *Publisher) *Election { return &Election{cache: c, own: own} }

// Duties holds the election, if the policy needs one.
func (e *Election) Duties(ctx context.Context, policy Policy, now time.Time) Duties {
	switch policy {
	case Always:
		return AllDuties()
	case Auto:
		return Duties{windows: e.own.windows.Lengths, won: e.Hold(ctx, now)}
	default:
		return Duties{}
	}
}

// Hold returns the duties that fall to this agent now. The caller must not change them.
func (e *Election) Hold(ctx context.Context, now time.Time) map[Duty]bool {
	b := newBallot(e.cache, e.own, now, e.Patient, e.holders)
	if len(e.cache.Servers) == 0 {
		return b.open
	}

	// Look for elders in the cheapest place first. Mostly the last holders are alive, so that
	// an election costs the same in any fleet. When one dies, its heir is known without the roster.
	b.askAfter(ctx, idsOf(e.holders))
	b.askInTurn(ctx, e.heirs)
	rosterAnswered := true
	if len(b.open) > 0 {
		rosterAnswered = e.readRoster(ctx, b)
		b.askInTurn(ctx, e.heirs)
	}

	// While the cache is being refilled or does not answer, an elder's absence means
	// nothing. We then take on no new duty, and forget nobody.
	won := b.open
	if b.inconclusive || !rosterAnswered {
		maps.DeleteFunc(won, func(d Duty, _ bool) bool { return !e.won[d] })
	}
	if !b.inconclusive {
		e.heirs = slices.DeleteFunc(e.heirs, b.foundDead)
		e.holders = nil
	}
	if len(b.holders) > 0 {
		e.holders = b.holders
		e.formerHolders = b.holders
	}
	e.won = won
	return won
}

// readRoster lists the heirs afresh, and reports whether any server answered.
func (e *Election) readRoster(ctx context.Context, b *ballot) (answered bool) {
	var members []record.Member
	for _, r := range b.ask(ctx, rosterNames) {
		answered = answered || r.answered()
		e.cache.members(r, func(m record.Member) { members = append(members, m) })
	}
	e.heirs = b.eldersAmong(members)
	e.roster = slices.DeleteFunc(including(members, e.roster), func(m record.Member) bool { return departed(m, b.now) })
	return answered
}

// Brief tells a new reader of the writers that the election has met, since the
// cache may have lost them just as this agent took over.
func (e *Election) Brief(r *Reader) {
	for _, m := range e.roster {
		r.census.remember(m)
	}
	for _, holder := range e.formerHolders {
		r.census.vouchFor(holder.head)
	}
}

// ElderOffers yields each line that is offered by the agents that hold some of our duties.
func (e *Election) ElderOffers(yield func(string) bool) {
	for _, holder := range e.holders {
		for offer := range holder.offers {
			if !yield(offer) {
				return
			}
		}
	}
}

func idsOf(candidates []*candidate) []record.WriterID {
	var ids []record.WriterID
	for _, c := range candidates {
		ids = append(ids, c.head.Writer)
	}
	return ids
}
