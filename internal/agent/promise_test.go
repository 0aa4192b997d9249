package agent

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/source/logcount"
)

// Each test here has the right value for a case that once gave a wrong total, marked
// complete. On the way there, the oracle judges every other point too.

func plainSettings(maxSeries int) settings {
	return settings{
		windows: []time.Duration{time.Minute}, delay: 2 * time.Second, maxSeries: maxSeries,
		log: logcount.Options{Tags: []string{"vhost"}, Top: []string{"client"}},
	}
}

// inPair runs a test with two hosts on one server. The first is the reporter.
func inPair(t *testing.T, s settings, test func(w *fleetWorld, first, second *machine)) {
	t.Parallel()
	inFleet(t, 0, 1, func(w *fleetWorld) {
		first, second := w.add("web-1", s), w.add("web-2", s)
		w.run(3, nil)
		test(w, first, second)
	})
}

// inPlainPair is for a test that does something to the host that does not report.
func inPlainPair(t *testing.T, test func(w *fleetWorld, m *machine)) {
	inPair(t, plainSettings(10), func(w *fleetWorld, _, m *machine) { test(w, m) })
}

// loseGap has an agent count 7 requests and die with its state file. 20 s later, 100 more are served.
func (m *machine) loseGap() {
	m.serveMany(7, "a.example")
	m.run(2, nil)
	m.kill()
	m.loseState()
	m.run(20, nil)
	m.serveMany(100, "a.example")
	m.run(1, nil)
}

func (m *machine) serveMany(n int, vhost string) {
	for range n {
		m.serve(request{vhost: vhost, client: "192.0.2.1", status: 200, size: 10, took: time.Millisecond})
	}
}

// requestsIn returns a report's requests, of a vhost or of all, as "sum missing=n".
func requestsIn(r sums.Report, vhost string) string {
	key := series.Key("requests")
	if vhost != "" {
		key = key.With("vhost", vhost)
	}
	for _, total := range r.Totals {
		if total.Series == key {
			return fmt.Sprintf("%d missing=%d", total.Sum(), total.Missing)
		}
	}
	return "no point"
}

func absencesIn(r sums.Report) (names []string) {
	for _, a := range r.Absences {
		names = append(names, a.Host+" "+string(a.Reason))
	}
	return names
}

func TestASeriesThatOneHostFoldsIsMarked(t *testing.T) {
	inPair(t, plainSettings(2), func(w *fleetWorld, first, second *machine) {
		second.serveMany(60, "a.example")
		second.serveMany(60, "b.example")
		w.run(1, nil)
		first.serveMany(100, "c.example")
		second.serveMany(50, "c.example")
		r := w.run(4, nil)
		require.Equal(t, "100 missing=1", requestsIn(r, "c.example"))
		require.Equal(t, "60 missing=0", requestsIn(r, "a.example"))
		require.Equal(t, "270 missing=0", requestsIn(r, ""))
		require.Empty(t, r.Absences)
	})
}

func TestASeriesThatGetsRoomLaterIsMarkedUntilItIsWhole(t *testing.T) {
	inPair(t, plainSettings(1), func(w *fleetWorld, m, _ *machine) {
		m.serveMany(200, "old.example")
		w.run(50, nil)
		m.serveMany(33, "new.example")
		w.run(20, nil)
		m.serveMany(1, "new.example")
		r := w.run(4, nil)
		require.Equal(t, "1 missing=1", requestsIn(r, "new.example"))
		require.Equal(t, "34 missing=0", requestsIn(r, ""))
		require.Equal(t, "1 missing=0", requestsIn(w.run(40, nil), "new.example"))
	})
}

func TestAHeavyNewcomerWinsAPlaceFromJunk(t *testing.T) {
	inPair(t, plainSettings(20), func(w *fleetWorld, m, _ *machine) {
		flood := func() {
			for range 50 {
				m.serveMany(1, fmt.Sprint("junk-", m.lines))
			}
		}
		w.run(5, flood)
		w.run(10, func() { flood(); m.serveMany(30, "new.example") })
		require.Regexp(t, "^300 ", requestsIn(w.run(3, nil), "new.example"))
	})
}

