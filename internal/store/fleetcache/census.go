package fleetcache

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/beat"
)

// ErrNoAnswer means that no server answered, so nothing is known.
var ErrNoAnswer = errors.New("no memcached server answered")

// noticeSeconds is how long a live writer takes to find that a server is empty, and to say so.
const noticeSeconds = 2

// census knows who a fleet's writers are and what their heads say. It remembers one that
// has gone for as long as a window can have its counts, or it is awaited.
type census struct {
	cache *Cache
	own   *Publisher // nil outside an agent
	// siblings are the agent's other writers, such as a StatsD listener's.
	siblings []*Publisher
	windows  window.Set
	fetcher  *fetcher

	writers map[record.WriterID]*knownWriter
	// dismissed are members that no window needs and nobody awaits, to when each was seen.
	dismissed map[record.WriterID]int64

	now time.Time
	// started is when the last update began by the real clock, to tell how far now has fallen behind.
	started time.Time
	// settled is set if some server can be taken to list every live writer.
	settled bool
	// damagedAt is when each shard that no server has whole was first seen so.
	damagedAt [record.Shards]int64
	// spare is decoded into, and then changes places with a writer's head.
	spare record.Head
}

// serverSet has a bit for each server.
type serverSet uint64

func (s serverSet) has(server int) bool { return s&(1<<server) != 0 }
func (s *serverSet) add(server int)     { *s |= 1 << server }

// knownWriter is what a census knows of one.
type knownWriter struct {
	coverage.Writer
	member   record.Member
	headName string
	// server is where its head came from.
	server int
	// beat is the second, by our clock, of its last head, and checked when we last saw any.
	beat, checked int64
	// vouched is a second at which the election found it alive.
	vouched int64
	// listedOn had it in the roster. headOn had its head, or did not say.
	listedOn, headOn serverSet
}

func newCensus(c *Cache, own *Publisher, windows window.Set) *census {
	return &census{
		cache:     c,
		own:       own,
		windows:   windows,
		fetcher:   newFetcher(c),
		writers:   map[record.WriterID]*knownWriter{},
		dismissed: map[record.WriterID]int64{},
	}
}

// update reads the roster in half of the time, and as many heads as half of the rest allows.
func (c *census) update(ctx context.Context, now time.Time) error {
	c.now = now
	c.started = time.Now()
	rosters, err := c.readRoster(ctx)
	if err != nil {
		return err
	}
	trusted := c.trustedServers(rosters)
	refilling := c.readHeads(ctx, silent(rosters))
	c.excuseOutage()
	anyTrusted := trusted&^refilling != 0
	c.settled = len(c.cache.Servers) == 0 || (anyTrusted && c.isEstablished())
	c.takeOwnHeads()
	c.findSuccessors()
	c.dismissGone()
	return nil
}

// enter returns the writer of a member, which it begins to follow if it is new.
func (c *census) enter(m record.Member) *knownWriter {
	w := c.writers[m.Writer]
	if w == nil {
		w = &knownWriter{member: m, headName: record.HeadName(m.Writer)}
		w.Head = record.Head{Writer: m.Writer, Origin: m.Origin}
		w.HostHash = m.Host
		c.writers[m.Writer] = w
	}
	return w
}

// remember takes in a member that someone else has read from the roster.
func (c *census) remember(m record.Member) {
	w := c.enter(m)
	if m.Seen > w.member.Seen {
		w.member = m
	}
}

// vouchFor takes in a head that someone else has found alive.
func (c *census) vouchFor(h *record.Head) {
	w := c.enter(record.Member{Writer: h.Writer, Origin: h.Origin})
	w.member.Seen = max(w.member.Seen, h.Beat()-renewSeconds)
	w.vouched = h.Beat()
}

func (c *census) ownHead() *record.Head { return &c.own.Latest().Head }

// ownSnapshots yields the latest of each of the agent's writers that has one.
func (c *census) ownSnapshots(yield func(*history.Snapshot) bool) {
	if c.own == nil || !yield(c.own.Latest()) {
		return
	}
	for _, sibling := range c.siblings {
		if s := sibling.Latest(); s != nil && !yield(s) {
			return
		}
	}
}

// ownSnapshot returns nil for a writer that is not the agent's.
func (c *census) ownSnapshot(writer record.WriterID) *history.Snapshot {
	for s := range c.ownSnapshots {
		if s.Head.Writer == writer {
			return s
		}
	}
	return nil
}

func (c *census) isOwn(writer record.WriterID) bool { return c.ownSnapshot(writer) != nil }

// start returns the first second that any window can need.
func (c *census) start() int64 { return window.Floor(c.windows.Start(c.now), window.Coarse) }

// readRoster returns each server's reply, which in an agent has its own head too.
func (c *census) readRoster(ctx context.Context) ([]reply, error) {
	names := rosterNames
	if c.own != nil {
		own := c.enter(record.Member{Writer: c.ownHead().Writer})
		names = append(slices.Clip(names), own.headName)
	}
	ctx, cancel := beat.Half(ctx)
	defer cancel()
	replies := c.cache.ask(ctx, names)
	anyAnswered := len(replies) == 0
	for server, r := range replies {
		c.fetcher.answering[server].Store(r.items != nil)
		anyAnswered = anyAnswered || r.items != nil
	}
	if !anyAnswered {
		return nil, ErrNoAnswer
	}
	c.takeRoster(replies)
	return replies, nil
}

