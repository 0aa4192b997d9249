// Package statsd is a StatsD listener as a source, with DogStatsD's tags and packed
// values. Package datagram receives the packets, this one reads their lines, and
// appcount adds up the values for a writer of origin app.
package statsd

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/source"
	"github.com/trailcount/trailcount/internal/source/appcount"
	"github.com/trailcount/trailcount/internal/source/datagram"
	"github.com/trailcount/trailcount/internal/store/writer"
)

// Options are one statsd table.
type Options struct {
	Listen datagram.Address
	// Tags are those to keep, as [appcount.CheckTags] returns them.
	Tags       []string
	Thresholds []time.Duration
}

// TagNames makes the options [source.Tagged].
func (o Options) TagNames() []string { return o.Tags }

// Check makes the options a [source.Checker].
func (o Options) Check(_ context.Context, findings source.Findings) {
	datagram.Check("StatsD", o.Listen, findings)
}

// Open makes the options [source.Options]. Each address has a writer of its own.
func (o Options) Open(env *source.Env) source.Source {
	buffer := appcount.New(appcount.Config{Windows: env.Windows, Thresholds: o.Thresholds, Tags: o.Tags})
	s := &listening{
		runner:  env.NewRunner(record.App, "statsd "+o.Listen.String()),
		buffer:  buffer,
		packets: &packetCounter{buffer: buffer, tags: o.Tags, log: env.Log, address: o.Listen},
	}
	s.listener = datagram.NewListener(o.Listen, s.packets.count, env.Log)
	s.runner.Source = s
	s.runner.History.LimitSeries()
	return s
}

// listening is a listener as an agent holds it. Only Writer and Gather are safe for concurrent use.
type listening struct {
	runner   *writer.Runner
	listener *datagram.Listener
	packets  *packetCounter
	buffer   *appcount.Buffer
	// counting is set once Count has been called.
	counting bool

	series, folded atomic.Int64
}

func (s *listening) Writer() *writer.Runner { return s.runner }

// Waiting makes the listener a [writer.Exclusive]. If some other program has the address,
// there is nobody to wait for: the writer starts, and says that it cannot read.
func (s *listening) Waiting() bool { return errors.Is(s.listener.Listen(), datagram.ErrOtherAgent) }

func (s *listening) Close() { s.listener.Close() }

// Count makes the listener a [writer.Source].
func (s *listening) Count(h *history.History, now time.Time) writer.Progress {
	if !s.counting {
		s.counting = true
		s.buffer.Inherit(h, now)
		h.Declare(record.AnyName)
	}
	status := s.listener.Poll(now)
	p := writer.Progress{Through: now.Unix(), Unreadable: status.Deaf, Moved: s.buffer.Drain(h, now)}
	if status.Lost {
		p.LostBefore = now.Unix() + 1
	}
	s.series.Store(int64(h.Series()))
	s.folded.Store(h.Folded)
	return p
}

func (s *listening) Gather(time.Time, bool) source.Output {
	health := []record.HealthField{
		{Name: "statsd_values", Value: s.packets.values.Load()},
		{Name: "statsd_refused", Value: s.packets.refused.Load()},
		{Name: "statsd_skipped", Value: s.packets.skipped.Load()},
		{Name: "series_count", Value: s.series.Load()},
		{Name: "series_folded", Value: s.folded.Load()},
	}
	return source.Output{Health: append(health, s.listener.Health()...)}
}
