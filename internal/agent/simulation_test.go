package agent

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/testbed/seeds"
)

const newcomer = "launch.example"

// fleetSimulation brings traffic and faults on a world.
type fleetSimulation struct {
	*fleetWorld
	usual settings
	// plans are tried each second, until they report that they are done.
	plans []func() bool
	// A machine that is idle serves nothing, and one that is busy has a fault that involves its agent.
	idle, busy map[*machine]bool
	// Junk floods the fleet until floodUntil. The newcomer has much traffic from launchedAt on.
	floodUntil, launchedAt int64
	flushEvery             int64
	// lossAt is when a server last lost items.
	lossAt   int64
	onlooker *onlooker
}

func pick[T any](s *fleetSimulation, choices ...T) T { return choices[s.random.IntN(len(choices))] }

func (s *fleetSimulation) oneIn(n int) bool { return s.random.IntN(n) == 0 }

func newFleetSimulation(w *fleetWorld) *fleetSimulation {
	s := &fleetSimulation{fleetWorld: w, idle: map[*machine]bool{}, busy: map[*machine]bool{}}
	time.Sleep(time.Duration(s.random.IntN(3600)) * time.Second)
	s.flushEvery = pick[int64](s, 1, 1, 1, 3, 6)
	s.usual = settings{
		windows: []time.Duration{10 * time.Second, pick(s, 20*time.Second, 20*time.Second, 30*time.Second, time.Minute)},
		delay:   time.Duration(s.flushEvery+1) * time.Second, period: pick(s, 0, time.Minute, time.Minute), maxSeries: pick(s, 4, 5, 100),
		log: logcount.Options{Tags: []string{"vhost"}, LatencyTags: pick(s, nil, []string{"vhost"}), Top: []string{"client"}},
	}
	if s.oneIn(25) {
		s.usual.windows[1] = 6 * time.Minute
	}
	s.bundles = s.oneIn(2)
	s.onlooker = newOnlooker(w, s.usual)
	for i := range pick(s, 2, 3, 3) {
		s.join(fmt.Sprint("web-", i))
	}
	return s
}

func (s *fleetSimulation) join(name string) {
	m := s.addSkewed(name, s.usual, pick[int64](s, 0, 0, 1))
	m.flushEvery, m.slowness = pick(s, 1, s.flushEvery), pick(s, 200*time.Microsecond, 20*time.Millisecond, 300*time.Millisecond, 5*time.Second)
}

// after does something in 1 to so many seconds.
func (s *fleetSimulation) after(maxSeconds int64, do func()) {
	at := time.Now().Unix() + 1 + s.random.Int64N(maxSeconds)
	s.plans = append(s.plans, func() bool {
		due := time.Now().Unix() >= at
		if due {
			do()
		}
		return due
	})
}

func (s *fleetSimulation) traffic(m *machine) {
	now := time.Now().Unix()
	serve := func(n int, vhost func() string, clients int) {
		for range n {
			took := time.Duration(float64(m.slowness) * math.Exp(s.random.NormFloat64())).Round(time.Microsecond)
			client := s.random.IntN(1 + s.random.IntN(clients))
			m.serve(request{
				vhost: vhost(), client: fmt.Sprintf("10.0.%d.%d", client/256, client%256), status: pick(s, 200, 200, 200, 304, 404, 502),
				size: s.random.Int64N(1 << s.random.IntN(34)), took: pick(s, took, took, took, m.slowness),
			})
		}
	}
	usual := func() string { return pick(s, "a.example", "a.example", "b.example", "c.example") }
	if serve(s.random.IntN(4), usual, 20); m.garbled {
		serve(3, usual, 20) // one or two in a row are taken for strays
	}
	if now < s.floodUntil {
		serve(s.random.IntN(120), func() string { return fmt.Sprint("junk-", s.random.IntN(2000)) }, 5000)
	}
	if s.launchedAt > 0 {
		serve(8, func() string { return newcomer }, 3)
	}
	if s.oneIn(40) {
		m.buffer = append(m.buffer, pick(s, "\n", "\tat com.example.Shop.main(Shop.java:7)\n", "\x00\xff\xfe\n", "a.example 10.0.0.1 [10/Mar/2025:12:00:00 +0000] \"GET / HTT\n")...)
		serve(1, usual, 20)
	}
}

func (s *fleetSimulation) fault() {
	switch m := pick(s, slices.DeleteFunc(slices.Clone(s.machines), s.replaced)...); s.random.IntN(10) {
	case 0, 1:
		s.cacheFault(m)
	case 2, 3, 4:
		s.logFault(m)
	default:
		if s.oneIn(3) { // the oldest reports
			m = slices.MinFunc(s.machines, func(a, b *machine) int { return a.age(b) })
		}
		if !s.busy[m] {
			s.busy[m] = true
			s.agentFault(m)
		}
	}
}

