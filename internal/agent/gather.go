package agent

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/process/beat"
	"github.com/trailcount/trailcount/internal/store/writer"
)

// Result is what a gather has to say.
type Result struct {
	// Fleet has what falls to this agent to report.
	Fleet sums.Report
	// Host has its own totals in the windows, and Periods in the periods that have ended.
	Host    []sums.Total
	Periods sums.Bill
	// HostLatencies has its own latency in the windows, with no tags.
	HostLatencies []sums.Latency
	// Health has the fields of the health point. Counts are since the agent started.
	Health []record.HealthField
}

// Gather returns within the timeout, with whatever is known by then.
func (a *Agent) Gather(now time.Time) Result {
	// A tenth of the time is left for adding up.
	ctx, cancel := context.WithTimeout(context.Background(), a.env.Timeout*9/10)
	defer cancel()
	a.awaitCounts(ctx, a.env.Windows.End(now))

	var result Result
	if a.counting() {
		result.Fleet = a.report(ctx, now)
		result.Host, result.HostLatencies = a.host.totals(now)
	}
	result.Health = a.health(&result.Fleet)
	for _, s := range a.sources {
		output := s.Gather(now, false)
		result.Periods.Add(output.Periods)
		result.Health = addHealth(result.Health, output.Health)
	}
	return result
}

// awaitCounts gives the agent's own loops a moment to reach the windows' end,
// which they need just after the start or with no delay.
func (a *Agent) awaitCounts(ctx context.Context, end int64) {
	ctx, cancel := beat.Half(ctx)
	defer cancel()
	a.own.Await(ctx, end)
	if !a.counting() {
		return
	}
	for _, reporter := range a.reporters {
		reporter.Await(ctx, end)
	}
	for _, w := range a.others {
		w.Await(ctx, end)
	}
}

// report returns the fleet's points that fall to this agent.
func (a *Agent) report(ctx context.Context, now time.Time) sums.Report {
	a.fleet.mu.Lock()
	defer a.fleet.mu.Unlock()
	justResumed := a.gathers.note(now)
	duties := a.fleet.elect(ctx, now, justResumed)

	totals := make([][]sums.Total, len(a.reporters))
	var reading sync.WaitGroup
	for i, reporter := range a.reporters {
		reading.Go(func() { totals[i] = reporter.Report(ctx, now, duties) })
	}
	report := a.fleet.read(ctx, now, duties)
	reading.Wait()
	report.Totals = append(report.Totals, slices.Concat(totals...)...)
	return report
}

// health returns the fields that are the agent's own, and no source's.
func (a *Agent) health(reported *sums.Report) []record.HealthField {
	connections := 0
	if a.env.Pool != nil {
		for _, server := range a.env.Pool.Servers() {
			connections += server.Connections()
		}
	}
	return []record.HealthField{
		{Name: "servers_up", Value: int64(a.own.Publisher.Up())},
		{Name: "connections", Value: int64(connections)},
		{Name: "reporter", Value: oneIf(a.fleet.reporting.Load())},
		{Name: "waiting", Value: oneIf(a.own.Phase() == writer.Waiting)},
		{Name: "records_rejected", Value: a.env.Cache.Rejected.Load()},
		{Name: "warnings", Value: a.env.Log.Count()},
		// The other points are stamped this long ago. With these two, a query can tell late points from none.
		{Name: "delay_seconds", Value: int64(a.env.Windows.Delay / time.Second)},
		{Name: "fleet_totals", Value: int64(len(reported.Totals))},
	}
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

// addHealth adds each of more to the field of its name, or appends it.
func addHealth(fields, more []record.HealthField) []record.HealthField {
	for _, f := range more {
		i := slices.IndexFunc(fields, func(known record.HealthField) bool { return known.Name == f.Name })
		if i < 0 {
			fields = append(fields, f)
		} else {
			fields[i].Value += f.Value
		}
	}
	return fields
}

const (
	// An agent that has missed two gathers, and then gatherSlack, is taken not to be read.
	gatherSlack = 5 * time.Second
	// usualInterval is taken for the time between gathers until there have been two.
	usualInterval = 10 * time.Second
	// resumingFor is how long other agents may need to say that they too are gathered again.
	resumingFor = 2 * time.Second
)

// gatherWatch notices that gathers have stopped coming, as when Telegraf hangs.
// Only overdue is safe for concurrent use.
type gatherWatch struct {
	// dueNano is when the next gather is overdue.
	dueNano atomic.Int64
	// last is the last gather, and lastOverdue the last that was overdue.
	last, lastOverdue time.Time
}

func (g *gatherWatch) start(now time.Time) { g.expectNext(now, usualInterval) }

func (g *gatherWatch) expectNext(now time.Time, interval time.Duration) {
	g.dueNano.Store(now.Add(2*interval + gatherSlack).UnixNano())
}

func (g *gatherWatch) overdue(now time.Time) bool { return now.UnixNano() > g.dueNano.Load() }

// note takes in a gather, and reports whether gathers have only just resumed.
func (g *gatherWatch) note(now time.Time) (justResumed bool) {
	if g.overdue(now) {
		g.lastOverdue = now
	}
	interval := usualInterval
	if !g.last.IsZero() {
		interval = max(now.Sub(g.last), gatherSlack)
	}
	g.last = now
	g.expectNext(now, interval)
	return now.Sub(g.lastOverdue) < resumingFor
}
