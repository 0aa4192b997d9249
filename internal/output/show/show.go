// Package show describes a fleet to a person or a script. It only reads.
package show

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/appkeys"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/mempool"
)

// patience is the least time that a look is given, since it starts with nothing.
const patience = 6 * time.Second

// Fleet is what one block's prefix looks like. Its JSON is what scripts read.
type Fleet struct {
	Prefix   string    `json:"prefix"`
	Time     time.Time `json:"time"`
	Counters []Counter `json:"counters"`
	// Keys are those of layout total, whose windows only an agent knows.
	Keys    []Key    `json:"keys"`
	Writers []Writer `json:"writers"`
}

// Counter is one series in all windows.
type Counter struct {
	Prefix  string            `json:"prefix"`
	Origin  string            `json:"origin"`
	Name    string            `json:"counter"`
	Tags    map[string]string `json:"tags,omitempty"`
	Windows []Window          `json:"windows"`
	// Trend splits the last hour, or the longest window if that is shorter, into
	// equal steps. Tagged series have none.
	Trend []int64 `json:"trend,omitempty"`
}

// Window has the fields of a point.
type Window struct {
	Window  string `json:"window"`
	Sum     int64  `json:"sum"`
	Sum5xx  *int64 `json:"sum_5xx,omitempty"`
	Seconds int64  `json:"seconds"`
	Hosts   int    `json:"hosts"`
	Missing int    `json:"missing"`
}

// Key is the present value of a key that only grows.
type Key struct {
	Prefix string `json:"prefix"`
	Name   string `json:"counter"`
	// Value is null if no server has a number.
	Value *uint64 `json:"value"`
	Note  string  `json:"note"`
}

// Writer is an agent or a Go service.
type Writer struct {
	Host    string `json:"host"`
	Origin  string `json:"origin"`
	Version string `json:"version"`
	// Share is its part of its origin's trend, by requests if it counts those.
	Share float64 `json:"share"`
	// LagSeconds is how far its counts are behind the present.
	LagSeconds int64 `json:"lag_seconds"`
	Reporter   bool  `json:"reporter"`
	Missing    bool  `json:"missing"`
	Stopped    bool  `json:"stopped"`
}

// Viewer keeps what it has read, so that looking again is cheap.
type Viewer struct {
	cfg        *agent.Config
	log        *warn.Log
	pool       *mempool.Pool
	reader     *fleetcache.Reader
	keys       *appkeys.Config
	seconds    *appkeys.SecondReader
	found      []appkeys.Key
	discovered time.Time
}

// NewViewer connects to a block's servers.
func NewViewer(cfg *agent.Config, log *warn.Log) (*Viewer, error) {
	pool, err := cfg.Connect()
	if err != nil {
		return nil, err
	}
	if pool == nil {
		return nil, errors.New("servers: none given, and an agent that runs alone shares nothing to show")
	}
	v := &Viewer{cfg: cfg, log: log, pool: pool, keys: cfg.KeysOn(pool, log)}
	v.keys.ReadOnly = true
	v.reader = fleetcache.NewReader(fleetcache.NewCache(cfg.Prefix, pool, log), nil, cfg.Windows, cfg.MaxSeries)
	v.reader.KeepApart = true
	v.seconds = appkeys.NewSecondReader(v.keys)
	return v, nil
}

// Close closes the connections.
func (v *Viewer) Close() { v.pool.Close() }

// Look reads the fleet. It fails if no server answers.
func (v *Viewer) Look(ctx context.Context, now time.Time) (Fleet, error) {
	f := Fleet{Prefix: string(v.cfg.Prefix), Time: time.Unix(v.cfg.Windows.End(now), 0), Counters: []Counter{}, Keys: []Key{}, Writers: []Writer{}}
	for more := true; more; {
		var err error
		ctx, cancel := v.step(ctx)
		more, err = v.reader.Refresh(ctx, now)
		if cancel(); err != nil {
			return f, fmt.Errorf("prefix %s: %w", f.Prefix, err)
		}
	}
	trends := map[record.Origin]trend{record.Log: v.newTrend(now), record.App: v.newTrend(now), record.Key: v.newTrend(now)}
	f.addWriters(v.reader.Writers(), trends, now)
	totals := v.reader.Report(v.cfg.ExpectedHosts).Totals

	ctx, cancel := v.step(ctx)
	defer cancel()
	for _, result := range v.seconds.Read(ctx, now, v.keys.Listed(appkeys.PerSecond)) {
		totals = append(totals, result.Total)
	}
	trends[record.Key].add(v.seconds.Pages())
	f.addCounters(totals, trends)
	f.addKeys(v.peek(now))
	return f, nil
}

