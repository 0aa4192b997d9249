package appkeys

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/keyledger"
	"github.com/trailcount/trailcount/internal/testbed/seeds"
	"github.com/trailcount/trailcount/mempool"
)

var errDown = errors.New("unreachable")

// simServer is a memcached in virtual time.
type simServer struct {
	addr    string
	mu      sync.Mutex
	items   map[string]mempool.Item
	version uint64
	started int64
	// It cannot be reached by agents before downUntil. Applications still reach it.
	downUntil int64
}

func (s *simServer) Addr() string { return s.addr }

func (s *simServer) do(call func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Unix() < s.downUntil {
		return errDown
	}
	return call()
}

func (s *simServer) put(key string, value []byte) {
	s.version++
	s.items[key] = mempool.Item{Value: value, CAS: s.version}
}

func (s *simServer) GetMulti(_ context.Context, keys []string) (items map[string]mempool.Item, err error) {
	err = s.do(func() error {
		items = map[string]mempool.Item{}
		for _, key := range keys {
			if item, ok := s.items[key]; ok {
				items[key] = item
			}
		}
		return nil
	})
	return items, err
}

func (s *simServer) Set(_ context.Context, key string, value []byte, _ time.Duration) error {
	return s.do(func() error { s.put(key, value); return nil })
}

func (s *simServer) CompareAndSwap(_ context.Context, key string, item mempool.Item, _ time.Duration) error {
	return s.do(func() error {
		if s.items[key].CAS != item.CAS {
			return mempool.ErrConflict
		}
		s.put(key, item.Value)
		return nil
	})
}

func (s *simServer) EachKey(_ context.Context, visit func(string, int)) error {
	return s.do(func() error {
		for key, item := range s.items {
			visit(key, len(key)+len(item.Value))
		}
		return nil
	})
}

func (s *simServer) Stats(context.Context) (map[string]string, error) {
	return map[string]string{"uptime": fmt.Sprint(time.Now().Unix() - s.started)}, s.do(func() error { return nil })
}

func (s *simServer) value(key string) int64 {
	n, _ := strconv.ParseInt(string(s.items[key].Value), 10, 64)
	return n
}

// simAgent does with a sampler what package agent does.
type simAgent struct {
	cfg        *Config
	sampler    *Sampler // nil while it is down
	seconds    *SecondReader
	publisher  *fleetcache.Publisher
	snapshot   *history.Snapshot
	notes      []byte
	until      int64 // when it starts, or wakes from a pause
	since      int64
	nextSearch int64
	// Its clock is off from the fleet's by skew seconds, until skewUntil.
	skew, skewUntil int64
}

// simKey is one of the application's, and the oracle's list of its increments.
type simKey struct {
	name, counter, country string
	born                   int64
	added                  map[int64]int64
}

// away is a key on a shard that a proxy has left out.
type away struct {
	server *simServer
	key    string
	value  int64
	until  int64
}

type simulation struct {
	*testing.T
	random  *rand.Rand
	windows window.Set
	servers []*simServer
	cache   *fleetcache.Cache
	agents  []*simAgent
	keys    []*simKey
	away    []away
	always  bool // every agent reports
	shared  *keyledger.Shared
	// changed is when each server's key was last tampered with.
	changed map[string]int64
	began   int64
	// The oracle goes by the true time, and the clocks of all hosts are offset seconds from that.
	// They were last set at clockSet, and disturbed is the last second that they have shown twice or skipped.
	offset, clockSet, disturbed int64
	// checked counts the points with missing=0, and last has the latest second's points.
	checked int
	last    []sums.Total
	story   []string
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	w := &simulation{T: t, random: rand.New(rand.NewPCG(seed, 1)), changed: map[string]int64{}}
	time.Sleep(time.Duration(w.random.IntN(3600)) * time.Second)
	w.began, w.always = time.Now().Unix(), w.random.IntN(4) == 0
	var err error
	w.windows, err = window.NewSet([]time.Duration{5 * time.Second, 40 * time.Second}, window.DefaultDelay)
	require.NoError(t, err)
	w.cache = &fleetcache.Cache{Prefix: "web", Log: warn.New(func(string) {})}
	for i := range 1 + w.random.IntN(2) {
		s := &simServer{addr: fmt.Sprint("cache-", i), items: map[string]mempool.Item{}, started: w.began - 1000}
		w.servers, w.cache.Servers = append(w.servers, s), append(w.cache.Servers, s)
	}
	for _, k := range []simKey{{name: "orders", counter: "orders"}, {name: "jobs_a", counter: "jobs_a"}, {name: "sales_se", counter: "sales", country: "se"}} {
		k.added = map[int64]int64{}
		w.keys = append(w.keys, &k)
		w.servers[0].put("SHOP_"+k.name, []byte("1000000"))
	}
	for i := range 2 + w.random.IntN(2) {
		w.agents = append(w.agents, &simAgent{until: w.began + int64(i*w.random.IntN(60))})
	}
	w.keys = append(w.keys, &simKey{counter: "hits", added: map[int64]int64{}})
	w.newReader()
	return w
}

