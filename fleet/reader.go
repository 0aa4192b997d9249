package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/keyledger"
)

// ErrNoAnswer means that no memcached server answered, so the totals are unknown.
var ErrNoAnswer = fleetcache.ErrNoAnswer

// ErrKeysUnread means that the keys' history could not be read. The totals that come with
// it are those of logs and Go services, which are as good as ever.
var ErrKeysUnread = errors.New("the keys' history could not be read")

// Total is the sum, over all hosts, of what one series counted in
// [End − Window, End).
type Total struct {
	// Origin is "app" for writers like this package's, "log" for access logs, and
	// "key" for the memcached keys that an agent samples.
	Origin string
	// Prefix is the fleet's or, for a key, that of its bucket.
	Prefix  string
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
	// writers whose counts do not cover the window: Sum is exact if it is 0. A key has
	// no Hosts, and its Missing counts servers.
	Hosts, Missing int
}

// Reader reads a fleet's totals. It keeps what it has read, so that later calls
// fetch only what changed. It is safe for concurrent use.
type Reader struct {
	link          link
	expectedHosts int

	mu     sync.Mutex
	reader *fleetcache.Reader
	keys   *keyledger.Shared
	// answerer is for Ask, and reads nothing until then.
	answerer *fleetcache.Answerer
}

// NewReader returns a reader. It fails only on a bad Config.
func NewReader(cfg Config) (*Reader, error) {
	link, err := cfg.connect()
	if err != nil {
		return nil, err
	}
	return &Reader{
		link:          link,
		expectedHosts: cfg.ExpectedHosts,
		reader:        fleetcache.NewReader(link.cache, nil, link.windows, link.maxSeries),
		keys:          keyledger.NewShared(link.cache, link.windows, link.maxSeries),
		answerer: fleetcache.NewAnswerer(link.cache, fleetcache.AnswererConfig{
			Windows:   link.windows,
			MaxSeries: link.maxSeries,
			Timeout:   link.timeout,
			Keep:      true,
		}),
	}, nil
}

// Totals returns each counter's grand totals, shortest window first, and after
// them those of its tagged series. A writer whose counts could not be fetched
// before ctx ended is missing. Keys come last, and only those of the layout "total",
// whose history an agent shares. If only they cannot be read, the other totals come
// with an error that wraps [ErrKeysUnread].
func (r *Reader) Totals(ctx context.Context) ([]Total, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()

	var keys []sums.Total
	var keysErr error
	var reading sync.WaitGroup
	reading.Go(func() { keys, keysErr = r.keys.Totals(ctx, now) })
	_, err := r.reader.Refresh(ctx, now)
	reading.Wait()
	if err != nil {
		return nil, err
	}

	var totals []Total
	for _, total := range slices.Concat(r.reader.Report(r.expectedHosts).Totals, keys) {
		totals = append(totals, newTotal(total))
	}
	return totals, keysUnread(keysErr)
}

// keysUnread does not wrap the cause, which may be ErrNoAnswer, since the other totals are known.
func keysUnread(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrKeysUnread, cause.Error())
}

func newTotal(t sums.Total) Total {
	return Total{
		Origin:  t.Origin.String(),
		Prefix:  t.Prefix,
		Counter: t.Series.Counter(),
		Tags:    maps.Collect(t.Series.Tags),
		Window:  t.Window.Duration(),
		End:     time.Unix(t.End, 0),
		Sum:     t.Sum(),
		ByClass: t.ByClass,
		Counted: time.Duration(t.Seconds) * time.Second,
		Hosts:   t.Hosts,
		Missing: t.Missing,
	}
}

// Latency is the durations, over all hosts, of one series in [End − Window, End).
// Its other fields are as in a [Total].
type Latency struct {
	Origin         string
	Counter        string
	Tags           map[string]string
	Window         time.Duration
	End            time.Time
	Counted        time.Duration
	Hosts, Missing int

	Count int64
	// Mean is exact, and the percentiles are within 1 % or 1 µs. All are 0 if Count is.
	Mean, P50, P90, P95, P99, P999 time.Duration
	// Within has, for each threshold, how many durations were no longer.
	Within map[time.Duration]int64
}

// Latencies is like [Reader.Totals], for timers and the durations in access logs.
func (r *Reader) Latencies(ctx context.Context) ([]Latency, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, err := r.reader.Refresh(ctx, time.Now()); err != nil {
		return nil, err
	}
	var latencies []Latency
	for _, latency := range r.reader.Report(r.expectedHosts).Latencies {
		latencies = append(latencies, newLatency(latency))
	}
	return latencies, nil
}

func newLatency(s sums.Latency) Latency {
	l := Latency{
		Origin:  s.Origin.String(),
		Counter: s.Series.Counter(),
		Tags:    maps.Collect(s.Series.Tags),
		Window:  s.Window.Duration(),
		End:     time.Unix(s.End, 0),
		Counted: time.Duration(s.Seconds) * time.Second,
		Hosts:   s.Hosts,
		Missing: s.Missing,
		Count:   s.Count(),
		Within:  map[time.Duration]int64{},
	}
	for _, within := range s.Within {
		l.Within[within.Threshold] = within.N
	}
	if l.Count == 0 {
		return l
	}
	l.Mean = fromMillis(s.MeanMillis())
	l.P50 = fromMillis(s.PercentileMillis(500))
	l.P90 = fromMillis(s.PercentileMillis(900))
	l.P95 = fromMillis(s.PercentileMillis(950))
	l.P99 = fromMillis(s.PercentileMillis(990))
	l.P999 = fromMillis(s.PercentileMillis(999))
	return l
}

func fromMillis(millis float64) time.Duration {
	return time.Duration(math.Round(millis * float64(time.Millisecond)))
}

// Close releases the reader's connections.
func (r *Reader) Close() { r.link.pool.Close() }
