package agent

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/beat"
	"github.com/trailcount/trailcount/internal/source/accesslog"
	"github.com/trailcount/trailcount/internal/source/appkeys"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
)

const (
	// keepReaderFor spares a cold start if reporting is only briefly someone else's.
	keepReaderFor = time.Minute
	// catchUpTimeout limits the reading that goes on between two gathers.
	catchUpTimeout = 30 * time.Second
	// maxPeriodPoints spreads a backlog of periods over gathers, so that Telegraf's buffer holds them.
	maxPeriodPoints = 2000
	// An agent that has missed two gathers, and then idleSlack, is taken not to be read.
	idleSlack, usualInterval = 5 * time.Second, 10 * time.Second

	// annexDuty stands for the points that the first release does not have. Its agents
	// do not claim it, so it falls to the oldest that can report them.
	annexDuty = "~annex"
)

// Result is what a gather has to say.
type Result struct {
	// Fleet has what falls to this agent to report.
	Fleet sums.Report
	// Host has its own totals in the windows, and Periods in the periods that have ended.
	Host, Periods []sums.Total
	Health        Health
}

// Health is the agent's own state. Counts are since it started.
type Health struct {
	accesslog.Health
	ServersUp, Connections                   int
	Reporter, Waiting                        bool
	Warnings, RecordsRejected, ValuesSkipped int64
}

// reporter is what gathers keep between them.
type reporter struct {
	*Agent
	active atomic.Bool
	// idleFrom is when, in Unix nanoseconds, the next gather is overdue.
	idleFrom atomic.Int64

	mu       sync.Mutex
	election *fleetcache.Election
	own      *sums.Table
	// These hold much memory, so only while the agent reports.
	reader   *fleetcache.Reader
	seconds  *appkeys.SecondReader
	lastDuty time.Time
	// gathered is the last gather, and woke the last that was overdue.
	gathered, woke time.Time

	catchingUp sync.WaitGroup
	interrupt  context.CancelFunc
}

func (r *reporter) init(a *Agent, now time.Time) {
	r.Agent, r.election, r.own = a, fleetcache.NewElection(a.cache, a.publisher), sums.New(a.cfg.Windows.Lengths, 0)
	r.interrupt = func() {}
	r.idleFrom.Store(now.Add(2*usualInterval + idleSlack).UnixNano())
}

// idle reports whether gathers have stopped coming, as when Telegraf hangs.
func (r *reporter) idle(now time.Time) bool { return now.UnixNano() > r.idleFrom.Load() }

func (r *reporter) noteGather(now time.Time) {
	interval := usualInterval
	if !r.gathered.IsZero() {
		interval = max(now.Sub(r.gathered), idleSlack)
	}
	if r.idle(now) {
		r.woke = now
	}
	r.gathered, r.election.Patient = now, now.Sub(r.woke) < 2*time.Second
	r.idleFrom.Store(now.Add(2*interval + idleSlack).UnixNano())
}

// Gather returns within the timeout, with whatever is known by then.
func (a *Agent) Gather(now time.Time) (result Result) {
	// A tenth of the time is left for adding up.
	ctx, cancel := context.WithTimeout(context.Background(), a.cfg.Memcached.Timeout*9/10)
	defer cancel()
	a.awaitCounts(ctx, a.cfg.Windows.End(now))
	h := &result.Health
	if a.started.Load() {
		result.Fleet, result.Host = a.reporter.gather(ctx, now)
		result.Periods = a.logs.Periods.Take(maxPeriodPoints, now)
	}
	h.Health = *a.logs.Health.Load()
	h.Series, h.ServersUp = h.Series+len(a.keys.sampler.Keys())+len(a.keys.source.Listed(appkeys.PerSecond)), a.publisher.Up()
	h.Reporter, h.Waiting = a.reporter.active.Load(), a.waiting.Load()
	h.Warnings, h.RecordsRejected, h.ValuesSkipped = a.log.Count(), a.cache.Rejected.Load(), a.keys.source.Skipped.Load()
	if a.pool != nil {
		for _, server := range a.pool.Servers() {
			h.Connections += server.Connections()
		}
	}
	return result
}

// awaitCounts gives the agent's own loops a moment to reach the windows' end,
// which they need just after the start or with no delay.
func (a *Agent) awaitCounts(ctx context.Context, end int64) {
	ctx, cancel := beat.Half(ctx)
	defer cancel()
	if a.loop.Await(ctx, end); !a.started.Load() {
		return
	}
	if a.keys.sampling != nil {
		a.keys.sampling.Await(ctx, end)
	}
	select {
	case <-a.publisher.Tried():
	case <-ctx.Done():
	}
}