// age orders machines by when their agents started.
func (m *machine) age(o *machine) int {
	started := func(m *machine) time.Time {
		if m.process == nil {
			return time.Now()
		}
		return m.process.started
	}
	return started(m).Compare(started(o))
}

func (s *fleetSimulation) cacheFault(m *machine) {
	servers := pick(s, s.servers, s.servers[:1])
	each := func(what string, do func(*simulatedServer)) {
		s.note("%d of %d servers: %s", len(servers), len(s.servers), what)
		for _, server := range servers {
			do(server)
		}
	}
	kind := s.random.IntN(8)
	if kind <= 4 {
		s.lossAt = time.Now().Unix()
	}
	switch kind {
	case 0:
		each("flushed", func(server *simulatedServer) { server.Flush() })
	case 1:
		each("evicted", func(server *simulatedServer) {
			server.Damage(func(value []byte) []byte { return pick(s, value, value, nil) })
		})
	case 2:
		each("killed", func(server *simulatedServer) { server.Down.Store(true); server.Flush() })
		s.after(15, func() { each("back", func(server *simulatedServer) { server.Down.Store(false) }) })
	case 3: // which spares heads and rosters, whose loss would have every writer put back all of its pages
		each("evicted of cold pages", func(server *simulatedServer) {
			server.Damage(func(value []byte) []byte {
				if isPage := bytes.HasPrefix(value, []byte("tcP")) || bytes.HasPrefix(value, []byte("tcQ")); isPage && s.oneIn(2) {
					return nil
				}
				return value
			})
		})
	case 4:
		each("garbled", func(server *simulatedServer) {
			server.Damage(func(value []byte) []byte { return pick(s, value, value, value, value[:len(value)/2]) })
		})
	case 5:
		m.note("loses replies")
		m.losesReplies.Store(true)
		s.after(15, func() { m.note("gets replies"); m.losesReplies.Store(false) })
	case 6:
		each("hung", func(server *simulatedServer) { server.hung.Store(true) })
		s.after(15, func() { each("awake", func(server *simulatedServer) { server.hung.Store(false) }) })
	case 7:
		m.note("is cut off")
		m.cutOff.Store(true)
		s.after(25, func() { m.note("is connected"); m.cutOff.Store(false) })
	}
}

func (s *fleetSimulation) logFault(m *machine) {
	switch s.random.IntN(7) {
	case 0, 1:
		m.rotate(pick(s, renaming, copying, compressing, withZstd, damaging))
	case 2:
		m.purge()
	case 3, 4:
		m.note("logs in a wrong format")
		m.garbled = true
		s.after(15, func() { m.note("logs in its own format"); m.garbled = false })
	case 5:
		s.note("junk floods the fleet")
		s.floodUntil = time.Now().Unix() + 1 + s.random.Int64N(4)
	case 6:
		if s.launchedAt == 0 {
			s.note("a heavy vhost is launched")
			s.launchedAt = time.Now().Unix()
		}
	}
}

func (s *fleetSimulation) halt(m *machine) {
	if s.oneIn(3) {
		m.stop()
	} else {
		m.kill()
	}
}

// restart starts an agent after a while, often just as something else goes wrong.
func (s *fleetSimulation) restart(m *machine, then func()) {
	s.after(pick[int64](s, 1, 1, 4, 4, 30, 90), func() {
		if s.oneIn(4) {
			s.logFault(m)
		}
		if s.oneIn(3) {
			s.cacheFault(m)
		}
		m.start()
		then()
	})
}