func (w *simulation) newReader() {
	w.shared = keyledger.NewShared(w.cache, w.windows, 3)
	w.shared.Clock = func() time.Time { return clockAt(w.offset) }
}

func clockAt(offset int64) time.Time { return time.Now().Add(time.Duration(offset) * time.Second) }

// offsetOf returns how far an agent's clock is from the true time.
func (w *simulation) offsetOf(a *simAgent) int64 {
	if time.Now().Unix() < a.skewUntil {
		return w.offset + a.skew
	}
	return w.offset
}

func (w *simulation) tell(format string, args ...any) {
	w.story = append(w.story, fmt.Sprint(time.Now().Unix()-w.began, ": ")+fmt.Sprintf(format, args...))
}

func (w *simulation) start(a *simAgent, now time.Time) {
	a.cfg = &Config{
		Prefix: "web", Hostname: "a", Windows: w.windows, MaxSeries: 3, DiscoveryInterval: 4 * time.Second, Log: w.cache.Log,
		Steady: func(time.Time) time.Time { return time.Now() },
		Keys:   []Key{{"SHOP", "orders", Total}, {"SHOP", "jobs_*", Total}, {"SHOP", "sales_{country}", Template}, {"SHOP", "hits", PerSecond}},
	}
	for _, i := range w.random.Perm(len(w.servers)) {
		a.cfg.Servers = append(a.cfg.Servers, w.servers[i])
	}
	local := clockAt(w.offsetOf(a))
	a.sampler, a.seconds = NewSampler(a.cfg, local), NewSecondReader(a.cfg)
	a.since, a.nextSearch = now.Unix(), 0
	if a.snapshot != nil {
		require.NoError(w, a.sampler.Resume(a.snapshot, a.notes, local))
	}
}

func (a *simAgent) resign() {
	if a.publisher != nil {
		_ = a.publisher.Close(context.Background())
	}
	a.publisher = nil
}

// second lets the agents work at the start of a second, and then the application.
func (w *simulation) second(faults bool) {
	ctx, now := w.Context(), time.Now()
	var reporter *simAgent
	for _, a := range w.agents {
		if a.sampler == nil && now.Unix() >= a.until {
			w.start(a, now)
		}
		if a.sampler != nil && now.Unix() >= a.until && (reporter == nil || a.since < reporter.since) {
			reporter = a
		}
	}
	w.last = nil
	for i, a := range w.agents {
		if a.sampler == nil || now.Unix() < a.until {
			continue
		}
		reports, offset := a == reporter || w.always, w.offsetOf(a)
		local := clockAt(offset)
		if a.sampler.Reporting.Store(reports); !reports {
			a.resign()
			a.seconds.Read(ctx, local, nil)
			a.sampler.Adopt(func(yield func(string) bool) {
				for _, k := range reporter.sampler.Keys() {
					yield(k.String())
				}
			}, local)
		} else if a.publisher == nil || now.Unix()%5 == 0 {
			if took, _ := a.sampler.Inherit(ctx, w.cache, local); took {
				w.tell("agent %d inherits", i)
			}
		}
		if reports && now.Unix() >= a.nextSearch {
			_, _ = a.sampler.Search(ctx, local)
			a.nextSearch = now.Unix() + 1 + w.random.Int64N(4)
		}
		if a.sampler.Sample(ctx, local); w.random.IntN(3) == 0 || now.Unix() <= w.changed["agents"] {
			a.snapshot, a.notes = a.sampler.Save()
		}
		if !reports {
			continue
		}
		if a.publisher == nil {
			a.publisher = fleetcache.Publish(w.cache, w.windows, time.Second)
		}
		a.publisher.Offer(a.sampler.Share())
		synctest.Wait()
		for _, r := range append(a.sampler.Totals(local), a.seconds.Read(ctx, local, a.cfg.Listed(PerSecond))...) {
			w.check(fmt.Sprint("agent ", i), r.Total, offset, a.since <= w.clockSet)
		}
	}
	if !faults || now.Unix()%3 == 0 {
		if w.random.IntN(10) == 0 {
			w.newReader()
		}
		totals, _ := w.shared.Totals(ctx, clockAt(w.offset))
		for _, t := range totals {
			w.check("a reader", t, w.offset, false)
		}
	}
	w.traffic(now.Unix())
	if faults && w.random.IntN(10) == 0 {
		w.fault(now.Unix())
		w.traffic(now.Unix())
	}
	time.Sleep(time.Until(now.Add(time.Second)))
}

