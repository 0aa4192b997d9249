package fleetcache

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/mempool"
)

// busyFleet returns three hosts that have counted for over an hour of virtual
// time, on real servers.
func busyFleet(t *testing.T, servers int, args ...string) (*world, []*testbed.Memcached) {
	t.Parallel()
	w := newWorld(t, 1)
	var processes []*testbed.Memcached
	for range servers {
		m := testbed.NewMemcached(t, args...)
		pool, err := mempool.New(mempool.Config{Servers: []string{m.Addr}, Timeout: 10 * time.Second})
		require.NoError(t, err)
		t.Cleanup(pool.Close)
		processes, w.servers = append(processes, m), append(w.servers, pool.Servers()[0].Bucket(string(testPrefix)))
	}
	w.add(3)
	w.requireExact(w.run(130, 30), 2)
	return w, processes
}

func (w *world) reporter() *host { return w.gather()[0].by }

func (w *world) bystander() *host {
	if w.hosts[0] == w.reporter() {
		return w.hosts[1]
	}
	return w.hosts[0]
}

// coldPoints are what a reader that has just started makes of the fleet.
func (w *world) coldPoints() (points []point, cache *Cache) {
	cache = &Cache{Prefix: testPrefix, Servers: w.servers, Log: w.hosts[0].cache.Log}
	r := NewReader(cache, nil, w.hosts[0].windows, 10)
	_, err := r.Refresh(context.Background(), w.now)
	require.NoError(w.t, err)
	for _, t := range r.Report(0).Totals {
		if !t.Series.Tagged() {
			points = append(points, point{Total: t})
		}
	}
	return points, cache
}

func (w *world) requireColdExact() {
	w.t.Helper()
	points, _ := w.coldPoints()
	w.requireExact(points, 2)
}

func TestOneOfTwoServersDies(t *testing.T) {
	w, servers := busyFleet(t, 2)
	servers[0].Kill()
	for range 20 {
		w.requireExact(w.run(1, 1), 2)
	}
	w.requireColdExact()
}

func TestWritersRestoreTheHourAfterAFlush(t *testing.T) {
	w, servers := busyFleet(t, 2)
	for _, m := range servers {
		require.Equal(t, "OK", m.Command("flush_all"))
	}
	w.run(1, 1)
	points, _ := w.coldPoints()
	require.Equal(t, w.oracle(points[1], everyone), points[1].Sum())
	require.Equal(t, 1, points[1].Missing, "for all that a reader knows, a writer has yet to come back")
	w.requireExact(w.run(8, 1), 2)
	w.requireColdExact()
}

func TestEvictedPagesAreMissingAndThenRestored(t *testing.T) {
	w, servers := busyFleet(t, 1, "-m", "4")
	hourMissing := func() bool {
		points, _ := w.coldPoints()
		return len(points) == 0 || points[1].Missing > 0
	}
	// Other traffic with items of our pages' size, while the heads are kept warm.
	var hot []string
	for _, h := range w.hosts {
		hot = append(hot, record.HeadName(h.ledger.Writer()), record.RosterName(h.ledger.Writer().Shard()))
	}
	ctx, page := context.Background(), w.hosts[0].publisher.Latest().Pages[5]
	for i := 0; servers[0].Stat("evictions") < 20_000; i++ {
		for j := range 2000 {
			require.NoError(t, w.servers[0].Set(ctx, fmt.Sprintf("%040d", i*2000+j), page.Encode(), 0))
		}
		_, err := w.servers[0].GetMulti(ctx, hot)
		require.NoError(t, err)
	}
	require.True(t, hourMissing())
	w.run(10, 1)
	w.requireColdExact()
}

func TestLostRepliesDoubleNothing(t *testing.T) {
	w, _ := busyFleet(t, 2)
	h := w.bystander()
	h.losesReplies = true
	w.run(70, 1)
	h.losesReplies = false
	w.requireExact(w.run(2, 1), 2)
}

func TestCutOffHostLandsInItsOwnSeconds(t *testing.T) {
	w, _ := busyFleet(t, 2)
	h := w.bystander()
	h.cutOff = true
	for range 60 {
		hour := w.run(1, 10)[1]
		require.Equal(t, []int{1, 2}, []int{hour.Missing, hour.Hosts})
	}
	h.cutOff = false
	w.run(7, 1)
	for range 130 { // until the gap has left the hour
		w.requireExact(w.run(1, 30), 2)
	}
}

