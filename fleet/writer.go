package fleet

import (
	"context"
	"fmt"
	"sync"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/store/writer"
)

// Writer publishes the counts of one process. It is safe for concurrent use.
type Writer struct {
	link   link
	labels record.Labels
	buffer *buffer
	runner *writer.Runner
	close  func() error
}

// NewWriter starts a writer. It fails only on a bad Config. While memcached is
// down the writer keeps counting, and publishes it all afterwards.
func NewWriter(cfg Config) (*Writer, error) {
	name, err := history.HostName(cfg.Hostname)
	if err != nil {
		return nil, err
	}
	labels, err := record.NewLabels(cfg.Labels)
	if err != nil {
		return nil, err
	}
	thresholds, err := summary.CheckThresholds(cfg.Thresholds)
	if err != nil {
		return nil, err
	}
	link, err := cfg.connect()
	if err != nil {
		return nil, err
	}
	host := &writer.Host{
		Name:      name,
		Labels:    labels,
		Windows:   link.windows,
		MaxSeries: link.maxSeries,
		Timeout:   link.timeout,
		Cache:     link.cache,
	}
	w := &Writer{
		link:   link,
		labels: labels,
		buffer: newBuffer(link.maxSeries, thresholds),
		runner: host.NewRunner(record.App, ""),
	}
	w.close = sync.OnceValue(w.stop)
	w.runner.Source = w.buffer
	w.runner.Start()
	return w, nil
}

// Counter returns the counter with a name and tags, which may be nil. Tag values
// may be any text. Names must be printable, and a tag cannot have the name of a
// label, or of one of a point's own tags or fields, such as "host".
//
// Keep the result where you can: Add costs far less than this lookup.
func (w *Writer) Counter(name string, tags map[string]string) (*Counter, error) {
	key, err := w.key(name, tags)
	if err != nil {
		return nil, err
	}
	return w.buffer.counter(key, false)
}

// Timer returns the timer with a name and tags, which are as for [Writer.Counter].
// It may have the same name as a counter.
func (w *Writer) Timer(name string, tags map[string]string) (*Timer, error) {
	key, err := w.key(name, tags)
	if err != nil {
		return nil, err
	}
	for tag := range tags {
		if err := series.ValidateTagName(tag); err != nil {
			return nil, fmt.Errorf("timer %q: %w", name, err)
		}
	}
	return w.buffer.timer(key)
}

// key returns that of a series, if its names are good.
func (w *Writer) key(name string, tags map[string]string) (series.Key, error) {
	for _, label := range w.labels {
		if _, isTag := tags[label.Name]; isTag {
			return "", fmt.Errorf("counter %q: %w", name, w.labels.RefuseTags([]string{label.Name}))
		}
	}
	return series.New(name, tags)
}

// Close publishes the last counts, and tells the fleet that this writer has
// finished and is not missing. It waits for at most twice the timeout, and fails
// if no server took the counts.
func (w *Writer) Close() error { return w.close() }

func (w *Writer) stop() error {
	defer w.link.pool.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 2*w.link.timeout)
	defer cancel()
	return w.runner.Stop(ctx)
}
