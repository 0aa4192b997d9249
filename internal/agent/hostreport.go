package agent

import (
	"slices"
	"sync"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/source"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
)

// hostReport adds up the agent's own writer, from memory. It is safe for concurrent use.
type hostReport struct {
	env *source.Env
	own *fleetcache.Publisher

	mu    sync.Mutex
	table *sums.Table
}

func newHostReport(env *source.Env, own *fleetcache.Publisher) *hostReport {
	const untagged = 0
	return &hostReport{env: env, own: own, table: sums.NewTable(env.Windows.Lengths, untagged)}
}

// totals leaves out a zero that only means that a log could not be read.
func (h *hostReport) totals(now time.Time) ([]sums.Total, []sums.Latency) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.own.Latest()
	_ = h.table.Set(slices.Concat(s.Of(record.Counts), s.Of(record.Latency))) // our own pages are usable
	h.table.Move(h.env.Windows.End(now))
	report := h.table.Report(coverage.Alone(string(h.env.Prefix), &s.Head, now.Unix()))
	totals := slices.DeleteFunc(report.Totals, func(t sums.Total) bool { return t.Missing > 0 && t.Sum() == 0 })
	latencies := slices.DeleteFunc(report.Latencies, func(l sums.Latency) bool {
		return l.Series.Tagged() || (l.Missing > 0 && l.Count() == 0)
	})
	return totals, latencies
}