func TestAWrongFormatIsMarkedUntilItHasLeftTheWindow(t *testing.T) {
	inPlainPair(t, func(w *fleetWorld, m *machine) {
		m.serveMany(1, "a.example")
		m.garbled = true
		require.Equal(t, []string{"web-2 unreadable"}, absencesIn(w.run(14, func() { m.serveMany(10, "a.example") })))
		m.garbled = false
		m.serveMany(1, "a.example")
		r := w.run(4, nil)
		require.Equal(t, "2 missing=1", requestsIn(r, ""))
		require.Equal(t, []string{"web-2 lost"}, absencesIn(r))
		require.Equal(t, "58 missing=0", requestsIn(w.run(60, func() { m.serveMany(1, "a.example") }), ""))
	})
}

func TestAGoodFileDoesNotHideARejectedOne(t *testing.T) {
	for name, line := range map[string]string{
		"plain":  "a.example|192.0.2.1|10/Mar/2025:12:00:05 +0000|GET|/|200|10|0.001\n",
		"stderr": `{"log":"a.example|192.0.2.1|10/Mar/2025:12:00:05 +0000|GET|/|200|10|0.001\n","stream":"stderr","time":"2025-03-10T12:00:05.1Z"}` + "\n",
	} {
		t.Run(name, func(t *testing.T) {
			inPlainPair(t, func(w *fleetWorld, m *machine) {
				m.serveMany(100, "a.example")
				r := w.run(14, func() {
					for range 10 {
						m.appendTo(m.dir+"/other.log", []byte(line))
					}
				})
				require.Equal(t, "100 missing=1", requestsIn(r, ""))
				require.Equal(t, []string{"web-2 unreadable"}, absencesIn(r))
				require.Contains(t, fmt.Sprint(w.story), "other.log: rejected a line")
			})
		})
	}
}

func TestStrayLinesMarkNothing(t *testing.T) {
	inPlainPair(t, func(w *fleetWorld, m *machine) {
		w.run(20, func() {
			m.serveMany(5, "a.example")
			m.buffer = append(m.buffer, "\tat com.example.Shop.main(Shop.java:7)\n"...)
		})
		require.Equal(t, "100 missing=0", requestsIn(w.run(3, nil), ""))
	})
}

func TestAGapIsReadWithoutTheStateFile(t *testing.T) {
	for name, mishap := range map[string]func(*fleetWorld){"from memcached's copy": func(*fleetWorld) {}, "with memcached flushed": (*fleetWorld).flushServers} {
		t.Run(name, func(t *testing.T) {
			inPlainPair(t, func(w *fleetWorld, m *machine) {
				m.loseGap()
				mishap(w)
				m.start()
				r := w.run(50, nil) // what it had counted before has left the window
				require.Equal(t, "100 missing=0", requestsIn(r, ""))
				require.Empty(t, r.Absences)
			})
		})
	}
}

func TestAGapWhoseLogIsGoneIsMarked(t *testing.T) {
	inPlainPair(t, func(w *fleetWorld, m *machine) {
		m.loseGap()
		m.purge()
		m.start()
		require.Equal(t, "0 missing=1", requestsIn(w.run(50, nil), ""))
		require.Equal(t, "0 missing=0", requestsIn(w.run(15, nil), ""))
	})
}

func TestAPredecessorThatMemcachedLosesDuringTheStartIsNotForgotten(t *testing.T) {
	t.Parallel()
	inFleet(t, 0, 1, func(w *fleetWorld) {
		m := w.add("web-1", plainSettings(10))
		m.serveMany(100, "a.example")
		w.run(2, nil)
		m.kill()
		m.loseState()
		m.start() // and waits to see whether the one before is still running
		w.run(1, nil)
		m.purge()
		w.flushServers()
		require.Equal(t, "0 missing=1", requestsIn(w.run(15, nil), ""))
		require.Equal(t, "0 missing=0", requestsIn(w.run(60, nil), ""))
	})
}

