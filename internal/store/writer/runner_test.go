package writer

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/statefile"
	"github.com/trailcount/trailcount/internal/testbed/simcache"
)

// These tests are of sources that cannot be read again. Those of package agent have logs.

// site is one host and one server, in virtual time.
type site struct {
	t      *testing.T
	server *simcache.Server
	cache  *fleetcache.Cache
	// stateFile and retireOnStop are for the processes that are started from now on.
	stateFile    string
	retireOnStop bool
	processes    []*process

	mu       sync.Mutex
	warnings []string
}

func atSite(t *testing.T, test func(s *site)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(noon.Add(100 * time.Millisecond)))
		s := &site{t: t, server: simcache.New(time.Now)}
		s.cache = &fleetcache.Cache{Prefix: "web", Servers: []fleetcache.Server{s.server}, Log: warn.New(func(text string) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.warnings = append(s.warnings, text)
		})}
		defer func() {
			for _, p := range s.processes {
				p.kill()
			}
		}()
		test(s)
	})
}

// process is a runner whose source counts the orders that it is sent.
type process struct {
	*Runner
	orders atomic.Int64
	// inputTaken makes it wait for another process.
	inputTaken atomic.Bool
	ended      bool
}

func (p *process) Count(h *history.History, now time.Time) Progress {
	n := p.orders.Swap(0)
	if n > 0 {
		h.AddCounter(record.Counter{Name: "orders"})
		h.Add("orders", 0, now.Unix(), n)
	}
	return Progress{Through: now.Unix(), Moved: n > 0}
}

func (p *process) Waiting() bool { return p.inputTaken.Load() }
func (p *process) Close()        {}

func (s *site) prepare(name string) *process {
	host := &Host{
		Name: "web-1", Windows: oneMinute, MaxSeries: 10, Timeout: time.Second, RetireOnStop: s.retireOnStop, Cache: s.cache,
	}
	if s.stateFile != "" {
		host.State = statefile.NewStore(s.stateFile, statefile.Owner{Host: host.Name, Prefix: "web"}, s.cache.Log)
	}
	p := &process{Runner: host.NewRunner(record.App, name)}
	p.Source = p
	s.processes = append(s.processes, p)
	return p
}

// start has a process count some orders, and waits until they are in the window.
func (s *site) start(name string, orders int64) *process {
	p := s.prepare(name)
	p.orders.Store(orders)
	p.Start()
	time.Sleep(4 * time.Second)
	return p
}

func (p *process) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), p.host.StopTimeout())
	defer cancel()
	_ = p.Stop(ctx) // the tests look at what the server has
	p.host.State.Close()
	p.ended = true
}

func (p *process) kill() {
	if !p.ended {
		p.Halt()
		_ = p.Publisher.Close(context.Background())
		p.host.State.Close()
		p.ended = true
	}
}

// fleet returns what a reader that has just started makes of the orders.
func (s *site) fleet() string {
	reader := fleetcache.NewReader(s.cache, nil, oneMinute, 10)
	_, err := reader.Refresh(s.t.Context(), time.Now())
	require.NoError(s.t, err)
	report := reader.Report(0)
	var words []string
	for _, total := range report.Totals {
		if total.Series == "orders" {
			words = append(words, fmt.Sprintf("%d missing=%d", total.Sum(), total.Missing))
		}
	}
	for _, absence := range report.Absences {
		words = append(words, string(absence.Reason))
	}
	return strings.Join(words, " ")
}

func (s *site) retire() (fleetcache.Retirement, error) {
	return s.cache.Retire(s.t.Context(), "web-1", time.Now(), oneMinute.Delay)
}

func TestARestartGoesOnAsTheSameWriterAndMarksTheGap(t *testing.T) {
	for name, c := range map[string]struct{ stateFile, flushed, killed bool }{
		"from memcached":      {},
		"after a kill":        {killed: true},
		"from the state file": {stateFile: true, flushed: true, killed: true},
	} {
		t.Run(name, func(t *testing.T) {
			atSite(t, func(s *site) {
				if c.stateFile {
					s.stateFile = filepath.Join(s.t.TempDir(), "state.db")
				}
				first := s.start("statsd", 7)
				require.Equal(s.t, "7 missing=0", s.fleet(), "a first start is no fault")
				if c.killed {
					first.kill()
				} else {
					first.stop()
				}
				if c.flushed {
					s.server.Flush()
				}
				second := s.start("statsd", 0)
				time.Sleep(10 * time.Second)
				require.Equal(s.t, "7 missing=1 lost", s.fleet())
				require.Equal(s.t, first.Publisher.Latest().Head.Writer, second.Publisher.Latest().Head.Writer)
				second.orders.Add(5)
				time.Sleep(57 * time.Second)
				require.Equal(s.t, "5 missing=0", s.fleet())
			})
		})
	}
}