func (w *simulation) traffic(now int64) {
	w.away = slices.DeleteFunc(w.away, func(a away) bool {
		if now >= a.until {
			a.server.put(a.key, strconv.AppendInt(nil, a.value, 10))
		}
		return now >= a.until
	})
	for _, k := range w.keys {
		if s, n := w.servers[w.random.IntN(len(w.servers))], 1+w.random.Int64N(20); w.random.IntN(3) > 0 {
			key := "SHOP_" + k.name
			if k.name == "" {
				key = fmt.Sprint("SHOP_hits_", now+w.offset)
			}
			s.put(key, strconv.AppendInt(nil, s.value(key)+n, 10))
			k.added[now] += n
		}
	}
}

// watched reports whether every agent's next sample of a server will show what a fault did. One
// that is undone between two samples leaves no trace, as when a key regrows past its old value.
func (w *simulation) watched(s *simServer, key string, now int64) bool {
	return s.value(key) >= 500_000 && !slices.ContainsFunc(w.away, func(a away) bool { return a.key == key }) && now > w.changed[key]+60
}

func (w *simulation) fault(now int64) {
	s, i := w.servers[w.random.IntN(len(w.servers))], w.random.IntN(len(w.agents))
	a, key := w.agents[i], "SHOP_"+w.keys[w.random.IntN(3)].name
	steady := now >= s.downUntil && !slices.ContainsFunc(w.agents, func(a *simAgent) bool { return a.until > now && (a.sampler != nil || a.snapshot != nil) })
	switch kind := w.random.IntN(12); {
	case kind >= 10:
		w.clockFault(i, now)
	case kind == 0:
		w.tell("%s is flushed", s.addr)
		// With no agent there to see it, a flush leaves no trace of the per_second keys that it took.
		if !steady || !slices.ContainsFunc(w.agents, func(a *simAgent) bool { return a.sampler != nil }) || w.random.IntN(2) == 0 {
			w.tell("by a restart")
			s.started = now + 1
		} else {
			w.changed["agents"] = now + 1
		}
		clear(s.items)
		w.away = slices.DeleteFunc(w.away, func(a away) bool { return a.server == s })
	case kind == 1 && now > w.changed["agents"] && len(w.away) == 0:
		s.downUntil = now + 2 + w.random.Int64N(15)
		w.tell("%s is unreachable until %d", s.addr, s.downUntil-w.began)
	case kind == 2 && w.watched(s, key, now):
		w.tell("%s is evicted from %s", key, s.addr)
		delete(s.items, key)
	case kind == 3 && w.watched(s, key, now):
		w.tell("%s is decremented on %s", key, s.addr)
		s.put(key, strconv.AppendInt(nil, s.value(key)-50_000, 10))
		w.changed[key] = now
	case kind == 4 && w.watched(s, key, now) && steady && !slices.ContainsFunc(w.agents, func(a *simAgent) bool { return a.sampler == nil }):
		w.tell("%s is away from %s", key, s.addr)
		w.away, w.changed["agents"] = append(w.away, away{s, key, s.value(key), now + 3}), now+5
		delete(s.items, key)
	case kind == 5 && len(w.keys) < 10:
		k := &simKey{name: fmt.Sprint("sales_c", len(w.keys)), counter: "sales", country: fmt.Sprint("c", len(w.keys)), born: now, added: map[int64]int64{}}
		if len(w.keys)%3 == 0 {
			k.name, k.counter, k.country = "jobs_"+k.country, "jobs_"+k.country, ""
		}
		w.tell("%s is new", k.name)
		w.keys = append(w.keys, k)
	case kind == 6:
		w.tell("%s loses trailcount's records, but for its nonce", s.addr)
		maps.DeleteFunc(s.items, func(key string, _ mempool.Item) bool { return key[0] == 't' && w.random.IntN(2) == 0 })
	case kind >= 7 && a.sampler != nil && now > w.changed["agents"]:
		a.until = now + 1 + w.random.Int64N(20)
		if w.tell("agent %d stops until %d", i, a.until-w.began); kind >= 8 {
			w.tell("and is killed")
			a.resign()
			a.sampler = nil
		}
		if kind == 9 {
			w.tell("with its state file")
			a.snapshot = nil
		}
	}
}

