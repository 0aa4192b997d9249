//go:build bench

package bench

import (
	"bytes"
	"context"
	encoding "encoding/binary"
	"fmt"
	"hash/crc32"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/process/beat"
	"github.com/trailcount/trailcount/internal/process/warn"
	"github.com/trailcount/trailcount/internal/source/logcount"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/testbed"
	"github.com/trailcount/trailcount/internal/testbed/loggen"
	"github.com/trailcount/trailcount/mempool"
)

// traffic is what every simulated writer counts.
type traffic interface {
	declare(*history.History)
	// count adds a second. It may add a whole minute's summaries at once if the second is old.
	count(h *history.History, handles []history.Series, second int64, old bool)
	keys() []series.Key
	// bytes returns a writer's bytes in a second.
	bytes(second int64) int64
}

// plain is so many series of bytes, each busy every second.
type plain int

func (plain) declare(h *history.History) {
	h.SetCounters([]record.Counter{{Name: "bytes", Web: true}})
	h.Declare(record.Topic{}.ByTags(plain(1).keys()[0]))
}

func (p plain) keys() (keys []series.Key) {
	for i := range p {
		keys = append(keys, series.Key("bytes").With("vhost", fmt.Sprintf("site-%d.example.com", i)))
	}
	return keys
}

func amount(second int64, series int) int64 { return 1000 + (second*31+int64(series)*17)%60_000 }

func (plain) count(h *history.History, handles []history.Series, second int64, _ bool) {
	for i := range handles {
		h.Count(&handles[i], 2, second, amount(second, i), 1)
	}
}

func (p plain) bytes(second int64) (sum int64) {
	for i := range int(p) {
		sum += amount(second, i)
	}
	return sum
}

// rich is a minute of a site's log at 1,000 requests a second, with routes, latency
// and top clients. It is counted once, and repeated by every writer every minute.
type rich struct {
	kind    *logcount.Kind
	series  []series.Key
	seconds [60][]addition
	minute  map[addition]summary.Summary
	merged  []addition
}

type addition struct {
	kind    record.Kind
	series  int
	class   series.Class
	n       int64
	encoded string
}

func newRich(t *testing.T) *rich {
	kind, err := logcount.NewKind(logcount.Options{Format: loggen.TimedFormat, Tags: []string{"route"}, Routes: routes(), Top: []string{"client"}})
	require.NoError(t, err)
	r := &rich{kind: kind, minute: map[addition]summary.Summary{}}
	c, site := kind.NewCounter(r, warn.New(func(message string) { t.Error(message) })), newSite(1)
	file := c.File("")
	for i := range int64(60_000) {
		if file.Count([]byte(site.at(time.Unix(1741608000+i/1000, 0)).Timed()), logcount.Bounds{Latest: record.Never}); i%1000 == 999 {
			c.Flush()
		}
	}
	for a, s := range r.minute {
		a.encoded = string(s.AppendTo(nil))
		r.merged = append(r.merged, a)
	}
	return r
}

func (r *rich) index(key series.Key) int {
	if !slices.Contains(r.series, key) {
		r.series = append(r.series, key)
	}
	return slices.Index(r.series, key)
}

func (r *rich) Count(s *history.Series, class series.Class, second, n, _ int64) {
	r.seconds[second%60] = append(r.seconds[second%60], addition{series: r.index(s.Key), class: class, n: n})
}

func (r *rich) Summarize(kind record.Kind, s *history.Series, second, _ int64, encoded []byte) {
	a := addition{kind: kind, series: r.index(s.Key)}
	if r.minute[a] == nil {
		r.minute[a] = summary.New(kind)
	}
	r.minute[a].Merge(encoded)
	a.encoded = string(encoded)
	r.seconds[second%60] = append(r.seconds[second%60], a)
}

func (r *rich) keys() []series.Key { return r.series }

func (r *rich) declare(h *history.History) {
	logcount.Declare(h, []*logcount.Kind{r.kind})
	for _, ability := range h.Abilities() {
		h.Activate(ability.Topic)
	}
}

func (r *rich) count(h *history.History, handles []history.Series, second int64, old bool) {
	summarize := func(a addition) {
		h.Summarize(a.kind, &history.Series{Key: r.series[a.series]}, second, 1, []byte(a.encoded))
	}
	for _, a := range r.seconds[second%60] {
		if a.kind == record.Counts {
			h.Count(&handles[a.series], a.class, second, a.n, 1)
		} else if !old {
			summarize(a)
		}
	}
	for i := 0; old && second%60 == 0 && i < len(r.merged); i++ {
		summarize(r.merged[i])
	}
}