func (v *Viewer) step(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, max(patience, v.cfg.Memcached.Timeout))
}

func (v *Viewer) peek(now time.Time) []appkeys.Value {
	if now.Sub(v.discovered) >= v.cfg.DiscoveryInterval {
		ctx, cancel := v.step(context.Background())
		defer cancel()
		var err error
		if v.found, err = v.keys.Discover(ctx); err != nil {
			v.log.Warn("discovery", fmt.Errorf("finding keys: %w", err))
		}
		v.found, v.discovered = v.found[:min(len(v.found), v.cfg.MaxSeries)], now
	}
	listed := v.keys.Listed(appkeys.Total)
	keys := slices.Concat(listed, slices.DeleteFunc(slices.Clone(v.found), func(k appkeys.Key) bool { return slices.Contains(listed, k) }))
	if len(keys) == 0 {
		return nil
	}
	return v.keys.Peek(context.Background(), keys)
}

func (f *Fleet) addCounters(totals []sums.Total, trends map[record.Origin]trend) {
	for i, t := range totals {
		if i == 0 || t.Series != totals[i-1].Series || t.Origin != totals[i-1].Origin || t.Prefix != totals[i-1].Prefix {
			c := Counter{Prefix: t.Prefix, Origin: t.Origin.String(), Name: t.Series.Counter(), Tags: maps.Collect(t.Series.Tags)}
			if name := c.Name; !t.Series.Tagged() {
				if t.Origin == record.Key {
					name = t.Prefix + " " + name
				}
				c.Trend = trends[t.Origin].of(name)
			}
			f.Counters = append(f.Counters, c)
		}
		w := Window{Window: t.Window.String(), Sum: t.Sum(), Seconds: t.Seconds, Hosts: t.Hosts, Missing: t.Missing}
		if t.Web {
			w.Sum5xx = &t.ByClass[series.ClassOf(500)]
		}
		c := &f.Counters[len(f.Counters)-1]
		c.Windows = append(c.Windows, w)
	}
}

func (f *Fleet) addKeys(values []appkeys.Value) {
	for _, v := range values {
		k := Key{Prefix: v.Key.Prefix, Name: v.Key.Name, Note: "windows unknown: they need the history that only a running agent has"}
		switch {
		case v.NotNumber != "":
			k.Note = "not a number on " + v.NotNumber
		case v.Servers == 0:
			k.Note = "on no server"
		}
		if v.Servers > 0 {
			k.Value = &v.Sum
		}
		f.Keys = append(f.Keys, k)
	}
}

func (f *Fleet) addWriters(writers []fleetcache.Status, trends map[record.Origin]trend, now time.Time) {
	whole := map[string]float64{}
	for _, s := range writers {
		h := &s.Head
		w := Writer{Host: h.Host, Origin: h.Origin.String(), Version: h.Software, Missing: s.Missing, Stopped: h.Stopped}
		w.Reporter = h.Reporting && !h.Stopped && s.Alive
		if w.LagSeconds = max(0, now.Unix()-h.Through); h.Version == 0 {
			w.Host, w.LagSeconds = series.Unknown, now.Unix()-s.Heard
		}
		if t, counts := trends[h.Origin]; counts {
			sums := t.add(s.Pages)
			for name, n := range sums {
				if _, web := sums["requests"]; !web || name == "requests" {
					w.Share += float64(n)
				}
			}
		}
		whole[w.Origin] += w.Share
		f.Writers = append(f.Writers, w)
	}
	for i, w := range f.Writers {
		f.Writers[i].Share /= max(whole[w.Origin], 1)
	}
}
