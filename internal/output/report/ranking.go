package report

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
)

// Ranking has the heaviest values of one thing, such as the client, by each counter.
type Ranking struct {
	By       string `json:"by"`
	Requests []Item `json:"requests"`
	Bytes    []Item `json:"bytes"`
	Errors   []Item `json:"errors"`
}

// Item is a value whose true total lies between Sum and SumMax.
type Item struct {
	Item   string `json:"item"`
	Sum    int64  `json:"sum"`
	SumMax int64  `json:"sum_max"`
}

// StandsOut reports whether an item is heavier than its own doubt. One that is
// not may be lighter than one that was dropped, so a person is not shown it.
func (it Item) StandsOut() bool { return it.Sum > it.SumMax-it.Sum }

// The indexes into [summary.TopCounters].
const (
	byRequests = iota
	byBytes
	byErrors
)

// Of returns the items of one of [summary.TopCounters].
func (r *Ranking) Of(counter int) []Item {
	return [...][]Item{byRequests: r.Requests, byBytes: r.Bytes, byErrors: r.Errors}[counter]
}

const (
	shards = 16
	// turnBytes is how much a ranking takes in between two shards' turns. That is about 4,000 requests.
	turnBytes = 160 << 10
	// queuedBytes is the size of a [queued].
	queuedBytes = 16
	// maxItemBytes is more than is left of an item once it is cleaned.
	maxItemBytes = 300
)

// shardOf goes by a hash that is the same in every run, so that the report is.
func shardOf(item []byte) uint64 { return xxhash.Sum64(item) % shards }

// queue is some requests that are yet to be counted for their items.
type queue struct {
	requests []queued
	// items has the requests' items, one after another.
	items []byte
}

type queued struct {
	size      int64
	itemBytes uint16
	isError   bool
}

func (q *queue) reset() {
	q.requests = q.requests[:0]
	q.items = q.items[:0]
}

// queues has one for each shard of a ranking.
type queues [shards]queue

func (qs *queues) add(item []byte, r *request) {
	item = item[:min(len(item), maxItemBytes)]
	q := &qs[shardOf(item)]
	q.items = append(q.items, item...)
	q.requests = append(q.requests, queued{
		size:      r.size,
		itemBytes: uint16(len(item)),
		isError:   r.class == series.ClassOf(http.StatusInternalServerError),
	})
}

func (qs *queues) reset() {
	for shard := range qs {
		qs[shard].reset()
	}
}

// ranking shares the items out among summaries, its shards. A report can afford more
// memory than a bucket of ten seconds, and so stays exact for about 30,000 items.
type ranking struct {
	summaries [shards]summary.Top
	// A processor's cache holds one of the summaries but not all, so requests wait for their
	// shard's turn. That saves a fifth of the time of a report with many paths and clients.
	waiting queues
	// turn is the shard that is next, and sinceTurn the bytes that have come since the last one's.
	turn, sinceTurn int
}

// add takes a batch's requests.
func (r *ranking) add(batch *queues) {
	for shard := range batch {
		waiting := &r.waiting[shard]
		waiting.requests = append(waiting.requests, batch[shard].requests...)
		waiting.items = append(waiting.items, batch[shard].items...)
		r.sinceTurn += queuedBytes*len(batch[shard].requests) + len(batch[shard].items)
	}
	for ; r.sinceTurn >= turnBytes; r.sinceTurn -= turnBytes {
		r.count(r.turn)
		r.turn = (r.turn + 1) % shards
	}
}

// count adds the requests that wait for a shard.
func (r *ranking) count(shard int) {
	waiting := &r.waiting[shard]
	items := waiting.items
	for _, request := range waiting.requests {
		item := items[:request.itemBytes]
		items = items[request.itemBytes:]
		weights := summary.Weights{byRequests: 1, byBytes: request.size}
		if request.isError {
			weights[byErrors] = 1
		}
		if !r.summaries[shard].AddIfClean(item, weights) {
			// Two items may be cleaned to one, which must be in one shard.
			clean := []byte(series.Clean(string(item)))
			r.summaries[shardOf(clean)].Add(clean, weights)
		}
	}
	waiting.reset()
}

// finish counts all that still waits. The methods below need it.
func (r *ranking) finish() {
	for shard := range shards {
		r.count(shard)
	}
}

func (r *ranking) heaviest(by string, n int) Ranking {
	return Ranking{
		By:       by,
		Requests: r.heaviestBy(byRequests, n),
		Bytes:    r.heaviestBy(byBytes, n),
		Errors:   r.heaviestBy(byErrors, n),
	}
}

func (r *ranking) heaviestBy(counter, n int) []Item {
	items := []Item{}
	for shard := range shards {
		for _, ranked := range r.summaries[shard].Heaviest(counter, n) {
			items = append(items, Item(ranked))
		}
	}
	slices.SortFunc(items, func(a, b Item) int {
		return cmp.Or(cmp.Compare(b.Sum, a.Sum), cmp.Compare(a.Item, b.Item))
	})
	return items[:min(n, len(items))]
}

// find returns the bounds of any item, be it one that was dropped or never seen.
func (r *ranking) find(counter int, item string) Item {
	return Item(r.summaries[shardOf([]byte(item))].Find(counter, item))
}
