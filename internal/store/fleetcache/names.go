package fleetcache

import (
	"context"
	"slices"
	"sync"

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// samplePages is how many of a writer's latest pages, of each kind and width, are looked at for its tags.
const samplePages = 2

// Names returns what the fleet can be asked about, in windows that end at a second. The tags of Go
// services are only in their pages. It looks at the last few, and at all if that leaves a wanted name unknown.
func (a *Answerer) Names(ctx context.Context, end int64, wanted []string) (sums.Names, error) {
	finder := sums.NewNameFinder()
	var sample, rest []pageRequest
	since := a.cfg.Windows.Longest().Ending(min(end, a.End())).From
	for _, w := range a.sortedWriters() {
		counts := w.Head.Origin == record.Log || w.Head.Origin == record.App
		if !counts || !a.census.matters(w, since) {
			continue
		}
		finder.AddHead(&w.Head)
		if !sums.ListsItsTags(&w.Head) {
			latest, earlier := w.pagesWithTags(end)
			sample = append(sample, latest...)
			rest = append(rest, earlier...)
		}
	}
	a.findTags(ctx, finder, sample)
	known := finder.Names().All()
	isUnknown := func(name string) bool {
		_, ok := question.Spell(name, known)
		return !ok
	}
	if slices.ContainsFunc(wanted, isUnknown) {
		a.findTags(ctx, finder, rest)
	}
	return finder.Names(), ctx.Err()
}

// pagesWithTags returns the writer's last few pages of series that begin before a second, and all its others.
func (w *knownWriter) pagesWithTags(end int64) (latest, others []pageRequest) {
	var taken [record.KindLimit][len(window.Widths)]int
	for _, ref := range slices.Backward(w.Head.Pages) {
		id := ref.ID
		// The minutes of latency have all the series that its seconds have.
		hasTags := id.Kind == record.Counts || (id.Kind == record.Latency && id.Width == window.Coarse)
		if !hasTags {
			continue
		}
		count := &taken[id.Kind][window.Index(id.Width)]
		if id.Start >= end || *count >= samplePages {
			others = append(others, w.request(ref))
			continue
		}
		latest = append(latest, w.request(ref))
		if id.Part == 0 {
			*count++
		}
	}
	return latest, others
}

func (a *Answerer) findTags(ctx context.Context, finder *sums.NameFinder, requests []pageRequest) {
	var mu sync.Mutex
	a.stream(ctx, requests, func(_ int, chunk []pageRequest) {
		mu.Lock()
		defer mu.Unlock()
		for _, r := range chunk {
			if r.page != nil {
				finder.AddPage(r.head.Origin, r.page)
			}
		}
	})
}