func (c *census) takeRoster(replies []reply) {
	for _, w := range c.writers {
		w.listedOn = 0
	}
	var readShards, damagedShards uint64
	start := c.start()
	for server, r := range replies {
		read, damaged := c.cache.members(r, func(m record.Member) { c.takeMember(m, server, start) })
		readShards |= read
		damagedShards |= damaged
	}
	now := c.now.Unix()
	for shard, since := range c.damagedAt {
		c.damagedAt[shard] = 0
		if damagedShards&^readShards&(1<<shard) != 0 {
			c.damagedAt[shard] = cmp.Or(since, now)
		}
	}
	maps.DeleteFunc(c.dismissed, func(_ record.WriterID, seen int64) bool {
		return departed(record.Member{Seen: seen}, now)
	})
}

func (c *census) takeMember(m record.Member, server int, start int64) {
	if c.writers[m.Writer] == nil {
		mayBeAwaited := m.Returns() && !departed(m, c.now.Unix())
		mayMatter := lastAlive(m) >= start || mayBeAwaited
		if !mayMatter || m.Seen <= c.dismissed[m.Writer] {
			return
		}
	}
	w := c.enter(m)
	w.listedOn.add(server)
	if m.Seen >= w.member.Seen {
		w.member = m
		w.HostHash = m.Host
	}
}

// trustedServers returns those that answered, and that have not lately lost the agent's own records.
func (c *census) trustedServers(rosters []reply) serverSet {
	var trusted serverSet
	for server, r := range rosters {
		if r.items == nil {
			continue
		}
		if c.own == nil || c.own.mirrors[server].settled(r, c.ownHead(), c.now.Unix()) {
			trusted.add(server)
		}
	}
	return trusted
}

// excuseOutage takes awaited writers for just heard if every server has just failed us,
// since their silence may then be the servers' own.
func (c *census) excuseOutage() {
	if c.own == nil {
		return
	}
	now := c.now.Unix()
	for _, m := range c.own.mirrors {
		if !recent(m.failedAt.Load(), now) {
			return
		}
	}
	for _, w := range c.writers {
		if w.Awaited() {
			w.Heard = max(w.Heard, now-noticeSeconds)
		}
	}
}

// isEstablished reports whether the writers that we know are likely to be all. A fleet that
// seems to have just begun may be a newcomer in a cache that was just emptied. And an agent that has
// just started and finds itself alone may only have come before the others renew an evicted roster.
func (c *census) isEstablished() bool {
	justNow := c.now.Unix() - noticeSeconds
	anyJoinedEarlier := false
	anyOtherAlive := false
	for _, w := range c.writers {
		anyJoinedEarlier = anyJoinedEarlier || w.Head.Joined <= justNow
		anyOtherAlive = anyOtherAlive || (!c.isOwn(w.Head.Writer) && Alive(&w.Head, c.now))
	}
	justStarted := c.own != nil && c.ownHead().StartedNano/int64(time.Second) > justNow
	return anyJoinedEarlier && (anyOtherAlive || !justStarted)
}

// firstWholeSecond returns the first second of which a writer has everything. A log is
// read from a second's start, but a listener misses what was sent just before it began.
func firstWholeSecond(h *record.Head) int64 {
	if h.Origin == record.App {
		return h.Began + 1
	}
	return h.Began
}

// findSuccessors notes, of each writer that is silent and expected back, when the next of its lineage began.
func (c *census) findSuccessors() {
	silent := map[record.Lineage][]*knownWriter{}
	for _, w := range c.writers {
		running := w.Heard >= c.now.Unix()-1 && !w.Head.Stopped
		if running {
			w.Succeeded = 0
		} else if w.Head.Version > 0 && w.Head.Returns() {
			lineage := w.Head.Lineage()
			silent[lineage] = append(silent[lineage], w)
		}
	}
	for _, next := range c.writers {
		for _, w := range silent[next.Head.Lineage()] {
			startedAfter := next != w && next.Head.StartedNano/int64(time.Millisecond) >= w.Head.BeatMilli
			isFirst := w.Succeeded == 0 || firstWholeSecond(&next.Head) < w.Succeeded
			if startedAfter && isFirst {
				w.Succeeded = firstWholeSecond(&next.Head)
			}
		}
	}
}

func (c *census) dismissGone() {
	start := c.start()
	for id, w := range c.writers {
		if !c.matters(w, start) {
			c.dismissed[id] = w.member.Seen
			delete(c.writers, id)
		}
	}
}

// matters reports whether a writer may have counted since a second, or is still awaited.
func (c *census) matters(w *knownWriter, since int64) bool {
	mayHaveCounted := w.Present(window.Range{From: since}) || lastAlive(w.member) >= since
	stillAwaited := w.Awaited() && w.Heard >= c.now.Add(-listedFor).Unix()
	return mayHaveCounted || stillAwaited
}

// fleet returns the writers of an origin that matter since a second. Those of an origin that this
// release does not know may belong to any. The result is good until the next update.
func (c *census) fleet(origin record.Origin, since int64) coverage.Fleet {
	f := coverage.Fleet{Prefix: string(c.cache.Prefix), Origin: origin, Now: c.now.Unix(), Unsure: record.Never}
	if c.settled {
		f.Unsure = slices.Max(c.damagedAt[:])
	}
	anyOfOrigin := false
	for _, w := range c.writers {
		mayBelong := w.Head.Origin == origin || !w.Head.Origin.Known()
		if mayBelong && c.matters(w, since) {
			f.Writers = append(f.Writers, &w.Writer)
			anyOfOrigin = anyOfOrigin || w.Head.Origin == origin
		}
	}
	if !anyOfOrigin {
		f.Writers = nil
	}
	return f
}

// isAlive reports whether a writer wrote just now.
func (c *census) isAlive(w *knownWriter) bool { return recent(w.beat, c.now.Unix()) }