func TestAStoppedListenerStaysNamedUntilItIsRetired(t *testing.T) {
	atSite(t, func(s *site) {
		s.start("statsd", 7).stop()
		time.Sleep(5 * time.Second)
		require.Equal(t, "7 missing=1 stopped", s.fleet())
		time.Sleep(time.Hour)
		require.Equal(t, "stopped", s.fleet())
		done, err := s.retire()
		require.NoError(t, err)
		require.Empty(t, done.Only)
		require.Empty(t, s.fleet())
	})
}

func TestAGoServiceFinishesAndAlwaysBeginsAnew(t *testing.T) {
	atSite(t, func(s *site) {
		s.start("", 7).stop()
		s.start("", 5)
		require.Equal(t, "12 missing=0", s.fleet())
	})
}

func TestNoWriterOfAHostIsTakenForAnothersSuccessor(t *testing.T) {
	atSite(t, func(s *site) {
		s.start("feed net", 1).stop()
		s.start("statsd", 10)
		s.start("", 100)
		require.Equal(t, "111 missing=1 stopped", s.fleet())
		time.Sleep(time.Hour)
		require.Equal(t, "0 missing=0 stopped", s.fleet())

		done, err := s.retire()
		require.NoError(t, err)
		require.Equal(t, []string{"feed net"}, done.Only)
		require.Equal(t, "0 missing=0", s.fleet())
		_, err = s.retire()
		require.ErrorContains(t, err, "is alive")
	})
}

func TestTwoListenersOfOneNameRunSideBySide(t *testing.T) {
	atSite(t, func(s *site) {
		s.start("feed net", 1)
		second := s.start("feed net", 10)
		require.Equal(t, Waiting, second.Phase(), "the first may just have been killed")
		time.Sleep(aliveAfter)
		require.Equal(t, "11 missing=0", s.fleet())
	})
}

func TestAWaitingRunnerPublishesNothing(t *testing.T) {
	atSite(t, func(s *site) {
		p := s.prepare("statsd")
		p.inputTaken.Store(true)
		p.orders.Store(7)
		p.Start()
		time.Sleep(5 * time.Second)
		require.Equal(t, Waiting, p.Phase())
		require.Empty(t, s.fleet())
		p.inputTaken.Store(false)
		time.Sleep(5 * time.Second)
		require.Equal(t, "7 missing=0", s.fleet())
	})
}

func TestRetireOnStopRetiresOnlyASourceThatHasGoneQuiet(t *testing.T) {
	for name, c := range map[string]struct {
		lastOrderAfter time.Duration
		want           string
	}{
		"quiet":         {want: "8 missing=0"},
		"still serving": {lastOrderAfter: 1900 * time.Millisecond, want: "8 missing=1 stopped"},
	} {
		t.Run(name, func(t *testing.T) {
			atSite(t, func(s *site) {
				s.retireOnStop = true
				p := s.start("statsd", 7)
				time.AfterFunc(c.lastOrderAfter, func() { p.orders.Add(1) })
				synctest.Wait()
				began := time.Now()
				p.stop()
				require.Less(s.t, time.Since(began), 3*time.Second)
				time.Sleep(5 * time.Second)
				require.Equal(s.t, c.want, s.fleet())
				require.Equal(s.t, c.lastOrderAfter > 0, strings.Contains(fmt.Sprint(s.warnings), "still serving"))
			})
		})
	}
}

func TestAHeadThatFitsInNoRecordIsAWarningAndMissing(t *testing.T) {
	atSite(t, func(s *site) {
		s.start("", 1)
		p := s.prepare("")
		for i := range 3000 {
			p.History.Declare(record.Topic{Counter: "orders", Detail: fmt.Sprintf("%0255d", i)})
		}
		p.orders.Store(7)
		p.Start()
		time.Sleep(4 * time.Second)
		require.Equal(t, "1 missing=1 lost", s.fleet())
		p.kill()
		require.Contains(t, fmt.Sprint(s.warnings), `host "web-1" is missing: the list of its counters and pages takes`)
	})
}

func TestWhatComesWhileAStepIsHeldUpDoesNotCountEarly(t *testing.T) {
	atSite(t, func(s *site) {
		p := s.prepare("statsd")
		p.BeforeStep = func(*history.History, time.Time) { time.Sleep(5 * time.Second) }
		p.Tick(context.Background(), time.Now())
		require.Equal(s.t, time.Now().Unix(), p.History.Through())
	})
}
