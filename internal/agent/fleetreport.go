package agent

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/source"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
)

const (
	// keepReaderFor spares a cold start if reporting is only briefly someone else's.
	keepReaderFor = time.Minute
	// catchUpTimeout limits the reading that goes on between two gathers.
	catchUpTimeout = 30 * time.Second
)

// The duties of reporting the writers' pages. An agent claims only those that its release
// knows, so in a fleet of mixed releases each falls to the oldest agent that can do it.
const (
	// countsDuty is for totals.
	countsDuty = ""
	// annexDuty is for what release 0.2.0 added: latency, top items and missing hosts.
	annexDuty = "~annex"
	// distinctDuty is for what release 0.3.0 added: distinct values and pairs.
	distinctDuty = "~distinct"

	builtinOffers = annexDuty + "\n" + distinctDuty + "\n"
)

// dutyOf returns the duty that the points of a kind belong to.
func dutyOf(kind record.Kind) string {
	switch kind {
	case record.Counts:
		return countsDuty
	case record.Latency, record.Top:
		return annexDuty
	default:
		return distinctDuty
	}
}

// fleetReport adds up the fleet's writers, while that falls to this agent.
type fleetReport struct {
	env *source.Env
	own *fleetcache.Publisher
	// siblings are the publishers of the agent's other writers.
	siblings      []*fleetcache.Publisher
	expectedHosts int
	// reporting is set if the agent had any duty at the last gather.
	reporting atomic.Bool

	// mu is held all through a gather, and guards the rest.
	mu       sync.Mutex
	election *fleetcache.Election
	lastDuty time.Time
	// reader holds much memory, so it is nil unless the agent has reported lately.
	reader *fleetcache.Reader
	// Between gathers a goroutine may go on reading, until it is interrupted.
	reading   sync.WaitGroup
	interrupt context.CancelFunc
}

func newFleetReport(env *source.Env, own *fleetcache.Publisher, expectedHosts int) *fleetReport {
	return &fleetReport{
		env:           env,
		own:           own,
		expectedHosts: expectedHosts,
		election:      fleetcache.NewElection(env.Cache, own),
		interrupt:     func() {},
	}
}

// elect begins a gather, and returns the agent's duties in it.
func (f *fleetReport) elect(ctx context.Context, now time.Time, justResumed bool) fleetcache.Duties {
	f.interrupt()
	f.reading.Wait()
	f.election.Patient = justResumed
	duties := f.election.Duties(ctx, f.env.Reports, now)
	f.reporting.Store(duties.Any())
	if duties.Any() {
		f.lastDuty = now
	} else if now.Sub(f.lastDuty) > keepReaderFor {
		f.reader = nil
	}
	return duties
}

// read returns the points of the fleet's writers that are among some duties.
func (f *fleetReport) read(ctx context.Context, now time.Time, duties fleetcache.Duties) sums.Report {
	if !slices.ContainsFunc([]string{countsDuty, annexDuty, distinctDuty}, duties.HasAnyWindow) {
		return sums.Report{}
	}
	if f.reader == nil {
		f.reader = fleetcache.NewReader(f.env.Cache, f.own, f.env.Windows, f.env.MaxSeries)
		f.reader.AlsoOwn(f.siblings)
		f.election.Brief(f.reader)
	}
	more, err := f.reader.Refresh(ctx, now)
	if err != nil {
		return sums.Report{} // unknown is not zero, and each server's failure has been reported
	}
	report := f.reader.Report(f.expectedHosts)
	if more || f.reader.Heavy() {
		f.readOn()
	}
	report.Keep(func(kind record.Kind, s sums.Scope) bool { return duties.Has(dutyOf(kind), s.Window) })
	report.Absences = slices.DeleteFunc(report.Absences, func(a sums.Absence) bool {
		return !duties.Has(annexDuty, a.Window)
	})
	return report
}

// readOn goes on reading until the next gather, which keeps that one short.
func (f *fleetReport) readOn() {
	ctx, cancel := context.WithTimeout(context.Background(), catchUpTimeout)
	f.interrupt = cancel
	reader := f.reader
	f.reading.Go(func() {
		reader.CatchUp(ctx)
		for reader.Heavy() {
			select {
			case <-ctx.Done():
				return
			case now := <-time.After(time.Second):
				_, _ = reader.Refresh(ctx, now) // the next gather finds any failure for itself
			}
		}
	})
}

// stopReading ends the reading that goes on between gathers.
func (f *fleetReport) stopReading() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.interrupt()
	f.reading.Wait()
}
