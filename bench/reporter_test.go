//go:build bench

package bench

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/bradfitz/gomemcache/memcache"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/mempool"
)

// The simulated writers publish once before each gather, so that they leave the
// cores to the reporter. A long delay keeps them from being missing meanwhile.
const fleetDelay = time.Minute

func (f *busyFleet) agent() *testbed.Agent {
	return testbed.NewAgent(f.t, binary, "--servers", f.server.Addr, "--prefix", "web", "--delay", fleetDelay.String())
}

// awaitComplete gathers every few seconds in a large fleet, and returns how long it took to get complete points.
func (f *busyFleet) awaitComplete(a *testbed.Agent, between func()) time.Duration {
	start := time.Now()
	for !f.complete(a.Gather()) {
		require.Less(f.t, time.Since(start), 2*time.Minute)
		next := time.Now().Add(time.Duration(len(f.writers)) * 300 * time.Microsecond)
		between()
		time.Sleep(time.Until(next))
	}
	return time.Since(start)
}

// meter runs a job, and says how much the server sent and received meanwhile.
func (f *busyFleet) meter(job func()) string {
	pool, err := mempool.New(mempool.Config{Servers: []string{f.server.Addr}, Connections: 1})
	require.NoError(f.t, err)
	defer pool.Close()
	var rates []float64
	var total float64
	var sampling sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	sampling.Go(func() {
		last, at := int64(-1), time.Now()
		for going := true; going; {
			going = ctx.Err() == nil
			if stats, err := pool.Servers()[0].Stats(context.Background()); err == nil {
				now := number(stats["bytes_read"]+" "+stats["bytes_written"], `(\d+)`)
				if last >= 0 && now >= last {
					rates, total = append(rates, float64(now-last)/time.Since(at).Seconds()), total+float64(now-last)
				}
				last, at = now, time.Now()
			}
			time.Sleep(time.Second)
		}
	})
	job()
	stop()
	sampling.Wait()
	return fmt.Sprintf("%.0f MB of traffic, at most %.0f MB/s", total/1e6, slices.Max(append(rates, 0))/1e6)
}

// gathers measures the steady state, beside a bare fetch of as many bytes of heads and pages.
func (f *busyFleet) gathers(reporter *testbed.Agent, others ...*testbed.Agent) {
	bare := memcache.New(f.server.Addr)
	bare.Timeout = time.Minute
	var ours, theirs []time.Duration
	var traffic int
	before, since := cpu(reporter.Process), time.Now()
	for i, began := 0, time.Now(); i < 9; i++ {
		time.Sleep(time.Until(began.Add(time.Duration(i) * 10 * time.Second)))
		f.publish()
		sent, start := f.server.Stat("bytes_written"), time.Now()
		points := reporter.Gather()
		ours, sent = append(ours, time.Since(start)), f.server.Stat("bytes_written")-sent
		require.True(f.t, f.complete(points), "gather %d took %v", i, ours[i])
		theirs, traffic = append(theirs, f.bareFetch(bare, sent)), traffic+sent
		for _, other := range others {
			require.Empty(f.t, other.Gather().Where("trailcount"))
		}
	}
	say("the reporter takes %.1f %% of a core", 100*ratio(cpu(reporter.Process)-before, time.Since(since)))
	say("a gather in %d ms (the slowest in %d), %.1f × a bare GetMulti of its %.1f MB; %.0f MB resident at most; %.0f MB in memcached", median(ours).Milliseconds(),
		slices.Max(ours).Milliseconds(), ratio(median(ours), median(theirs)), float64(traffic)/9e6, megabytes(reporter.Process, "VmHWM"), float64(f.server.Stat("bytes"))/1e6)
}

