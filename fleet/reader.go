package fleet

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/trailcount/trailcount/internal/store/fleetcache"
)

// ErrNoAnswer means that no memcached server answered, so the totals are unknown.
var ErrNoAnswer = fleetcache.ErrNoAnswer

// Total is the sum, over all hosts, of what one series counted in
// [End − Window, End).
type Total struct {
	// Origin is "app" for writers like this package's, and "log" for access logs.
	Origin  string
	Counter string
	// Tags is empty on a counter's grand total.
	Tags   map[string]string
	Window time.Duration
	End    time.Time
	Sum    int64
	// ByClass splits Sum by the first digit of the HTTP status. Index 0 has the rest.
	ByClass [6]int64
	// Counted is how much of the window lies after counting began.
	Counted time.Duration
	// Hosts is the number of hosts whose counts reach End. Missing is the number of
	// writers whose counts do not cover the window: Sum is exact if it is 0.
	Hosts, Missing int
}

// Reader reads a fleet's totals. It keeps what it has read, so that later calls
// fetch only what changed. It is safe for concurrent use.
type Reader struct {
	link          link
	expectedHosts int

	mu     sync.Mutex
	reader *fleetcache.Reader
}

// NewReader returns a reader. It fails only on a bad Config.
func NewReader(cfg Config) (*Reader, error) {
	link, err := cfg.connect()
	if err != nil {
		return nil, err
	}
	return &Reader{link: link, expectedHosts: cfg.ExpectedHosts, reader: fleetcache.NewReader(link.cache, nil, link.windows, link.maxSeries)}, nil
}

// Totals returns each counter's grand totals, shortest window first, and after
// them those of its tagged series. A writer whose counts could not be fetched
// before ctx ended is missing.
func (r *Reader) Totals(ctx context.Context) ([]Total, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, err := r.reader.Refresh(ctx, time.Now()); err != nil {
		return nil, err
	}
	var totals []Total
	for _, t := range r.reader.Totals(r.expectedHosts) {
		totals = append(totals, Total{
			Origin: t.Origin.String(), Counter: t.Series.Counter(), Tags: maps.Collect(t.Series.Tags),
			Window: t.Window.Duration(), End: time.Unix(t.End, 0), Sum: t.Sum(), ByClass: t.ByClass,
			Counted: time.Duration(t.Seconds) * time.Second, Hosts: t.Hosts, Missing: t.Missing,
		})
	}
	return totals, nil
}

// Close releases the reader's connections.
func (r *Reader) Close() { r.link.pool.Close() }
