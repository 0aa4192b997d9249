package show

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/appkeys"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/inquiry"
	"github.com/trailcount/trailcount/internal/store/keyledger"
	"github.com/trailcount/trailcount/mempool"
)

// maxKeyViews limits those that a key reader holds on to.
const maxKeyViews = 16

// keyReader reads applications' keys, and writes nothing. It reads nothing twice for one
// reading of the fleet, which its methods know by the time now.
type keyReader struct {
	block *agent.Config
	pool  *mempool.Pool
	log   *warn.Log
	views map[keyViewID]*keyView

	keys       *appkeys.Config
	found      []appkeys.Key
	discovered time.Time
	values     []appkeys.Value
	peeked     time.Time
}

// keyViewID is the window that is shown and, unless it is the latest, the second at which it ends.
type keyViewID struct {
	length  window.Length
	pastEnd int64
}

// keyView is the keys' totals in some windows.
type keyView struct {
	shared *keyledger.Shared
	// seconds is nil for the past, since it is not known for how long applications keep such keys.
	seconds *appkeys.SecondReader

	read   time.Time
	totals []sums.Total
	// pages has the counts of each history, of which the first that has a key is the one to use.
	pages [][]*record.Page
}

func newKeyReader(block *agent.Config, pool *mempool.Pool, log *warn.Log) *keyReader {
	r := &keyReader{block: block, pool: pool, log: log, views: map[keyViewID]*keyView{}}
	r.keys = r.keysIn(block.Windows)
	return r
}

func (r *keyReader) keysIn(windows window.Set) *appkeys.Config {
	block := *r.block
	block.Windows = windows
	keys := appkeys.Of(block.Sources).On(r.pool, block.Prefix, block.Host(nil), r.log)
	keys.ReadOnly = true
	return keys
}

// view returns the totals of the keys whose history an agent shares, and then of those
// that have a key for each second.
func (r *keyReader) view(ctx context.Context, now time.Time, id keyViewID) *keyView {
	view := r.views[id]
	if view == nil {
		if len(r.views) >= maxKeyViews {
			clear(r.views)
		}
		view = r.newView(id)
		r.views[id] = view
	}
	if view.read.Equal(now) {
		return view
	}
	view.read = now
	if id.pastEnd != 0 {
		now = time.Unix(id.pastEnd, 0).Add(r.block.Windows.Delay)
	}

	step, cancel := r.step(ctx)
	defer cancel()
	totals, err := view.shared.Totals(step, now)
	if err != nil {
		r.log.Warn("keys", fmt.Errorf("reading the keys' history: %w", err))
	}
	view.totals = totals
	view.pages = view.shared.Pages()
	if view.seconds == nil {
		return view
	}

	step, cancel = r.step(ctx)
	defer cancel()
	for _, result := range view.seconds.Read(step, now, r.keys.Listed(appkeys.PerSecond)) {
		view.totals = append(view.totals, result.Total)
	}
	view.pages = append(view.pages, view.seconds.Pages())
	return view
}

func (r *keyReader) newView(id keyViewID) *keyView {
	view := &keyView{}
	windows := window.Set{Lengths: []window.Length{id.length}, Delay: r.block.Windows.Delay}
	if id.pastEnd == 0 {
		windows.Lengths = withLength(r.block.Windows.Lengths, id.length)
		view.seconds = appkeys.NewSecondReader(r.keysIn(windows))
	}
	view.shared = keyledger.NewShared(fleetcache.NewCache(r.block.Prefix, r.pool, r.log), windows, r.block.MaxSeries)
	return view
}

// timelines returns the steps of each key, by "prefix name". The span must end at the present.
func (r *keyReader) timelines(ctx context.Context, now time.Time, t keyledger.Timeline) map[string][]keyledger.Step {
	view := r.view(ctx, now, keyViewID{length: r.block.Windows.Lengths[0]})
	timelines := view.seconds.Timelines(r.keys.Listed(appkeys.PerSecond), t)
	maps.Copy(timelines, view.shared.Timelines(t))
	return timelines
}

// step returns the context for one step of a reading, which other questions share.
func (r *keyReader) step(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), timeoutOf(r.block))
}

// tagNames returns those of the keys, if a question has any names to look for among them.
func (r *keyReader) tagNames(ctx context.Context, now time.Time, q question.Question) []string {
	if len(q.Where)+len(q.By) == 0 {
		return nil
	}
	return inquiry.TagNames(r.view(ctx, now, keyViewID{length: r.block.Windows.Lengths[0]}).totals)
}

// peek returns the present values of the keys that only grow.
func (r *keyReader) peek(ctx context.Context, now time.Time) []appkeys.Value {
	if r.peeked.Equal(now) {
		return r.values
	}
	if now.Sub(r.discovered) >= appkeys.Of(r.block.Sources).DiscoveryInterval {
		r.discover(ctx)
		r.discovered = now
	}
	listed := r.keys.Listed(appkeys.Total)
	keys := slices.Clone(listed)
	for _, key := range r.found {
		if !slices.Contains(listed, key) {
			keys = append(keys, key)
		}
	}
	r.peeked = now
	r.values = nil
	if len(keys) > 0 {
		step, cancel := r.step(ctx)
		defer cancel()
		r.values = r.keys.Peek(step, keys)
	}
	return r.values
}

func (r *keyReader) discover(ctx context.Context) {
	step, cancel := r.step(ctx)
	defer cancel()
	found, err := r.keys.Discover(step)
	if err != nil {
		r.log.Warn("discovery", fmt.Errorf("finding keys: %w", err))
	}
	r.found = found[:min(len(found), r.block.MaxSeries)]
}