// clockFault sets every host's clock for good, or one agent's for a few seconds. The agents that are
// running then stay up until they have seen it, since a clock that is set while none runs leaves no trace.
func (w *simulation) clockFault(agent int, now int64) {
	paused := slices.ContainsFunc(w.agents, func(a *simAgent) bool { return a.until > now && (a.sampler != nil || a.snapshot != nil) })
	late := now > w.began+90 // a step back is marked for up to a minute more than a window
	if paused || late || now <= w.changed["agents"] {
		return
	}
	if a := w.agents[agent]; a.sampler != nil && w.random.IntN(2) == 0 {
		a.skew = []int64{-86400, -3600, 10, 30, 3600, 86400}[w.random.IntN(6)]
		a.skewUntil = now + 2 + w.random.Int64N(4)
		w.changed["agents"] = a.skewUntil
		w.tell("the clock of agent %d is off by %d until %d", agent, a.skew, a.skewUntil-w.began)
		return
	}
	offset := w.random.Int64N(25) - 12
	if step := offset - w.offset; max(step, -step) > 2 {
		w.tell("all clocks are set by %d", step)
		w.disturbed = max(w.disturbed, now+1+max(offset, w.offset))
		w.offset, w.clockSet, w.changed["agents"] = offset, now, now+1
	}
}

// check holds a point against the oracle. One that says that it began inside its
// window must have all since then, and may have some of what came just before.
// The point's clock is offset from the true time. One who was not there when the clocks were set cannot know of it.
func (w *simulation) check(who string, t sums.Total, offset int64, sawClockSet bool) {
	w.last = append(w.last, t)
	knowable := sawClockSet || t.End-int64(t.Window) > w.disturbed
	t.End -= offset
	tags := maps.Collect(t.Series.Tags)
	var least, most int64
	for _, k := range w.keys {
		if k.counter != t.Series.Counter() || tags["country"] != "" && tags["country"] != k.country && !t.Series.IsFolded() {
			continue
		}
		for second := t.End - int64(t.Window); second < t.End; second++ {
			if most += k.added[second]; second >= t.End-t.Seconds && (!t.Series.Tagged() || !t.Series.IsFolded()) {
				least += k.added[second]
			}
		}
	}
	wrong := t.Sum() > 100_000 // no old value is ever traffic
	if t.Missing == 0 && knowable {
		wrong, w.checked = t.Sum() < least || t.Sum() > most, w.checked+1
	}
	if wrong {
		w.Fatalf("at %d, %s gives %q over %v to %d as %d with %+v, not %d to %d, after\n%q",
			time.Now().Unix()-w.began, who, t.Series, t.Window, t.End-w.began, t.Sum(), t.Coverage, least, most, w.story)
	}
}

func TestSimulation(t *testing.T) {
	seeds.Run(t, 10, func(t *testing.T, seed uint64) {
		synctest.Test(t, func(t *testing.T) {
			w := newSimulation(t, seed)
			defer func() {
				for _, a := range w.agents {
					a.resign()
				}
			}()
			healthy := seed%10 == 0 // only agents that join
			for i := range 200 {
				if w.second(!healthy && i > 1 && i < 120); healthy && i > 3 {
					for _, p := range w.last {
						require.Zero(t, p.Missing, "%d: %+v", i, p)
					}
				}
			}
			counters := map[string]bool{}
			for _, p := range w.last {
				require.Zero(t, p.Missing, "%+v after %q", p, w.story)
				require.EqualValues(t, p.Window, p.Seconds, "%+v after %q", p, w.story)
				counters[p.Series.Counter()] = true
			}
			for _, k := range w.keys {
				require.True(t, counters[k.counter], k.counter)
			}
			require.Greater(t, w.checked, 1000)
		})
	})
}
