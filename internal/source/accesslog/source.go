package accesslog

import (
	"context"
	"math"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/source"
	"github.com/trailcount/trailcount/internal/source/datagram"
	"github.com/trailcount/trailcount/internal/store/writer"
)

// maxPeriodPoints spreads a backlog of periods over gathers, so that Telegraf's buffer holds them.
const maxPeriodPoints = 2000

var (
	_ writer.Resumer   = (*Source)(nil)
	_ writer.Exclusive = (*Source)(nil)
)

// Options are a block's access logs, of which there may be none.
type Options struct {
	Logs []Log
	// Period is 0 if there are none.
	Period window.Length
}

// Open makes the logs [source.Options].
func (o Options) Open(env *source.Env) source.Source {
	if len(o.Logs) == 0 {
		return noLogs{}
	}
	runner := env.NewRunner(record.Log, "")
	cfg := Config{Prefix: env.Prefix, Logs: o.Logs, Windows: env.Windows, MaxSeries: env.MaxSeries, Period: o.Period}
	logs := New(cfg, runner.History, env.Log)
	runner.Source = logs
	return &opened{logs: logs, runner: runner}
}

// Check makes the logs a [source.Checker]. It is for the sockets alone, since check reads the files itself.
func (o Options) Check(_ context.Context, findings source.Findings) {
	for _, l := range o.Logs {
		for _, address := range l.Sockets {
			datagram.Check("log by syslog", address, findings)
		}
	}
}

// opened is the logs as an agent holds them.
type opened struct {
	logs   *Source
	runner *writer.Runner
}

func (o *opened) Writer() *writer.Runner { return o.runner }

func (o *opened) Gather(now time.Time, last bool) source.Output {
	limit := maxPeriodPoints
	if last {
		limit = math.MaxInt
	}
	return source.Output{Health: o.logs.Health.Load().fields(), Periods: o.logs.Periods.Take(limit, now)}
}

// noLogs gives the health point its fields in a block that has no logs.
type noLogs struct{}

func (noLogs) Writer() *writer.Runner { return nil }

func (noLogs) Gather(time.Time, bool) source.Output {
	return source.Output{Health: new(Health).fields()}
}
