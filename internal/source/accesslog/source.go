package accesslog

import (
	"fmt"
	"math"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/source"
	"github.com/trailcount/trailcount/internal/store/writer"
)

// maxPeriodPoints spreads a backlog of periods over gathers, so that Telegraf's buffer holds them.
const maxPeriodPoints = 2000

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
	logs := &opened{Source: New(cfg, runner.History, env.Log), runner: runner}
	runner.Source = logs
	return logs
}

// opened is the logs as an agent holds them.
type opened struct {
	*Source
	runner *writer.Runner
}

var _ interface {
	writer.Resumer
	writer.Exclusive
} = (*opened)(nil)

func (o *opened) Writer() *writer.Runner { return o.runner }

func (o *opened) Gather(now time.Time, last bool) source.Output {
	limit := maxPeriodPoints
	if last {
		limit = math.MaxInt
	}
	return source.Output{Health: o.Health.Load().figures(), Periods: o.Periods.Take(limit, now)}
}

func (o *opened) Waiting() bool {
	waiting := o.Source.Waiting()
	if waiting {
		o.log.Warn("waiting", fmt.Errorf(
			"another agent on this machine follows the same logs under prefix %q: waiting for it to end", o.cfg.Prefix))
	}
	return waiting
}

func (o *opened) Notes() [][]byte { return [][]byte{o.Source.Notes()} }

func (o *opened) Recognises(notes [][]byte) (sameInput, present bool) {
	return o.Source.Recognises(notes[0])
}

func (o *opened) Resume(s *history.Snapshot, notes [][]byte, fromStateFile bool, now time.Time) {
	var text []byte
	if len(notes) > 0 {
		text = notes[0]
	}
	o.Source.Resume(s, text, fromStateFile, now)
}

// noLogs gives the health point its fields in a block that has no logs.
type noLogs struct{}

func (noLogs) Writer() *writer.Runner { return nil }

func (noLogs) Gather(time.Time, bool) source.Output {
	return source.Output{Health: new(Health).figures()}
}

func (h *Health) figures() []record.Figure {
	return []record.Figure{
		{Name: "series_count", Value: int64(h.Series)},
		{Name: "series_folded", Value: h.SeriesFolded},
		{Name: "lines_read", Value: h.LinesRead},
		{Name: "lines_rejected", Value: h.LinesRejected},
		{Name: "lines_excluded", Value: h.LinesExcluded},
		{Name: "lines_late", Value: h.LinesLate},
		{Name: "files_open", Value: int64(h.FilesOpen)},
		{Name: "files_unreadable", Value: int64(h.FilesUnreadable)},
		{Name: "unread_bytes", Value: h.UnreadBytes},
	}
}
