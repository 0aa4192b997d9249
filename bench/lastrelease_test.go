//go:build bench

package bench

import (
	"testing"
	"time"

	"github.com/trailcount/trailcount/internal/testbed"
)

// TestReporterBesideTheLastRelease has both releases report on one fleet at the same moments.
func TestReporterBesideTheLastRelease(t *testing.T) {
	t.Run("plain", func(t *testing.T) {
		newBusyFleet(t, 500, plain(20), time.Hour, fleetDelay).raceReporters("500 writers of 20 series")
	})
	t.Run("every signal", func(t *testing.T) {
		newBusyFleet(t, 100, newRich(t), time.Hour, fleetDelay).raceReporters("100 writers with every signal")
	})
}

func (f *busyFleet) raceReporters(what string) {
	const gathers, interval = 10, 2 * time.Second
	var reporters []*testbed.Agent
	for _, command := range []string{binary, testbed.Release020.Command(f.t)} {
		a := testbed.NewAgent(f.t, command, "--servers", f.server.Addr, "--prefix", "web", "--delay", fleetDelay.String(),
			"--report", "always")
		f.awaitComplete(a, f.publish)
		reporters = append(reporters, a)
	}
	spent := make([]time.Duration, len(reporters))
	for i := range 1 + gathers {
		time.Sleep(interval)
		f.publish()
		for turn := range reporters {
			r := (turn + i) % len(reporters) // whichever goes first finds the caches cold
			a := reporters[r]
			before := cpu(a.Process)
			f.awaitComplete(a, func() {})
			if i > 0 { // the first brings both to the same moment
				spent[r] += cpu(a.Process) - before
			}
		}
	}
	say("%s: a gather takes %.0f CPU-ms, %.2f × as much as in 0.2.0; %.0f MB at most, against %.0f",
		what, spent[0].Seconds()*1000/gathers, ratio(spent[0], spent[1]),
		megabytes(reporters[0].Process, "VmHWM"), megabytes(reporters[1].Process, "VmHWM"))
}
