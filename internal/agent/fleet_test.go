package agent

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/testbed/simcache"
)

const simulatedTimeout = 400 * time.Millisecond

// fleetWorld is whole agents in virtual time, on simulated servers. The oracle
// judges all that they emit.
type fleetWorld struct {
	flushed  int64 // the second at which buffers were last looked at
	t        *testing.T
	random   *rand.Rand
	folder   string
	servers  []*simulatedServer
	machines []*machine
	lines    int
	verdicts verdicts
	// bundles makes each reporter, from its second gather on, treat the fleet as a large one.
	bundles bool
	// outageAt is the last second in which no server answered.
	outageAt int64

	mu    sync.Mutex
	story []string
}

// inFleet runs a test in a world with no machines, at the start of a minute.
func inFleet(t *testing.T, seed uint64, servers int, test func(*fleetWorld)) {
	// In memory, the state files' syncs cost nothing.
	folder, err := os.MkdirTemp("/dev/shm", "trailcount")
	if err != nil {
		folder = t.TempDir()
	}
	defer func() { require.NoError(t, os.RemoveAll(folder)) }()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2025, 3, 10, 12, 0, 0, 1e8, time.UTC)))
		w := &fleetWorld{t: t, random: rand.New(rand.NewPCG(seed, 0)), folder: folder}
		for range servers {
			w.servers = append(w.servers, &simulatedServer{Server: simcache.New(time.Now)})
		}
		defer w.end()
		test(w)
	})
}

func (w *fleetWorld) end() {
	if w.t.Failed() {
		w.mu.Lock()
		w.t.Log("\n" + strings.Join(w.story, "\n"))
		w.mu.Unlock()
	}
	for _, m := range w.machines {
		if m.process != nil {
			m.kill()
		}
	}
}

func (w *fleetWorld) note(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.story = append(w.story, time.Now().UTC().Format("04:05.0 ")+fmt.Sprintf(format, args...))
}

// add returns a machine with an empty log, whose agent has been started.
func (w *fleetWorld) add(name string, s settings) *machine { return w.addSkewed(name, s, 0) }

func (w *fleetWorld) addSkewed(name string, s settings, skew int64) *machine {
	n := len(w.machines)
	m := &machine{fleetWorld: w, name: name, dir: filepath.Join(w.folder, name), settings: s, skew: skew, flushEvery: 1, distance: time.Duration(50_000 + 1009*n)}
	require.NoError(w.t, os.RemoveAll(m.dir)) // a machine that takes another's name has its paths too
	require.NoError(w.t, os.Mkdir(m.dir, 0o700))
	m.appendTo(m.logPath(), nil)
	w.machines = append(w.machines, m)
	m.start()
	return m
}

func (w *fleetWorld) flushServers() {
	w.note("memcached is flushed")
	for _, server := range w.servers {
		server.Flush()
	}
}

// nextSecond writes the logs that are due, and waits until the agents have had their next turn.
func (w *fleetWorld) nextSecond() {
	now := time.Now()
	for _, m := range w.machines {
		if now.Unix()/m.flushEvery != w.flushed/m.flushEvery { // a slow stop may have skipped a second
			m.flush()
		}
	}
	w.flushed = now.Unix()
	time.Sleep(time.Until(now.Truncate(time.Second).Add(1100 * time.Millisecond)))
	for _, m := range w.machines {
		m.noteVoice()
	}
	if !slices.ContainsFunc(w.servers, (*simulatedServer).answers) {
		w.outageAt = time.Now().Unix()
	}
}

// gather asks every agent at once, and returns the reports that are not empty.
func (w *fleetWorld) gather() (reports []sums.Report) {
	results, heads := make([]Result, len(w.machines)), w.heads()
	asked := slices.DeleteFunc(slices.Clone(w.machines), func(m *machine) bool { return m.process == nil || m.ungathered })
	var gathering sync.WaitGroup
	for i, m := range asked {
		gathering.Go(func() { results[i] = m.process.Gather(m.clock()) })
	}
	gathering.Wait()
	for i, m := range asked {
		if reader := m.process.fleet.reader; reader != nil && w.bundles {
			m.process.fleet.stopReading()
			reader.BundleFrom = 0
		}
		m.bill(results[i].Periods.Totals)
		// Alone, a host cannot know that its clock is wrong.
		if m.drift.Load() == 0 {
			m.judgeOwn(results[i].Host)
		}
		if report := results[i].Fleet; len(report.Totals)+len(report.Absences) > 0 {
			if m.drift.Load() == 0 || slices.ContainsFunc(report.Totals, func(t sums.Total) bool { return t.Hosts > 1 }) {
				m.judgeReport(&report, heads)
			}
			reports = append(reports, report)
		}
	}
	return reports
}

// run has some seconds pass, with a gather in each, and returns the last.
func (w *fleetWorld) run(seconds int, each func()) (last sums.Report) {
	for range seconds {
		if each != nil {
			each()
		}
		w.nextSecond()
		last = sums.Report{}
		for _, report := range w.gather() {
			last.Append(report)
		}
	}
	return last
}
