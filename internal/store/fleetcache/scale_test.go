package fleetcache

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/mempool"
)

// metered notes the traffic of a server, and can end a get early.
type metered struct {
	Server
	mu       sync.Mutex
	read     map[byte]int // bytes, by the letter in a record's name
	written  []string
	maxHeads int // in one reply, unless it is 0
	// timeOut, if set, is called in place of fetching pages.
	timeOut func()
}

func (m *metered) GetMulti(ctx context.Context, names []string) (map[string]mempool.Item, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.timeOut != nil && strings.HasPrefix(names[0], "tc~p") {
		m.timeOut()
		return nil, ctx.Err()
	}
	var cut error
	if m.maxHeads > 0 && len(names) > m.maxHeads && strings.HasPrefix(names[0], "tc~h") {
		names, cut = names[:m.maxHeads], context.DeadlineExceeded
	}
	items, _ := m.Server.GetMulti(ctx, names)
	for name, item := range items {
		m.read[name[3]] += len(item.Value)
	}
	return items, cut
}

func (m *metered) Set(ctx context.Context, name string, value []byte, expiry time.Duration) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.written = append(m.written, name)
	return m.Server.Set(ctx, name, value, expiry)
}

// crowd returns a fleet on one server, all in one shard of the roster, as in a fleet 64 times the size.
func crowd(t *testing.T, hosts int) (*simulation, *metered) {
	t.Parallel()
	s := newSimulation(t, 1)
	m := &metered{Server: s.servers[0], read: map[byte]int{}}
	s.servers = []Server{m}
	s.shard = new(0)
	s.add(hosts, time.Minute, 10*time.Minute)
	s.requireExact(s.run(24, 30), 2)
	return s, m
}

func TestWhatAWriterReadsDoesNotGrowWithTheFleet(t *testing.T) {
	for _, hosts := range []int{2, 160} {
		t.Run("", func(t *testing.T) {
			s, m := crowd(t, hosts)
			clear(m.read)
			for range 120 {
				s.advance(1)
			}
			// A whole shard each second would be 4,500 bytes.
			require.Less(t, m.read['r']/hosts/120, 200)
		})
	}
}

func TestOneWriterPutsBackTheWholeShard(t *testing.T) {
	s, _ := crowd(t, 80)
	require.NoError(t, s.servers[0].Set(t.Context(), record.RosterName(0), nil, 0))
	for range 25 {
		s.advance(1)
		if points, _ := s.coldPoints(); len(points) > 0 {
			require.Equal(t, s.oracle(points[1], everyone), points[1].Sum())
			return
		}
	}
	t.Fatal("nobody looked at the shard")
}

func TestOnlyAnEvictedPageIsSentAgain(t *testing.T) {
	s, m := crowd(t, 80)
	h := s.bystander()
	page := h.publisher.Latest().Pages[8]
	name := record.PageName(page.Writer, page.ID)
	require.NoError(t, m.Set(t.Context(), name, nil, 0))
	s.reporter().reader = nil // a new one finds it gone, and says so
	require.Positive(t, s.gather()[1].Missing)
	m.written = nil
	s.requireExact(s.run(3, 1), 2)
	require.Contains(t, m.written, name)
	require.NotContains(t, m.written, record.PageName(page.Writer, h.publisher.Latest().Pages[7].ID))
}

func TestOnlyTheHeirReadsTheRosterWhenTheReporterDies(t *testing.T) {
	s, m := crowd(t, 80)
	s.reporter().gone = true
	for range 7 {
		s.advance(1)
	}
	clear(m.read)
	require.Len(t, s.gather(), 2)
	items, err := m.Server.GetMulti(t.Context(), rosterNames)
	require.NoError(t, err)
	require.LessOrEqual(t, m.read['r'], 2*len(items[rosterNames[0]].Value), "once to be elected, and once to report")
}

func TestAColdStartGoesOnAfterAGatherRanOutOfTimeInAFetch(t *testing.T) {
	s, m := crowd(t, 3)
	ctx, cancel := context.WithCancel(t.Context())
	m.timeOut = cancel
	h := s.reporter()
	reader := NewReader(h.cache, nil, h.windows, 10)
	more, err := reader.Refresh(ctx, s.now)
	require.NoError(t, err)
	require.True(t, more)
	require.Equal(t, 3, reader.Report(0).Totals[0].Missing)
	m.timeOut = nil
	require.False(t, reader.CatchUp(t.Context()))
	require.Zero(t, reader.Report(0).Totals[0].Missing)
}

func TestHeadsThatCameInTimeAreKept(t *testing.T) {
	s, m := crowd(t, 80)
	s.advance(30)
	m.maxHeads = 50
	first := s.gather()[0]
	require.InDelta(t, 30, first.Missing, 1)
	s.requireExact(s.gather(), 2)
}

func TestABundleFollowsAPageThatChangesAfterAll(t *testing.T) {
	s, _ := crowd(t, bundleFromWriters)
	for _, w := range s.reporter().reader.followed {
		withPage := slices.DeleteFunc(slices.Clone(w.slots), func(s slot) bool { return s.page == nil })
		require.LessOrEqual(t, len(withPage), 2, "finished pages are not kept")
	}
	h, late := s.bystander(), event{s.now.Unix() - 300, 12345}
	h.ledger.Add(series.Key("bytes").With("code", "0"), 0, late.second, late.n)
	s.advance(1)
	p := s.gather()[1]
	require.Equal(t, []int64{s.oracle(p, everyone) + late.n, 0}, []int64{p.Sum(), int64(p.Missing)})
}