func (f *busyFleet) bareFetch(bare *memcache.Client, bytes int) time.Duration {
	var keys []string
	for _, w := range f.writers {
		s := w.publisher.Latest()
		keys = append(keys, mempool.Key("web", record.HeadName(s.Head.Writer)))
		for i, left := len(s.Pages)-1, bytes/len(f.writers)-len(s.Head.Encode()); i >= 0 && left > s.Pages[i].Size()/2; i-- {
			keys, left = append(keys, mempool.Key("web", record.PageName(s.Head.Writer, s.Pages[i].ID))), left-s.Pages[i].Size()
		}
	}
	start := time.Now()
	for batch := range slices.Chunk(keys, 500) {
		items, err := bare.GetMulti(batch)
		require.NoError(f.t, err)
		require.Len(f.t, items, len(batch))
	}
	return time.Since(start)
}

func TestReporter(t *testing.T) {
	for _, writers := range []int{100, 1000, 10_000} {
		t.Run(fmt.Sprint(writers), func(t *testing.T) {
			f := newBusyFleet(t, writers, plain(20), time.Hour, fleetDelay)
			reporter := f.agent()
			say("%d writers: a cold start in %.1f s", writers, f.awaitComplete(reporter, func() {}).Seconds())
			other := f.agent()
			f.gathers(reporter, other)

			// Only the other agent is left running, and its elder has just been gathered.
			reporter.Gather()
			before, start := number(proc(other.Process, "io"), `rchar: (\d+)`), time.Now()
			for range 2 {
				time.Sleep(10 * time.Second)
				reporter.Gather()
				other.Gather()
			}
			say("another agent reads %.0f bytes a second", float64(number(proc(other.Process, "io"), `rchar: (\d+)`)-before)/time.Since(start).Seconds())
			sent := f.server.Stat("bytes_written")
			f.publish()
			say("a writer reads %d bytes as it publishes, once in a while", (f.server.Stat("bytes_written")-sent)/writers)
			if writers == 10_000 {
				f.failures(reporter, other)
			}
		})
	}
}

// failures measures a change of reporter, and then a restart of memcached.
func (f *busyFleet) failures(reporter, heir *testbed.Agent) {
	// Each election has its own copy of the roster, so only a sample is held.
	var elections []*fleetcache.Election
	for i := 0; i < len(f.writers); i += 100 {
		elections = append(elections, fleetcache.NewElection(f.cache, f.writers[i].publisher))
	}
	hold := func() (bytesEach int) {
		sent := f.server.Stat("bytes_written")
		for _, e := range elections {
			require.Empty(f.t, e.Hold(context.Background(), time.Now()))
		}
		return (f.server.Stat("bytes_written") - sent) / len(elections)
	}
	reporter.Gather()
	heir.Gather()
	hold()
	f.publish()
	var took time.Duration
	traffic := f.meter(func() {
		reporter.Kill()
		took = f.awaitComplete(heir, func() {})
	})
	say("the reporter is killed: complete again after %.1f s, with %s; each other agent reads %d bytes to find its heir", took.Seconds(), traffic, hold())

	f.publish()
	require.True(f.t, f.complete(heir.Gather()) || f.awaitComplete(heir, func() {}) > 0)
	var refilled time.Duration
	traffic = f.meter(func() {
		start := time.Now()
		f.server.Restart()
		time.Sleep(time.Second) // for the pool to redial
		f.publish()
		refilled = time.Since(start)
		f.awaitComplete(heir, f.publish)
		took = time.Since(start)
	})
	say("memcached restarts: refilled after %.1f s and complete again after %.1f s, with %s", refilled.Seconds(), took.Seconds(), traffic)
}

func TestReporterOfEverySignal(t *testing.T) {
	f := newBusyFleet(t, 1000, newRich(t), time.Hour, fleetDelay)
	reporter := f.agent()
	say("1000 writers with routes, latency and top clients: a cold start in %.1f s", f.awaitComplete(reporter, func() {}).Seconds())
	f.gathers(reporter)
}

func TestMemcachedBytes(t *testing.T) {
	for _, c := range []struct {
		series  plain
		longest time.Duration
	}{{2, time.Hour}, {20, time.Hour}, {200, time.Hour}, {20, 24 * time.Hour}} {
		const writers = 10
		f := newBusyFleet(t, writers, c.series, c.longest, 2*time.Second)
		say("%3d series for %v: %.1f kB a host", c.series, c.longest, float64(f.server.Stat("bytes"))/writers/1e3)
	}
}
