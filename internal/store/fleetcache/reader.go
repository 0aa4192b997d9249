package fleetcache

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/beat"
)

// batchPages is how many pages one call fetches.
const batchPages = 500

// ErrNoAnswer means that no server answered, so nothing is known.
var ErrNoAnswer = errors.New("no memcached server answered")

// Reader follows all the writers of a fleet. It fetches only the pages that
// have changed, and keeps those of a writer that has gone for as long as they
// count. It is not safe for concurrent use.
type Reader struct {
	cache   *Cache
	own     *Publisher // nil outside an agent
	windows window.Set
	tallies map[record.Origin]*sums.Table
	writers map[record.WriterID]*writer

	now       time.Time
	started   time.Time // the Refresh, to tell how far now has fallen behind
	answered  []bool    // by server
	unsettled bool
	// damagedAt is when each shard that no server has whole was first seen so.
	damagedAt [record.Shards]int64
	spare     record.Head
	mu        sync.Mutex // guards the tables while servers are read side by side
}

// writer is what a reader knows of one.
type writer struct {
	member  record.Member
	headKey string
	head    record.Head // Version is 0 until one has been read
	server  int         // where the head came from
	// heard is the second, by our clock, at which it last wrote as far as we
	// can tell; checked is when we last looked.
	heard, checked int64
	ahead          bool // its clock, by more than the delay

	// refs are the listed pages that the windows need, and pages our copies.
	refs     []record.PageRef
	pages    []*record.Page
	versions []int64
	lacking  []record.PageID // those that could not be had at the listed version
	table    *sums.Table
	unusable error
}

// NewReader returns a reader that has read nothing. If own is not nil, its
// writer's counts are taken from memory.
func NewReader(c *Cache, own *Publisher, windows window.Set, maxSeries int) *Reader {
	return &Reader{
		cache: c, own: own, windows: windows, writers: map[record.WriterID]*writer{}, answered: make([]bool, len(c.Servers)),
		tallies: map[record.Origin]*sums.Table{
			record.Log: sums.New(windows.Lengths, maxSeries),
			record.App: sums.New(windows.Lengths, maxSeries),
		},
	}
}

// Refresh reads what has changed, for as long as ctx allows. It reports whether
// time ran out with pages left to fetch; the next Refresh goes on with them.
func (r *Reader) Refresh(ctx context.Context, now time.Time) (more bool, err error) {
	r.now, r.started = now, time.Now()
	if err := r.readHeads(ctx); err != nil {
		return false, err
	}
	r.takeOwn()
	var wanted []want
	start, end := r.windows.Start(now), r.windows.End(now)
	needed := r.neededRanges(end)
	for id, w := range r.writers {
		if max(w.heard, lastAlive(w.member)) < start {
			w.head.Pages = nil
			delete(r.writers, id)
		}
		if w.table = cmp.Or(w.table, r.tallies[w.head.Origin]); w.table != nil {
			wanted, w.lacking = w.plan(needed, wanted), w.lacking[:0]
		}
		if w.unusable != nil {
			r.cache.Rejected.Add(1)
			r.cache.Log.Warn("unusable", fmt.Errorf("skipping pages of host %s: %w", w.head.Host, w.unusable))
		}
	}
	wanted = r.fetch(ctx, r.fillOwn(wanted))
	for _, x := range wanted {
		x.writer.lacking = append(x.writer.lacking, x.ref().ID)
	}
	more = len(wanted) > 0 && expired(ctx)
	for _, t := range r.tallies {
		t.Move(end)
	}
	return more, nil
}

// neededRanges returns the seconds that the windows cover, by bucket width.
func (r *Reader) neededRanges(end int64) (needed [len(window.Widths)]window.Range) {
	for _, length := range r.windows.Lengths {
		needed[window.Index(length.Width())] = length.Ending(end)
	}
	return needed
}

