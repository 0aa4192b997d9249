package fleetcache

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/mempool"
)

const testPrefix = record.Prefix("web")

var errUnreachable = errors.New("unreachable")

// world is a fleet in virtual time, on real or simulated servers.
type world struct {
	t       *testing.T
	random  *rand.Rand
	now     time.Time
	servers []Server
	hosts   []*host
	// bundles makes readers treat the fleet as a large one.
	bundles bool
	// shard, unless it is nil, is the part of the roster that new writers are in.
	shard *int
}

type event struct{ second, n int64 }

// host is an agent, and the oracle's list of what it served.
type host struct {
	name    string
	windows window.Set
	events  []event
	counted int // of the events

	// A host that is down still serves, and reads the backlog when it is back.
	down, gone, cutOff, losesReplies bool
	published                        int64 // when a server last took all of its counts

	cache     *Cache
	ledger    *history.History
	publisher *Publisher
	election  *Election
	reader    *Reader
}

// link is a host's way to a server.
type link struct {
	Server
	host *host
}

func (l link) GetMulti(ctx context.Context, keys []string) (map[string]mempool.Item, error) {
	if l.host.cutOff {
		return nil, errUnreachable
	}
	return l.Server.GetMulti(ctx, keys)
}

func (l link) Set(ctx context.Context, key string, value []byte, expiry time.Duration) error {
	if l.host.cutOff {
		return errUnreachable
	}
	if err := l.Server.Set(ctx, key, value, expiry); err != nil || !l.host.losesReplies {
		return err
	}
	return errUnreachable
}

func newWorld(t *testing.T, seed uint64) *world {
	return &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1_741_608_000+int64(seed%3600), 0)}
}

func (w *world) add(hosts int, windows ...time.Duration) {
	set, err := window.NewSet(windows, window.DefaultDelay)
	require.NoError(w.t, err)
	for range hosts {
		h := &host{name: fmt.Sprint("web-", len(w.hosts)), windows: set}
		w.hosts = append(w.hosts, h)
		w.start(h, nil)
	}
}

// start begins a process on a host, from a state file's snapshot if there is one.
func (w *world) start(h *host, saved *history.Snapshot) {
	head := history.FirstHead(record.Log, h.name, w.now)
	head.Writer = record.WriterID(w.random.Uint64())
	if w.shard != nil {
		head.Writer += record.WriterID(*w.shard - head.Writer.Shard())
	}
	head.Counters, head.Windows, head.Rank = []record.Counter{{Name: "bytes"}}, h.windows.Lengths, head.StartedNano+w.random.Int64N(1e6)
	head.Abilities = []record.Ability{{Topic: record.Topic{}.ByTags(series.Key("").With("code", ""))}}
	if h.ledger = history.New(head, h.windows, 10); saved != nil {
		h.ledger.Resume(saved)
	}
	h.cache = &Cache{Prefix: testPrefix, Log: warn.New(func(string) {})}
	for _, i := range w.random.Perm(len(w.servers)) {
		h.cache.Servers = append(h.cache.Servers, link{w.servers[i], h})
	}
	h.publisher = NewPublisher(h.cache, h.windows)
	h.election, h.reader, h.down = NewElection(h.cache, h.publisher), nil, false
}

// advance lets time pass, after which every live host counts and publishes.
func (w *world) advance(seconds int64) {
	from := w.now.Unix()
	w.now = w.now.Add(time.Duration(seconds) * time.Second)
	for _, i := range w.random.Perm(len(w.hosts)) {
		h := w.hosts[i]
		if h.gone {
			continue
		}
		if h.events = append(h.events, event{from + w.random.Int64N(seconds), 1 + w.random.Int64N(1<<33)}); h.down {
			continue
		}
		for _, e := range h.events[h.counted:] {
			h.ledger.Add(series.Key("bytes").With("code", fmt.Sprint(e.n%3)), 0, e.second, e.n)
		}
		h.counted = len(h.events)
		h.ledger.Advance(w.now.Unix())
		h.publisher.Offer(h.ledger.Seal(w.now))
		if h.publisher.Sync(context.Background()) == nil {
			h.published = w.now.Unix()
		}
	}
}

// point is a grand total and who reported it.
type point struct {
	sums.Total
	by *host
}

func (w *world) gather() (points []point) {
	for _, h := range w.hosts {
		if h.down || h.gone {
			continue
		}
		won := h.election.Hold(context.Background(), w.now)
		if len(won) == 0 {
			h.reader = nil
			continue
		}
		if h.reader == nil {
			h.reader = NewReader(h.cache, h.publisher, h.windows, 10)
			h.election.Brief(h.reader)
			if w.bundles {
				h.reader.BundleFrom = 0
			}
		}
		if _, err := h.reader.Refresh(context.Background(), w.now); err != nil {
			continue
		}
		for _, t := range h.reader.Report(0).Totals {
			if !t.Series.Tagged() && won[Duty{Window: t.Window}] {
				points = append(points, point{t, h})
			}
		}
	}
	return points
}

// oracle sums the events of the hosts that count.
func (w *world) oracle(p point, counts func(*host) bool) (sum int64) {
	for _, h := range w.hosts {
		for i := len(h.events) - 1; counts(h) && i >= 0 && h.events[i].second >= p.End-int64(p.Window); i-- {
			if h.events[i].second < p.End {
				sum += h.events[i].n
			}
		}
	}
	return sum
}

func everyone(*host) bool { return true }

// run gathers after each step. No point may be too high, and no complete one may
// lack a host that was heard from in its window.
func (w *world) run(steps int, seconds int64) (last []point) {
	w.t.Helper()
	for range steps {
		w.advance(seconds)
		last = w.gather()
		for _, p := range last {
			require.LessOrEqual(w.t, p.Sum(), w.oracle(p, everyone), "doubled")
			if p.Missing == 0 {
				require.GreaterOrEqual(w.t, p.Sum(), w.oracle(p, func(h *host) bool { return h.published >= p.End-int64(p.Window) }), "silently low")
			}
		}
	}
	return last
}

// requireExact wants one complete point for each window.
func (w *world) requireExact(points []point, windows int) {
	w.t.Helper()
	require.Len(w.t, points, windows)
	for _, p := range points {
		require.Zero(w.t, p.Missing, "window %v", p.Window)
		require.Equal(w.t, w.oracle(p, everyone), p.Sum(), "window %v", p.Window)
	}
}
