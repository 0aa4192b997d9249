package agent

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/testbed/simcache"
	"github.com/trailcount/trailcount/mempool"
)

// onlooker asks a fleet about windows and times that no agent is configured for, as show does.
// The oracle judges its answers as it does a reporter's points.
type onlooker struct {
	// self stands for a machine that serves nothing.
	self     *machine
	answerer *fleetcache.Answerer
	// random is its own, so that asking changes nothing else in a simulation.
	random *rand.Rand
}

// impatient is a way to a server that does not wait for one that hangs, so that no time passes.
type impatient struct{ *simulatedServer }

func (s impatient) GetMulti(ctx context.Context, keys []string) (map[string]mempool.Item, error) {
	if !s.answers() {
		return nil, simcache.ErrDown
	}
	return s.simulatedServer.GetMulti(ctx, keys)
}

func newOnlooker(w *fleetWorld, s settings) *onlooker {
	cache := &fleetcache.Cache{Prefix: "web", Log: warn.New(func(string) {})}
	for _, server := range w.servers {
		cache.Servers = append(cache.Servers, impatient{server})
	}
	windows, err := window.NewSet(s.windows, s.delay)
	require.NoError(w.t, err)
	return &onlooker{
		self:     &machine{fleetWorld: w, name: "an onlooker", process: &process{}},
		answerer: fleetcache.NewAnswerer(cache, fleetcache.AnswererConfig{Windows: windows, MaxSeries: 100, Keep: true}),
		random:   rand.New(rand.NewPCG(uint64(time.Now().Unix()), 0)),
	}
}

// ask returns the answer, as a report, for a window that ended some seconds before the latest.
func (o *onlooker) ask(length window.Length, ago int64) *sums.Report {
	w := o.self.fleetWorld
	heads := w.heads()
	if err := o.answerer.Refresh(w.t.Context(), time.Now()); err != nil {
		require.ErrorIs(w.t, err, fleetcache.ErrNoAnswer)
		return &sums.Report{}
	}
	answers, err := o.answerer.Ask(w.t.Context(), sums.Query{
		Origin:     record.Log,
		End:        o.answerer.End() - ago,
		Window:     length,
		Kinds:      []record.Kind{record.Counts, record.Latency, record.Top},
		EachSeries: true,
	})
	require.NoError(w.t, err)
	a := answers[0]
	report := &sums.Report{Totals: a.Totals, Latencies: a.Latencies, Tops: a.Tops, Absences: a.Absences}
	o.self.judgeReport(report, heads)
	return report
}

func (o *onlooker) askAtRandom() *sums.Report {
	lengths := []window.Length{7, 30, 60, 90, 120, 300}
	agos := []int64{0, 0, 5, 45, 130}
	return o.ask(lengths[o.random.IntN(len(lengths))], agos[o.random.IntN(len(agos))])
}

// askAfterGather leaves out the moments after a loss, in which a reader that is no agent may overlook a writer.
func (s *fleetSimulation) askAfterGather() {
	const refillSeconds = 3
	if time.Now().Unix() > max(s.lossAt, s.outageAt)+refillSeconds {
		s.onlooker.askAtRandom()
	}
}

func TestAWindowThatIsNotConfiguredStaysCompleteWhenAHostRetires(t *testing.T) {
	t.Parallel()
	inFleet(t, 0, 1, func(w *fleetWorld) {
		s := plainSettings(10)
		s.windows = nil // the defaults
		s.retireOnStop = true
		staying := []*machine{w.add("web-1", s), w.add("web-2", s)}
		leaving := w.add("web-3", s)
		o := newOnlooker(w, s)
		pass := func(seconds int, serving ...*machine) {
			for range seconds {
				for _, m := range serving {
					m.serveMany(1, "a.example")
				}
				w.nextSecond()
			}
		}
		pass(130, append(staying, leaving)...)
		pass(3, staying...)
		leaving.stop()
		require.True(t, leaving.onRecord().Retired)
		for range 18 {
			pass(20, staying...)
			report := o.ask(300, 0)
			require.Empty(t, firstMark(report))
			require.NotEmpty(t, report.Latencies)
			require.NotEmpty(t, report.Tops)
		}
	})
}
