package agent

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/source"
	"github.com/trailcount/trailcount/internal/source/appcount"
	"github.com/trailcount/trailcount/internal/store/writer"
	"github.com/trailcount/trailcount/internal/testbed/seeds"
)

// port stands in for a machine's StatsD port, since a real one has no part in virtual time.
// What is sent to it while nothing listens is gone.
type port struct {
	mu sync.Mutex
	// buffer is nil while nothing listens.
	buffer  *appcount.Buffer
	dropped bool
}

func (p *port) send(v sentValue, kernelDrops bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.buffer == nil:
	case kernelDrops:
		p.dropped = true
	default:
		to := appcount.Series{Name: []byte(v.counter), Tags: []appcount.Tag{{Name: "shop", Value: []byte(v.shop)}}}
		_ = p.buffer.Add(to, appcount.Amount{Whole: v.amount}, v.second) // the points must tell of a refusal
	}
}

func (p *port) Open(env *source.Env) source.Source {
	l := &portListener{
		port:   p,
		runner: env.NewRunner(record.App, "statsd"),
		buffer: appcount.New(appcount.Config{Windows: env.Windows, Tags: []string{"shop"}}),
	}
	l.runner.Source = l
	return l
}

// portListener is a source that cannot be read again.
type portListener struct {
	port     *port
	runner   *writer.Runner
	buffer   *appcount.Buffer
	counting bool
}

func (l *portListener) Writer() *writer.Runner             { return l.runner }
func (*portListener) Gather(time.Time, bool) source.Output { return source.Output{} }

func (l *portListener) Waiting() bool {
	l.port.mu.Lock()
	defer l.port.mu.Unlock()
	l.port.buffer = l.buffer
	return false
}

func (l *portListener) Close() {
	l.port.mu.Lock()
	defer l.port.mu.Unlock()
	l.port.buffer = nil
}

func (l *portListener) Count(h *history.History, now time.Time) writer.Progress {
	if !l.counting {
		l.counting = true
		l.buffer.Inherit(h, now)
		h.Declare(record.AnyName)
	}
	l.port.mu.Lock()
	defer l.port.mu.Unlock()
	p := writer.Progress{Through: now.Unix(), Moved: l.buffer.Drain(h, now)}
	if l.port.dropped {
		l.port.dropped = false
		p.LostBefore = now.Unix() + 1
	}
	return p
}

type sentValue struct {
	second, amount int64
	counter, shop  string
}

// listeningFleet is machines that are sent values, and one that only reports.
type listeningFleet struct {
	*fleetSimulation
	reporter *machine
	ports    map[*machine]*port
	sent     []sentValue
	// dropping are the machines whose kernel drops some datagrams in this second.
	dropping map[*machine]bool
	right    int
}

func newListeningFleet(w *fleetWorld) *listeningFleet {
	f := &listeningFleet{
		fleetSimulation: &fleetSimulation{fleetWorld: w, busy: map[*machine]bool{}},
		ports:           map[*machine]*port{},
		dropping:        map[*machine]bool{},
	}
	// No agent is away for as long as a window, so a complete point has no excuse.
	usual := settings{windows: []time.Duration{30 * time.Second}, delay: 2 * time.Second, maxSeries: 100}
	f.reporter = w.add("reporter", usual)
	for i := range 2 {
		p := new(port)
		usual.more = []source.Options{p}
		f.ports[w.add(fmt.Sprint("app-", i), usual)] = p
	}
	return f
}

func (f *listeningFleet) fault() {
	s := f.fleetSimulation
	m := pick(s, f.machines[1:]...)
	switch kind := f.random.IntN(6); {
	case kind == 0:
		f.cacheFault(m)
	case kind == 1:
		m.note("drops datagrams")
		f.dropping[m] = true
	case !f.busy[m] && !m.cutOff.Load():
		f.busy[m] = true
		earlier := m.readState()
		f.after(3, func() {
			f.halt(m)
			switch kind {
			case 2:
				m.loseState()
			case 3:
				m.note("has its state file put back")
				m.writeState(earlier)
			}
			f.after(6, func() {
				m.start()
				f.after(10, func() { f.busy[m] = false })
			})
		})
	}
}

// second sends values, lets a second pass, and checks the points. It reports whether all were complete.
func (f *listeningFleet) second() (complete bool) {
	plans := f.plans
	f.plans = nil
	for _, plan := range plans {
		if !plan() {
			f.plans = append(f.plans, plan)
		}
	}
	s := f.fleetSimulation
	for _, m := range f.machines[1:] {
		for range f.random.IntN(5) {
			// A rare counter may be lost on a machine that has never had it.
			v := sentValue{second: time.Now().Unix(), amount: 1 + f.random.Int64N(9), counter: "orders", shop: pick(s, "a", "b")}
			if f.oneIn(8) {
				v.counter = fmt.Sprint("rare", f.random.IntN(10))
			}
			f.sent = append(f.sent, v)
			f.ports[m].send(v, f.dropping[m] && f.oneIn(2))
		}
	}
	clear(f.dropping)
	f.nextSecond()

	complete = true
	totals := 0
	for _, total := range f.reporter.process.Gather(time.Now()).Fleet.Totals {
		if total.Origin == record.App {
			totals++
			complete = f.check(total) && complete
		}
	}
	return complete && totals > 0
}

func (f *listeningFleet) check(total sums.Total) (complete bool) {
	if total.Missing > 0 {
		return false
	}
	var want int64
	span := spanOf(total.Scope)
	for _, v := range f.sent {
		ofSeries := total.Series == series.Key(v.counter) || total.Series == series.Key(v.counter).With("shop", v.shop)
		if ofSeries && v.second >= span.From && v.second < span.To {
			want += v.amount
		}
	}
	require.Equal(f.t, want, total.Sum(), "%q is complete at %s", total.Series, time.Now().UTC().Format("04:05"))
	f.right++
	return true
}

// TestSimulationOfListeners is TestSimulation for a source that cannot be read again.
func TestSimulationOfListeners(t *testing.T) {
	seeds.Run(t, 5, func(t *testing.T, seed uint64) {
		inFleet(t, seed, 1+int(seed%2), func(w *fleetWorld) {
			f := newListeningFleet(w)
			w.nextSecond()
			for i := range 15 {
				require.True(t, f.second() || i < 8, "a clean first start is no fault")
			}
			for i := 0; i < 150 || len(f.plans) > 0; i++ {
				if i < 150 && f.oneIn(20) {
					f.fault()
				}
				f.second()
			}
			for i := 0; !f.second(); i++ {
				require.Less(t, i, 150, "the fleet does not recover")
			}
			require.Positive(t, f.right)
		})
	})
}