// readHeads reads the roster and the heads of the writers already known in one
// round trip, and then the heads of any new ones.
func (r *Reader) readHeads(ctx context.Context) error {
	keys := r.cache.rosterKeys()
	ownKey := ""
	if r.own != nil {
		ownKey = r.writer(r.own.Latest().Head.Writer).headKey
	}
	known := make([]*writer, 0, len(r.writers))
	for _, w := range r.writers {
		known, keys = append(known, w), append(keys, w.headKey)
	}
	first, cancel := beat.Half(ctx)
	defer cancel()
	replies := r.cache.ask(first, keys)
	r.unsettled = r.own != nil && len(replies) > 0
	for i, reply := range replies {
		r.answered[i] = reply.items != nil
		r.unsettled = r.unsettled && !r.own.mirrors[i].settled(reply, ownKey, r.now.Unix())
	}
	if len(replies) > 0 && !slices.Contains(r.answered, true) {
		return ErrNoAnswer
	}
	r.takeHeads(known, replies)

	if joined := r.takeRoster(replies); len(joined) > 0 {
		keys = keys[:0]
		for _, w := range joined {
			keys = append(keys, w.headKey)
		}
		r.takeHeads(joined, r.cache.ask(ctx, keys, silent(replies)...))
	}
	return nil
}

func (r *Reader) writer(id record.WriterID) *writer {
	if r.writers[id] == nil {
		r.writers[id] = &writer{member: record.Member{Writer: id}, headKey: record.HeadName(id)}
	}
	return r.writers[id]
}

// takeRoster returns the writers that are new to the reader.
func (r *Reader) takeRoster(replies []reply) (joined []*writer) {
	var read, damaged uint64
	start := r.windows.Start(r.now)
	for _, reply := range replies {
		good, bad := r.cache.members(reply, func(m record.Member) {
			w := r.writers[m.Writer]
			if w == nil && lastAlive(m) >= start {
				w = r.writer(m.Writer)
				joined = append(joined, w)
			}
			if w != nil && m.Seen >= w.member.Seen {
				w.member = m
			}
		})
		read, damaged = read|good, damaged|bad
	}
	for shard, since := range r.damagedAt {
		if r.damagedAt[shard] = 0; damaged&^read&(1<<shard) != 0 {
			r.damagedAt[shard] = cmp.Or(since, r.now.Unix())
		}
	}
	return joined
}

// takeHeads keeps each writer's newest head.
func (r *Reader) takeHeads(writers []*writer, replies []reply) {
	now, latestMilli := r.now.Unix(), r.now.Add(time.Since(r.started)+r.windows.Delay).UnixMilli()
	for _, w := range writers {
		var previous []byte
		for i, reply := range replies {
			raw := reply.items[w.headKey].Value
			if bytes.Equal(raw, previous) || !r.cache.head(reply, w.headKey, w.member.Writer, &r.spare) {
				continue
			}
			if previous = raw; r.spare.Version > w.head.Version {
				w.head, r.spare, w.server = r.spare, w.head, i
				// Whatever its clock says, it wrote since we last looked.
				w.heard = min(max(w.head.BeatMilli/1000, w.checked), now)
				w.ahead = w.head.BeatMilli > latestMilli
			}
		}
		if previous != nil {
			w.checked = now
		}
	}
}

func (r *Reader) takeOwn() {
	if r.own == nil {
		return
	}
	head := r.own.Latest().Head
	w := r.writer(head.Writer)
	// The slices are copied, because decoding reuses them.
	head.Counters, head.Pages, head.Windows = slices.Clone(head.Counters), slices.Clone(head.Pages), nil
	w.head, w.heard = head, r.now.Unix()
}

// fillOwn takes the agent's own pages from memory, and returns the other wants.
func (r *Reader) fillOwn(wanted []want) []want {
	if r.own == nil {
		return wanted
	}
	s := r.own.Latest()
	return slices.DeleteFunc(wanted, func(x want) bool {
		if x.writer.member.Writer != s.Head.Writer {
			return false
		}
		i, found := slices.BinarySearchFunc(s.Pages, x.ref().ID, func(p *record.Page, id record.PageID) int { return p.ID.Compare(id) })
		if found {
			x.fill(s.Pages[i])
		}
		return found
	})
}
