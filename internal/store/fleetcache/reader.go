package fleetcache

import (
	"context"
	"time"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// heavySummaries is the pages of about 200 hosts with latency and top items.
const heavySummaries = 40_000

// Reader keeps the totals of all the writers of a fleet in some windows that end now. It fetches
// only the pages that have changed, and keeps the counts of a writer that has gone for as long
// as they are in a window. For any other question there is [Answerer]. It is not safe for concurrent use.
type Reader struct {
	census   *census
	tables   map[record.Origin]*sums.Table
	followed map[record.WriterID]*followedWriter

	bundles map[bundleID]*bundle
	// BundleFrom is the number of writers from which finished pages are bundled. A simulation lowers it.
	BundleFrom int
	// unusable is the end of the last bundle that could not be added up.
	unusable int64
	// summaries counts the pages of them that the windows need.
	summaries int
}

// NewReader returns a reader that has read nothing. If own is not nil, its
// writer's counts are taken from memory, and the reader helps to mend the cache.
func NewReader(c *Cache, own *Publisher, windows window.Set, maxSeries int) *Reader {
	return &Reader{
		census: newCensus(c, own, windows),
		tables: map[record.Origin]*sums.Table{
			record.Log: sums.NewTable(windows.Lengths, maxSeries),
			record.App: sums.NewTable(windows.Lengths, maxSeries),
		},
		followed:   map[record.WriterID]*followedWriter{},
		bundles:    map[bundleID]*bundle{},
		BundleFrom: bundleFromWriters,
	}
}

// AlsoOwn has the counts of the agent's other writers taken from memory too. Call it before the first Refresh.
func (r *Reader) AlsoOwn(siblings []*Publisher) { r.census.siblings = siblings }

// Refresh reads what has changed, for as long as ctx allows. It reports whether
// time ran out with pages left to fetch; the next Refresh goes on with them.
func (r *Reader) Refresh(ctx context.Context, now time.Time) (more bool, err error) {
	if err := r.census.update(ctx, now); err != nil {
		return false, err
	}
	for _, t := range r.tables { // first, so that what comes is added once, in its place
		t.Move(r.end())
	}
	needs := sums.Needs(r.census.windows.Lengths, r.end())
	r.follow(needs)
	r.dropBundles(needs)
	more = r.CatchUp(ctx)
	if r.census.own != nil && !expired(ctx) {
		r.mend(ctx)
	}
	return more, nil
}

// end returns the second at which the windows end.
func (r *Reader) end() int64 { return r.census.windows.End(r.census.now) }

// Heavy reports whether the fleet has so much latency and so many top items that
// they should be read between gathers too, which keeps each gather short.
func (r *Reader) Heavy() bool { return r.summaries >= heavySummaries }

// Report returns what the fleet has counted, as of the last Refresh. The hosts that
// are expected are those with logs or, if there are none, Go services.
func (r *Reader) Report(expectedHosts int) sums.Report {
	logs := r.fleet(record.Log)
	apps := r.fleet(record.App)
	if len(logs.Writers) > 0 {
		logs.ExpectedHosts = expectedHosts
	} else {
		apps.ExpectedHosts = expectedHosts
	}
	report := r.tables[record.Log].Report(logs)
	report.Append(r.tables[record.App].Report(apps))
	return report
}

func (r *Reader) fleet(origin record.Origin) coverage.Fleet {
	f := r.census.fleet(origin, r.census.start())
	f.Unsure = max(f.Unsure, r.unusable-1)
	return f
}