func TestARestartIntoAnEmptyCacheIsMarked(t *testing.T) {
	inPair(t, plainSettings(10), func(w *fleetWorld, first, second *machine) {
		first.serveMany(100, "a.example")
		second.serveMany(100, "a.example")
		w.run(4, nil)
		first.kill()
		w.flushServers()
		first.start()
		for _, r := range w.gather() { // the other has not yet noticed
			require.NotEqual(t, "100 missing=0", requestsIn(r, ""))
		}
		require.Equal(t, "200 missing=0", requestsIn(w.run(8, nil), ""))
	})
}

func TestARunWithoutAWritableStateFileDoublesNothing(t *testing.T) {
	for name, first := range map[string]bool{"the first": true, "a later one": false} {
		t.Run(name, func(t *testing.T) {
			inPlainPair(t, func(w *fleetWorld, m *machine) {
				s := m.settings
				if s.unwritable = true; first {
					m = w.add("web-3", s)
				} else {
					m.restart(s)
				}
				m.serveMany(100, "a.example")
				w.run(4, nil)
				m.restart(plainSettings(10))
				r := w.run(8, nil)
				require.Equal(t, "100 missing=0", requestsIn(r, ""))
				require.Empty(t, r.Absences)
			})
		})
	}
}

func TestAReporterThatIsNotGatheredIsRelieved(t *testing.T) {
	inPair(t, plainSettings(10), func(w *fleetWorld, first, second *machine) {
		first.ungathered = true
		first.serveMany(100, "a.example")
		second.serveMany(50, "a.example")
		require.Equal(t, "150 missing=0", requestsIn(w.run(20, nil), ""))
		first.ungathered = false
		w.run(3, nil)
		require.Len(t, w.gather(), 1, "only one reports")
	})
}

func TestADeadHostIsNamedUntilItIsRetired(t *testing.T) {
	inPlainPair(t, func(w *fleetWorld, m *machine) {
		m.serveMany(100, "a.example")
		w.run(2, nil)
		require.ErrorContains(t, m.retire(), "is alive")
		m.kill()
		require.Equal(t, "100 missing=1", requestsIn(w.run(10, nil), ""))
		w.flushServers()
		r := w.run(200, nil)
		require.Equal(t, "0 missing=0", requestsIn(r, ""))
		require.Equal(t, []string{"web-2 silent"}, absencesIn(r))
		require.NoError(t, m.retire())
		require.Empty(t, w.run(1, nil).Absences)
	})
}

func TestShorterWindowsLeaveNoGapInAnotherHostsLongerOnes(t *testing.T) {
	inPlainPair(t, func(w *fleetWorld, m *machine) {
		m.stop()
		w.run(50, nil)
		m.serveMany(100, "a.example")
		w.run(30, nil)
		m.settings.windows = []time.Duration{10 * time.Second}
		m.start()
		require.Equal(t, "100 missing=0", requestsIn(w.run(2, nil), ""))
	})
}

func TestAnEmptyLogThatIsFilledAndDeletedDuringAStopIsMarked(t *testing.T) {
	inPlainPair(t, func(w *fleetWorld, m *machine) {
		m.stop()
		m.rotate(renaming)
		m.start()
		require.Equal(t, "0 missing=0", requestsIn(w.run(4, nil), ""), "an empty log that is only rotated is no loss")
		m.stop()
		m.serveMany(100, "a.example")
		w.run(1, nil)
		m.purge()
		m.start()
		require.Equal(t, "0 missing=1", requestsIn(w.run(4, nil), ""))
	})
}