// reports says whether any window of a key, or of the writers' counts, is among some duties.
func (a *Agent) reports(won map[fleetcache.Duty]bool, key string) bool {
	return slices.ContainsFunc(a.cfg.Windows.Lengths, func(l window.Length) bool { return a.owes(won, key, l) })
}

func (a *Agent) owes(won map[fleetcache.Duty]bool, key string, length window.Length) bool {
	return a.cfg.Report == Always || won[fleetcache.Duty{Key: key, Window: length}]
}

func (r *reporter) gather(ctx context.Context, now time.Time) (fleet sums.Report, host []sums.Total) {
	r.stop()
	r.mu.Lock()
	defer r.mu.Unlock()
	var won map[fleetcache.Duty]bool
	if r.noteGather(now); r.cfg.Report == Auto {
		won = r.election.Hold(ctx, now)
	}
	if r.active.Store(r.cfg.Report == Always || len(won) > 0); r.active.Load() {
		r.lastDuty = now
	} else if now.Sub(r.lastDuty) > keepReaderFor {
		r.reader, r.seconds = nil, nil
	}

	var keys []sums.Total
	var reading sync.WaitGroup
	reading.Go(func() { keys = r.keyTotals(ctx, now, won) })
	if r.reports(won, "") || r.reports(won, annexDuty) {
		fleet = r.writersReport(ctx, now)
		fleet.Keep(func(kind record.Kind, s sums.Scope) bool {
			return kind == record.Counts && r.owes(won, "", s.Window) || kind != record.Counts && r.owes(won, annexDuty, s.Window)
		})
		fleet.Absences = slices.DeleteFunc(fleet.Absences, func(a sums.Absence) bool { return !r.owes(won, annexDuty, a.Window) })
	}
	reading.Wait()
	fleet.Totals = append(fleet.Totals, keys...)
	return fleet, r.hostTotals(now)
}

func (r *reporter) writersReport(ctx context.Context, now time.Time) sums.Report {
	if r.reader == nil {
		r.reader = fleetcache.NewReader(r.cache, r.publisher, r.cfg.Windows, r.cfg.MaxSeries)
		r.election.Brief(r.reader)
	}
	more, err := r.reader.Refresh(ctx, now)
	if err != nil {
		return sums.Report{} // unknown is not zero, and each server's failure has been reported
	}
	report := r.reader.Report(r.cfg.ExpectedHosts)
	if more || r.reader.Heavy() {
		ctx, cancel := context.WithTimeout(context.Background(), catchUpTimeout)
		reader := r.reader
		r.interrupt = cancel
		r.catchingUp.Go(func() { keepUp(ctx, reader) })
	}
	return report
}

// keepUp reads between two gathers, until it is interrupted.
func keepUp(ctx context.Context, reader *fleetcache.Reader) {
	for reader.CatchUp(ctx); reader.Heavy(); {
		select {
		case <-ctx.Done():
			return
		case now := <-time.After(time.Second):
			_, _ = reader.Refresh(ctx, now) // the next gather finds any failure for itself
		}
	}
}

// stop ends the reading that goes on between gathers.
func (r *reporter) stop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.interrupt()
	r.catchingUp.Wait()
}

func (r *reporter) keyTotals(ctx context.Context, now time.Time, won map[fleetcache.Duty]bool) (totals []sums.Total) {
	brief, cancel := beat.Half(ctx)
	defer cancel()
	sampled := r.keys.totals(brief, now, won)
	if !r.active.Load() {
		return nil
	}
	if r.seconds == nil {
		r.seconds = appkeys.NewSecondReader(r.keys.source)
	}
	perSecond := slices.DeleteFunc(r.keys.source.Listed(appkeys.PerSecond), func(k appkeys.Key) bool { return !r.reports(won, k.String()) })
	for _, result := range append(sampled, r.seconds.Read(ctx, now, perSecond)...) {
		if r.owes(won, result.Key.String(), result.Total.Window) {
			totals = append(totals, result.Total)
		}
	}
	return totals
}

// hostTotals leaves out a zero that only means that a log could not be read.
func (r *reporter) hostTotals(now time.Time) []sums.Total {
	s, end := r.publisher.Latest(), r.cfg.Windows.End(now)
	_ = r.own.Set(s.Of(record.Counts)) // our own pages are usable
	r.own.Move(end)
	return slices.DeleteFunc(r.own.Report(sums.Alone(string(r.cfg.Prefix), &s.Head, now.Unix())).Totals, func(t sums.Total) bool {
		return t.Missing > 0 && t.Sum() == 0
	})
}