func (s *fleetSimulation) agentFault(m *machine) {
	free := func() { s.busy[m] = false }
	// spell is one run of an agent that is not as usual.
	spell := func() {
		s.halt(m)
		s.restart(m, func() {
			s.after(20, func() {
				s.halt(m)
				m.settings = s.usual
				s.restart(m, free)
			})
		})
	}
	switch s.random.IntN(14) {
	case 0:
		s.halt(m)
		s.restart(m, free)
	case 1: // killed while it publishes
		m.note("is dying")
		m.process.commands.Store(s.random.Int64N(12))
		s.after(1, func() { m.kill(); s.restart(m, free) })
	case 2: // killed before a deferred commit, or restored from a backup
		state := m.readState()
		m.note("commits for the last time")
		s.after(20, func() { m.kill(); m.writeState(state); m.rolledBack = true; s.restart(m, free) })
	case 3, 4:
		s.halt(m)
		if m.loseState(); s.oneIn(4) {
			m.writeState([]byte(strings.Repeat("damaged ", 2000)))
		}
		s.restart(m, free)
	case 5:
		m.settings.unwritable = true
		spell()
	case 6:
		s.changeOption(&m.settings)
		spell()
	case 7:
		m.note("is not gathered")
		m.ungathered = true
		s.after(40, func() { m.note("is gathered"); m.ungathered = false; free() })
	case 8:
		s.die(m)
	case 9:
		s.scaleIn(m)
	case 10: // replaced by a machine of the same name
		m.kill()
		s.after(15, func() { s.idle[m] = true; m.flush(); s.join(m.name) })
	case 11:
		// Periods go by the host's clock alone, and only an agent that is counting can see it change.
		if s.usual.period > 0 || m.process == nil || !m.process.counting() {
			free()
			return
		}
		// It stays busy, since an agent that read the wrong stamps again could not tell.
		m.setClock(pick[int64](s, -1, 1) * (10 + s.random.Int64N(80)))
		s.after(30, func() { m.setClock(0) })
	case 12:
		s.stopWithLateLines(m)
	case 13:
		s.restartWhileServing(m)
	}
}

func (s *fleetSimulation) changeOption(o *settings) {
	switch s.random.IntN(9) {
	case 0:
		o.log.Tags = pick(s, nil, []string{"code"}, []string{"code", "vhost"})
	case 1:
		o.log.LatencyTags = pick(s, nil, []string{"vhost"}, []string{"code"})
	case 2:
		o.log.Thresholds = []time.Duration{20 * time.Millisecond, time.Second}
	case 3:
		o.log.Top = nil
	case 4:
		o.maxSeries = pick(s, 1, 2, 50)
	case 5:
		o.windows = pick(s, o.windows[:1], []time.Duration{10 * time.Second, 2 * time.Minute}, []time.Duration{2 * time.Hour})
	case 6:
		o.period = 2 * o.period
	default:
		o.log.NoLatency = true
	}
}

// die ends a machine, which must be named until an operator retires it. It may come back.
func (s *fleetSimulation) die(m *machine) {
	m.note("serves no more")
	s.idle[m] = true
	m.flush()
	s.after(3, func() {
		s.halt(m)
		s.after(40, func() {
			s.plans = append(s.plans, func() bool {
				// The operator's word is true: it has served nothing since it was last heard, or nothing that a window has.
				h, longest := m.onRecord(), slices.Max(s.usual.windows)
				if (h == nil || h.BeatMilli <= m.wroteAt.UnixMilli()) && time.Since(m.wroteAt) < longest+s.usual.delay+time.Minute {
					return false
				}
				if m.retire() != nil && (h != nil || time.Since(m.wroteAt) < longest+2*time.Minute) {
					return false
				}
				s.leave(m)
				return true
			})
		})
	})
}

func (s *fleetSimulation) scaleIn(m *machine) {
	m.stop()
	m.settings.retireOnStop = true
	m.start()
	s.after(5, func() {
		s.idle[m] = true
		m.flush()
		m.stop()
		if m.settings = s.usual; m.onRecord() != nil && m.onRecord().Retired {
			s.leave(m)
		} else { // it could not say so
			s.comeBack(m)
		}
	})
}

func (s *fleetSimulation) leave(m *machine) {
	if s.oneIn(2) {
		s.join(fmt.Sprint("web-", len(s.machines)))
	} else {
		s.comeBack(m)
	}
}

func (s *fleetSimulation) comeBack(m *machine) {
	if s.oneIn(3) {
		m.loseState()
	}
	s.restart(m, func() { s.idle[m], s.busy[m] = false, false })
}

// second returns the reports, if this is a second with a gather.
func (s *fleetSimulation) second(gathering bool) (reports []sums.Report) {
	plans := s.plans
	s.plans = nil
	plans = slices.DeleteFunc(plans, func(plan func() bool) bool { return plan() })
	s.plans = append(plans, s.plans...)
	if gathering && s.oneIn(2) { // before the agents can notice what has just happened
		reports, gathering = s.gather(), false
	}
	for _, m := range s.machines {
		if !s.idle[m] {
			s.traffic(m)
		}
	}
	if s.nextSecond(); gathering {
		reports = s.gather()
		s.askAfterGather()
	}
	return reports
}

