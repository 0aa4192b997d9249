// Package show describes a fleet to a person or a script. It only reads.
//
// A [Viewer] turns what is in memcached into a [Fleet], which is the JSON. A [Page]
// lays fleets out for a screen, and [Watch] keeps a terminal up to date with them.
package show

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/mempool"
)

const (
	// patience is the least time that each step of a look is given, since it starts with nothing.
	patience = 6 * time.Second
	// A read that took longer than staleAfter is brought up to date by another.
	staleAfter = time.Second
)

// Options say what to look at. The zero value leaves each choice to the viewer.
type Options struct {
	// Window need not be among the block's windows.
	Window window.Length
	By     string
	Order  Order
}

// Viewer keeps what it has read, so that looking again is cheap. It is not safe for concurrent use.
type Viewer struct {
	Options
	cfg    *agent.Config // with Window among its windows
	pool   *mempool.Pool
	reader *fleetcache.Reader
	keys   *keyReader

	tables  map[record.Origin]map[string]*sums.Table // of Window, by host
	digests digests
}

// NewViewer connects to a block's servers.
func NewViewer(block *agent.Config, o Options, log *warn.Log) (*Viewer, error) {
	pool, err := block.Connect()
	if err != nil {
		return nil, err
	}
	if pool == nil {
		return nil, errors.New("servers: none given, and an agent that runs alone shares nothing to show")
	}
	cfg := *block
	o.Window = cmp.Or(o.Window, cfg.Windows.Lengths[0])
	cfg.Windows.Lengths = slices.Compact(slices.Sorted(slices.Values(append([]window.Length{o.Window}, cfg.Windows.Lengths...))))
	v := &Viewer{Options: o, cfg: &cfg, pool: pool, keys: newKeyReader(&cfg, pool, log), tables: map[record.Origin]map[string]*sums.Table{}}
	v.reader = fleetcache.NewReader(fleetcache.NewCache(cfg.Prefix, pool, log), nil, cfg.Windows, cfg.MaxSeries)
	v.reader.Focus = o.Window
	return v, nil
}

// Close closes the connections.
func (v *Viewer) Close() { v.pool.Close() }

// Look reads the fleet as it is now. It fails if no server answers.
func (v *Viewer) Look(ctx context.Context) (Fleet, error) {
	now, err := v.refresh(ctx)
	if err != nil {
		return Fleet{}, fmt.Errorf("prefix %s: %w", v.cfg.Prefix, err)
	}
	f := Fleet{
		Prefix: string(v.cfg.Prefix), Time: time.Unix(v.cfg.Windows.End(now), 0), Window: v.Window.String(), Notes: []string{},
		Missing: []Absence{}, Traffic: []Traffic{}, Counters: []Counter{}, Timers: []Timer{}, Keys: []Key{}, Writers: []Writer{},
	}
	f.Question = "the last " + f.Window + ", as of " + f.Time.Format(time.DateTime+" MST")
	v.digests.turn()
	trends := map[record.Origin]trend{record.Log: v.newTrend(now), record.App: v.newTrend(now), record.Key: v.newTrend(now)}
	writers, report := v.reader.Writers(), v.reader.Report(v.cfg.ExpectedHosts)
	f.addWriters(writers, trends, now)

	origins := map[record.Origin]*origin{}
	for _, name := range []record.Origin{record.Log, record.App} {
		o := &origin{Viewer: v, Fleet: v.reader.Fleet(name), end: f.Time.Unix(), report: &report, kept: map[keptKey]bool{}}
		if origins[name] = o; len(o.Writers) > 0 {
			o.describe(&f, writers)
		}
	}
	// Keys go by the logs, whose agents sample them too.
	origins[record.Key] = origins[record.Log]
	unkept := func(t *sums.Total) bool { return !origins[t.Origin].keeps(record.Counts, t.Window) }
	f.addCounters(report.Totals, trends, unkept)
	f.noteExpected(report.Totals, v.Window, v.cfg.ExpectedHosts)

	f.addCounters(v.keys.totals(ctx, now, trends[record.Key]), trends, unkept)
	f.Keys = append(f.Keys, v.keys.present(ctx, now)...)
	if f.IsEmpty() {
		f.note("Nothing is counted under the prefix %s. Is it the one that the agents have, in the same letter case?", f.Prefix)
	}
	return f, nil
}

// refresh reads until nothing is left to fetch, and returns the moment that the reader is at.
func (v *Viewer) refresh(ctx context.Context) (now time.Time, err error) {
	for caughtUp := false; ; {
		now = time.Now()
		step, cancel := patiently(ctx, v.cfg)
		more, err := v.reader.Refresh(step, now)
		cancel()
		if err := cmp.Or(ctx.Err(), err); err != nil || !more && (caughtUp || time.Since(now) < staleAfter) {
			return now, err
		}
		caughtUp = caughtUp || !more
	}
}

func patiently(ctx context.Context, cfg *agent.Config) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, max(patience, cfg.Memcached.Timeout))
}
