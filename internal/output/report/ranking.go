package report

import (
	"cmp"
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

// of returns the items of one of [summary.TopCounters].
func (r *Ranking) of(counter int) *[]Item {
	return [...]*[]Item{&r.Requests, &r.Bytes, &r.Errors}[counter]
}

// ranking shares the items out among summaries. A report can afford more memory
// than a slice of ten seconds, and so stays exact for about 30,000 items.
type ranking [16]summary.Top

func (r *ranking) add(item []byte, w summary.Weights) {
	if !series.IsClean(item) { // first, since two items may be cleaned to one
		item = []byte(series.Clean(string(item)))
	}
	r[xxhash.Sum64(item)%uint64(len(r))].Add(item, w) // the hash is the same in every run, and so is the report
}

func (r *ranking) merge(o *ranking) {
	for i := range r {
		r[i].Absorb(&o[i])
	}
}

func (r *ranking) heaviest(by string, n int) Ranking {
	ranked := Ranking{By: by}
	for c := range summary.TopCounters {
		items := []Item{}
		for i := range r {
			for _, it := range r[i].Heaviest(c, n) {
				items = append(items, Item(it))
			}
		}
		slices.SortFunc(items, func(a, b Item) int { return cmp.Or(cmp.Compare(b.Sum, a.Sum), cmp.Compare(a.Item, b.Item)) })
		*ranked.of(c) = items[:min(n, len(items))]
	}
	return ranked
}