// ailment returns what is not yet well with a fleet, or nothing.
func (s *fleetSimulation) ailment(reports []sums.Report) string {
	switch {
	case len(reports) != 1:
		return fmt.Sprint(len(reports), " agents report")
	case len(reports[0].Latencies) == 0 || len(reports[0].Tops) == 0:
		return "there is no latency, or no top"
	case s.launchedAt > 0 && !slices.ContainsFunc(keysOf(reports[0].Totals), func(k series.Key) bool { return valuesOf(k).vhost == newcomer }):
		return "the heavy newcomer has no place"
	}
	return firstMark(&reports[0])
}

// firstMark describes a report's absences or its first point that is not complete, if it has any.
func firstMark(r *sums.Report) string {
	if len(r.Absences) > 0 {
		return fmt.Sprintf("%+v", r.Absences)
	}
	var scopes []sums.Scope
	for _, t := range r.Totals {
		scopes = append(scopes, t.Scope)
	}
	for _, l := range r.Latencies {
		scopes = append(scopes, l.Scope)
	}
	for _, t := range r.Tops {
		scopes = append(scopes, t.Scope)
	}
	if i := slices.IndexFunc(scopes, func(s sums.Scope) bool { return s.Missing > 0 }); i >= 0 {
		return fmt.Sprintf("point %d of %d totals and %d latencies is marked: %+v", i, len(r.Totals), len(r.Latencies), scopes[i])
	}
	return ""
}

// retireAgain is for a retirement that memcached lost before the reporter had seen it.
func (s *fleetSimulation) retireAgain() {
	for _, m := range s.machines {
		if m.process != nil || !m.retired || s.lossAt < m.endedAt {
			continue
		}
		if h := m.onRecord(); h != nil && !h.Retired {
			_ = m.retire() // if it fails, the fleet does not recover
		}
	}
}

// thrive wants a healthy fleet to be complete, through rotation and stray lines.
func (s *fleetSimulation) thrive(seconds int) {
	for range seconds {
		if s.oneIn(5) {
			pick(s, s.machines...).rotate(pick(s, renaming, copying, compressing, withZstd))
		}
		reports := s.second(true)
		require.Len(s.t, reports, 1)
		require.Empty(s.t, firstMark(&reports[0]))
		require.Empty(s.t, firstMark(s.onlooker.askAtRandom()))
	}
}

func (s *fleetSimulation) live() {
	every := pick(s, 1, 2, 5)
	s.run(3, nil)
	s.thrive(pick(s, 5, 5, 20))
	for i, calm := 0, pick(s, 2, 4, 8); i < 45; i++ {
		if s.oneIn(calm) {
			s.fault()
		}
		s.second(i%every == 0)
	}
	for i := 0; len(s.plans) > 0; i++ {
		require.Less(s.t, i, 1200, "a host cannot be retired")
		s.second(i%every == 0 && (i < 60 || i%5 == 0))
	}
	// Junk keeps its places for one window, and what was folded meanwhile takes another to leave.
	longest := slices.Max(s.usual.windows)
	s.note("all is repaired")
	deadline := time.Now().Add(2*longest + 90*time.Second)
	for i, well := 0, 0; well < 2; i++ {
		s.retireAgain()
		if gathering := i%every == 0 && i < 20 || i%5 == 0; !gathering {
			s.second(false)
		} else if ailment := s.ailment(s.second(true)); ailment == "" {
			well++
		} else if well = 0; time.Now().After(deadline) {
			s.t.Fatal("the fleet does not recover: ", ailment)
		}
	}
	for _, m := range s.machines {
		if m.process != nil && s.usual.period > 0 {
			m.audit(window.Floor(time.Now().Add(-s.usual.delay).Unix()-3, 120))
		}
	}
}

// TestSimulation wants every complete point to be right whatever happens, and every fleet to recover.
func TestSimulation(t *testing.T) {
	var mu sync.Mutex
	var all verdicts
	t.Cleanup(func() {
		for _, name := range slices.Sorted(maps.Keys(all)) {
			n := all[name]
			t.Logf("%-22s %9d right, %9d marked, %7d excused", name, n[pointRight], n[pointMarked], n[pointExcused])
			if name != "trailcount_missing" && !seeds.Few() && n[pointRight] < (n[pointMarked]+n[pointExcused])/10 {
				t.Errorf("too few points of %s were complete to show anything", name)
			}
		}
	})
	seeds.Run(t, 5, func(t *testing.T, seed uint64) {
		inFleet(t, seed, 1+int(seed%2), func(w *fleetWorld) {
			newFleetSimulation(w).live()
			mu.Lock()
			defer mu.Unlock()
			for name, counts := range w.verdicts {
				for verdict, n := range counts {
					all.add(name, verdict, n)
				}
			}
		})
	})
}
