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

// ranking shares the items out among summaries. A report can afford more memory
// than a bucket of ten seconds, and so stays exact for about 30,000 items.
type ranking [16]summary.Top

// add counts each request for its item.
func (r *ranking) add(requests []request, items *texts) {
	for i := range requests {
		item := items.at(i)
		if !series.IsClean(item) { // first, since two items may be cleaned to one
			item = []byte(series.Clean(string(item)))
		}
		weights := summary.Weights{byRequests: 1, byBytes: requests[i].size}
		if requests[i].class == series.ClassOf(http.StatusInternalServerError) {
			weights[byErrors] = 1
		}
		r.summaryOf(item).Add(item, weights)
	}
}

// summaryOf goes by a hash that is the same in every run, so that the report is.
func (r *ranking) summaryOf(item []byte) *summary.Top {
	return &r[xxhash.Sum64(item)%uint64(len(r))]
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
	for i := range r {
		for _, ranked := range r[i].Heaviest(counter, n) {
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
	return Item(r.summaryOf([]byte(item)).Find(counter, item))
}