func TestReporterIsReplacedWithinTenSeconds(t *testing.T) {
	w, _ := busyFleet(t, 2)
	first := w.reporter()
	first.down = true
	points := w.run(7, 1)
	require.Len(t, points, 2)
	require.Equal(t, 1, points[1].Missing)
	require.Equal(t, w.oracle(points[1], everyone)-sum(first.events[first.counted:], points[1].End), points[1].Sum())

	w.start(first, first.publisher.Latest())
	points = w.run(2, 1)
	w.requireExact(points, 2)
	require.NotSame(t, first, points[0].by, "a restarted agent is the youngest")
}

func sum(events []event, before int64) (n int64) {
	for _, e := range events {
		if e.second < before {
			n += e.n
		}
	}
	return n
}

func TestDeadHostAgesOutAndLeavesTheRoster(t *testing.T) {
	w, _ := busyFleet(t, 1)
	dead := w.bystander()
	dead.gone = true
	for range 119 {
		hour := w.run(1, 30)[1]
		require.Equal(t, w.oracle(hour, everyone), hour.Sum())
		require.Equal(t, 1, hour.Missing)
	}
	w.requireExact(w.run(3, 30), 2)
	absences := w.reporter().reader.Report(0).Absences
	require.Len(t, absences, 2, "it stays named in each window")
	require.Equal(t, []string{dead.name, "silent"}, []string{absences[1].Host, string(absences[1].Reason)})

	// Its entry goes when a writer in the same shard next renews its own.
	w.now = w.now.Add(listedFor)
	w.shard = new(dead.ledger.Writer().Shard())
	w.add(1)
	w.advance(1)
	cache := w.hosts[3].cache
	var listed []record.WriterID
	cache.members(cache.ask(context.Background(), rosterNames)[0], func(m record.Member) { listed = append(listed, m.Writer) })
	require.Len(t, listed, 3)
	require.NotContains(t, listed, dead.ledger.Writer())
}

func TestShorterRetentionIsMissingNotLow(t *testing.T) {
	w, _ := busyFleet(t, 1)
	w.add(1, time.Minute)
	w.add(1, time.Minute, time.Hour, 2*time.Hour)
	missing := map[string]int{}
	for _, p := range w.run(40, 30) {
		missing[p.Window.String()] = p.Missing
	}
	require.Equal(t, map[string]int{"1m": 0, "1h": 1, "2h": 4}, missing)
}

func TestBadRecordsAreSkippedAndMended(t *testing.T) {
	w, _ := busyFleet(t, 1)
	s := w.hosts[0].publisher.Latest()
	for key, good := range map[string][]byte{
		record.HeadName(s.Head.Writer):                 s.Head.Encode(),
		record.PageName(s.Head.Writer, s.Pages[30].ID): s.Pages[30].Encode(),
		record.RosterName(s.Head.Writer.Shard()):       record.EncodeRoster(nil),
	} {
		newer := append([]byte{}, good...)
		newer[3]++
		for _, bad := range [][]byte{[]byte(strings.Repeat("\xff", 500_000)), good[:len(good)-1], newer} {
			require.NoError(t, w.servers[0].Set(context.Background(), key, bad, 0))
			points, cache := w.coldPoints()
			require.Positive(t, points[1].Missing, key)
			require.Positive(t, cache.Rejected.Load(), key)
			w.run(10, 1)
			w.requireColdExact()
		}
	}
}

func TestAPageThatTheServerRefusesIsAWarningAndMissing(t *testing.T) {
	w, _ := busyFleet(t, 1, "-I", "512k")
	h := w.bystander()
	var warnings []string
	h.cache.Log = warn.New(func(text string) { warnings = append(warnings, text) })
	for i := range 1600 { // a page of over 800 kB
		for second := range int64(60) {
			h.ledger.Add(series.Key(fmt.Sprint("n", i)), 0, window.Floor(w.now.Unix(), 60)-1-second, 1<<60)
		}
	}
	hour := w.run(5, 1)[1]
	require.Equal(t, 1, hour.Missing)
	require.Contains(t, fmt.Sprint(warnings), "too large")
}