func (r *rich) bytes(second int64) (sum int64) {
	for _, a := range r.seconds[second%60] {
		if r.series[a.series].Counter() == "bytes" {
			sum += a.n
		}
	}
	return sum
}

// busyFleet is writers that have been busy for a whole window. They share a process
// and a pool, and otherwise are the product's own.
type busyFleet struct {
	t       *testing.T
	server  *testbed.Memcached
	cache   *fleetcache.Cache
	traffic traffic
	writers []simulated
}

type simulated struct {
	history   *history.History
	handles   []history.Series
	publisher *fleetcache.Publisher
}

func newBusyFleet(t *testing.T, writers int, load traffic, longest, delay time.Duration) *busyFleet {
	f := &busyFleet{t: t, traffic: load, server: testbed.NewMemcached(t, "-m", "6000"), writers: make([]simulated, writers)}
	pool, err := mempool.New(mempool.Config{Servers: []string{f.server.Addr}})
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	debug.SetMemoryLimit(12 << 30)
	windows, err := window.NewSet([]time.Duration{time.Minute, longest}, delay)
	require.NoError(t, err)
	f.cache = fleetcache.NewCache("web", pool, warn.New(func(message string) { t.Log(message) }))
	var past *history.Snapshot
	for i := range f.writers {
		head := history.FirstHead(record.Log, fmt.Sprint("web-", i), time.Now().Add(-longest-6*time.Minute).Truncate(time.Minute))
		// They could all report, but are younger than any real agent.
		head.Rank, head.Windows = time.Now().Add(time.Hour).UnixNano(), windows.Lengths
		w := simulated{history: history.New(head, windows, 10_000), publisher: fleetcache.NewPublisher(f.cache, windows)}
		load.declare(w.history)
		for _, key := range load.keys() {
			w.handles = append(w.handles, history.Series{Key: key})
		}
		if f.writers[i] = w; i == 0 {
			past = f.advance(w)
		} else {
			w.history.Resume(copyFor(head.Writer, past))
		}
	}
	f.publish()
	f.publish() // the first may have taken longer than the delay
	return f
}

// copyFor gives another writer the same past, which is far quicker than counting it again.
func copyFor(writer record.WriterID, s *history.Snapshot) *history.Snapshot {
	head, pages := s.Head, make([]*record.Page, len(s.Pages))
	for i, page := range s.Pages {
		raw := bytes.Replace(page.Encode()[:page.Size()-crc32.Size], encoding.BigEndian.AppendUint64(nil, uint64(head.Writer)), encoding.BigEndian.AppendUint64(nil, uint64(writer)), 1)
		pages[i], _ = record.DecodePage(encoding.BigEndian.AppendUint32(raw, crc32.Checksum(raw, crc32.MakeTable(crc32.Castagnoli))))
	}
	head.Writer = writer
	return history.NewSnapshot(head, pages)
}

func (f *busyFleet) advance(w simulated) *history.Snapshot {
	now := time.Now()
	old := window.Floor(now.Unix(), 60) - 240
	w.history.Trim(now)
	for second := w.history.Through(); second < now.Unix(); second++ {
		f.traffic.count(w.history, w.handles, second, second < old)
	}
	w.history.Advance(now.Unix())
	w.history.Seal(now) // a second one closes the pages of the past, which thousands of writers cannot keep open
	return w.history.Seal(now)
}

// publish brings every writer up to the present.
func (f *busyFleet) publish() {
	const workers = 4
	beat.Each(workers, func(worker int) {
		for i := worker; i < len(f.writers); i += workers {
			w := f.writers[i]
			w.publisher.Offer(f.advance(w))
			if err := w.publisher.Sync(context.Background()); err != nil {
				f.t.Error(err)
			}
		}
	})
}

// complete reports whether there are points and none is missing anything, and then checks them.
func (f *busyFleet) complete(points testbed.Points) bool {
	hour := points.Where("trailcount", "counter=bytes", "window=1h")
	if len(hour) == 0 || slices.ContainsFunc(points, func(p testbed.Point) bool { return p.Int("missing") > 0 }) {
		return false
	}
	var want int64
	for second := hour[0].Time().Unix() - 3600; second < hour[0].Time().Unix(); second++ {
		want += f.traffic.bytes(second) * int64(len(f.writers))
	}
	require.Equal(f.t, want, hour[0].Int("sum"))
	if _, timed := f.traffic.(*rich); timed {
		require.EqualValues(f.t, 3_600_000*len(f.writers), points.Where("trailcount_latency", "window=1h")[0].Int("count"))
		require.EqualValues(f.t, 60_000*len(f.writers), points.Where("trailcount_latency", "window=1m")[0].Int("count"))
		require.Len(f.t, points.Where("trailcount_top", "counter=requests"), 20)
	}
	return true
}