func TestLinesInAServersBufferAreNotTakenAsCounted(t *testing.T) {
	s := plainSettings(10)
	s.delay = 14 * time.Second
	inPair(t, s, func(w *fleetWorld, _, m *machine) {
		m.flushEvery = 12
		w.run(42, nil)
		m.serveMany(1, "a.example") // it is written 3 s late
		w.run(4, nil)
		m.serveMany(100, "a.example")
		w.run(9, nil)
		m.kill()
		require.Equal(t, "1 missing=1", requestsIn(w.run(6, nil), ""))
		m.start()
		require.Equal(t, "101 missing=0", requestsIn(w.run(2, nil), ""))
	})
}

func TestAnOutageIsNotTakenForTheHostsSilence(t *testing.T) {
	inPlainPair(t, func(w *fleetWorld, m *machine) {
		w.servers[0].hung.Store(true)
		w.run(70, func() { m.serveMany(1, "a.example") })
		time.Sleep(100 * time.Millisecond)
		w.servers[0].hung.Store(false)
		require.Equal(t, "0 missing=1", requestsIn(w.gather()[0], ""))
		require.Equal(t, "56 missing=0", requestsIn(w.run(6, nil), ""))
	})
}

func TestARetiredHostThatReadsBackUnawaresIsMarked(t *testing.T) {
	s := plainSettings(10)
	s.retireOnStop = true
	inPair(t, s, func(w *fleetWorld, _, m *machine) {
		m.serveMany(100, "a.example")
		w.run(3, nil)
		m.stop()
		require.Equal(t, "100 missing=0", requestsIn(w.run(5, nil), ""))
		m.loseState()
		m.cutOff.Store(true)
		m.start()
		w.run(2, nil)
		m.cutOff.Store(false)
		require.Equal(t, "200 missing=1", requestsIn(w.run(8, nil), ""))
		require.Equal(t, "0 missing=0", requestsIn(w.run(60, nil), ""))
	})
}

func TestAHungServerDoesNotKeepAHostFromTheOthersCopy(t *testing.T) {
	t.Parallel()
	inFleet(t, 0, 2, func(w *fleetWorld) {
		m := w.add("web-1", plainSettings(10))
		m.serveMany(100, "a.example")
		w.run(3, nil)
		m.stop()
		m.loseState()
		w.servers[0].hung.Store(true)
		m.start()
		m.serveMany(50, "a.example")
		require.Equal(t, "150 missing=0", requestsIn(w.run(12, nil), ""))
	})
}

func TestAHostThatRetiresWhileItServesIsWholeOnceItReturns(t *testing.T) {
	s := plainSettings(10)
	s.retireOnStop, s.period = true, time.Minute
	inPair(t, s, func(w *fleetWorld, _, m *machine) {
		serve := func() { m.serveMany(1, "a.example") }
		w.run(20, serve)
		m.stop()
		require.Equal(t, "20 missing=0", requestsIn(w.run(10, serve), ""), "it has vouched that nothing more is served")
		m.start()
		r := w.run(3, nil)
		require.Equal(t, "30 missing=0", requestsIn(r, ""))
		require.Empty(t, firstMark(&r))
		w.run(30, nil)
		m.audit(time.Now().Unix() - 3)
	})
}

func TestWhatOnlyARetiredHostCountedMarksOnlyTheWindowsThatItIsIn(t *testing.T) {
	s := plainSettings(10)
	s.windows = []time.Duration{10 * time.Second, time.Minute}
	inPair(t, s, func(w *fleetWorld, first, _ *machine) {
		s.retireOnStop, s.log.Thresholds = true, []time.Duration{time.Second, 5 * time.Second}
		old := w.add("web-3", s)
		w.run(3, func() { old.serveMany(1, "a.example") })
		old.stop()
		r := w.run(20, func() { first.serveMany(1, "a.example") })
		short, long := r.Latencies[0], r.Latencies[1]
		require.Equal(t, []int{0, 3}, []int{short.Missing, len(short.Within)})
		require.Equal(t, []int{3, 4}, []int{long.Missing, len(long.Within)})
		for _, a := range r.Absences {
			require.Equal(t, long.Window, a.Window)
		}
	})
}

func TestRoutesAreMarkedUntilEveryHostHasHadTheSameForAWindow(t *testing.T) {
	s := plainSettings(10)
	s.log.Tags, s.log.Routes = []string{"route"}, []string{"/{old}", "/unused"}
	inPair(t, s, func(w *fleetWorld, first, second *machine) {
		serve := func() { first.serveMany(1, "a.example"); second.serveMany(1, "a.example") }
		missing := func(r sums.Report) (each []int) {
			for _, total := range r.Totals {
				if total.Series.Counter() == "requests" {
					each = append(each, total.Missing)
				}
			}
			return each
		}
		s.log.Routes = []string{"/unused", "/{old}"}
		second.restart(s)
		require.Equal(t, []int{0, 0}, missing(w.run(10, serve)), "the order does not matter")
		s.log.Routes = []string{"/{new}"}
		second.restart(s)
		require.Equal(t, []int{0, 2, 2}, missing(w.run(70, serve)), "the grand total is whole")
		first.restart(s)
		require.Equal(t, []int{0, 1, 1}, missing(w.run(30, serve)))
		require.Equal(t, []int{0, 0}, missing(w.run(40, serve)))
	})
}

func TestAClockThatIsSetBackDoesNotFillSecondsTwice(t *testing.T) {
	inPlainPair(t, func(w *fleetWorld, m *machine) {
		serve := func() { m.serveMany(1, "a.example") }
		m.setClock(20)
		w.run(10, serve)
		m.setClock(0)
		require.Equal(t, "60 missing=0", requestsIn(w.run(90, serve), ""))
	})
}

func TestAClockThatJumpsAheadIsMarkedUntilTheJumpHasLeftTheWindow(t *testing.T) {
	inPlainPair(t, func(w *fleetWorld, m *machine) {
		serve := func() { m.serveMany(1, "a.example") }
		m.setClock(-20)
		w.run(90, serve)
		m.setClock(0)
		require.Equal(t, "40 missing=1", requestsIn(w.run(10, serve), ""))
		require.Equal(t, "60 missing=0", requestsIn(w.run(60, serve), ""))
	})
}

func TestASlowClockMarksWindowsThatEndAtTheMinuteToo(t *testing.T) {
	s := plainSettings(10)
	s.windows = []time.Duration{2 * time.Hour}
	inPair(t, s, func(w *fleetWorld, _, _ *machine) {
		w.run(30, nil)
		m := w.addSkewed("web-3", s, -20)
		w.run(60, func() { m.serveMany(1, "a.example") })
		r := w.gather()[0]
		require.Equal(t, []string{"web-3 clock"}, absencesIn(r))
		require.Equal(t, 1, r.Totals[0].Missing)
	})
}

func TestANewReporterDoesNotTakeAClockThatWasSetBackForSilence(t *testing.T) {
	s := plainSettings(10)
	s.windows = []time.Duration{10 * time.Second}
	inPair(t, s, func(w *fleetWorld, first, _ *machine) {
		m := w.add("web-3", s)
		serve := func() { m.serveMany(1, "a.example") }
		w.run(3, serve)
		m.setClock(-80)
		first.ungathered = true
		require.Equal(t, "0 missing=1", requestsIn(w.run(30, serve), ""))
	})
}

func TestAHostIsInTheWindowOfItsLastWordByItsOwnClock(t *testing.T) {
	s := plainSettings(10)
	s.windows = []time.Duration{10 * time.Second}
	inPair(t, s, func(w *fleetWorld, _, _ *machine) {
		m := w.addSkewed("web-3", s, 1)
		serve := func() { m.serveMany(1, "a.example") }
		w.run(5, serve)
		m.kill()
		require.Equal(t, "0 missing=1", requestsIn(w.run(13, serve), ""))
		require.Equal(t, "0 missing=0", requestsIn(w.run(1, serve), ""))
	})
}
