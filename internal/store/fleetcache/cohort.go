package fleetcache

import (
	"context"
	"maps"
	"slices"

	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

const (
	// minCohort is the fewest writers whose pages are worth adding up in advance.
	minCohort = 8
	// keepSumsSeconds is how long a cohort's sum is held unused. Sums are small, and costly to make again.
	keepSumsSeconds = 3600
	// A page that ended less than settlingSeconds ago may still change. It is kept beside
	// its cohort's sum, so that the sum can be made again from memory.
	settlingSeconds = 30
)

// cohort is writers of one origin that have the same labels. A query that does not name
// hosts cannot tell them apart, and so can be given the sums of their pages.
type cohort struct {
	name    string
	writers []*knownWriter
}

// cohortsOf leaves out the writers that have too few fellows, and those whose own pages are evidence.
func cohortsOf(writers []*knownWriter) []*cohort {
	var cohorts []*cohort
	byName := map[string]*cohort{}
	for _, w := range writers {
		if w.Head.Version == 0 || w.Head.FoldsUnmarked {
			continue
		}
		name := w.Head.Origin.String()
		for _, label := range w.Head.Labels {
			name += "\x00" + label.Name + "\x00" + label.Value
		}
		if byName[name] == nil {
			byName[name] = &cohort{name: name}
			cohorts = append(cohorts, byName[name])
		}
		byName[name].writers = append(byName[name].writers, w)
	}
	return slices.DeleteFunc(cohorts, func(c *cohort) bool { return len(c.writers) < minCohort })
}

// cohortSums are the sums that recent queries needed.
type cohortSums struct{ sums map[pageOfCohort]*cohortSum }

type pageOfCohort struct {
	cohort string
	id     record.PageID // of the first part
}

// cohortSum is the sum of a cohort's pages of one kind, width and start.
type cohortSum struct {
	parts []*record.Page
	// versions has those of the pages that are in it.
	versions map[pageOfWriter]int64
	usedAt   int64
}

// cohortUpdate is the pages that a sum still needs, and then those that it could not get.
type cohortUpdate struct {
	sum      *cohortSum
	requests []pageRequest
	lacking  []pageOfWriter
}

func (c *cohortSums) expire(now int64) {
	maps.DeleteFunc(c.sums, func(name pageOfCohort, sum *cohortSum) bool {
		unusedFor := now - sum.usedAt
		// Short buckets of summaries are many, and soon leave their writers too.
		isShortLived := name.id.Kind.Summarized() && name.id.Width < window.Coarse
		return unusedFor > keepSumsSeconds || (isShortLived && unusedFor > keepUnusedSeconds)
	})
}

// plan returns an update for each sum that is needed of a cohort, in order.
func (c *cohortSums) plan(of *cohort, needs func(record.PageID) bool, now int64) []*cohortUpdate {
	listed := map[record.PageID][]pageRequest{}
	for _, w := range of.writers {
		for _, ref := range w.Head.Pages {
			if needs(ref.ID) {
				listed[ref.ID.First()] = append(listed[ref.ID.First()], w.request(ref))
			}
		}
	}
	var updates []*cohortUpdate
	for _, id := range slices.SortedFunc(maps.Keys(listed), record.PageID.Compare) {
		name := pageOfCohort{cohort: of.name, id: id}
		sum := c.sums[name]
		if sum == nil || !sum.isPartOf(listed[id]) {
			sum = &cohortSum{versions: map[pageOfWriter]int64{}}
			c.sums[name] = sum
		}
		sum.usedAt = now
		updates = append(updates, &cohortUpdate{sum: sum, requests: slices.DeleteFunc(listed[id], sum.has)})
	}
	return updates
}

// has reports whether the sum has a version of a page that will do.
func (s *cohortSum) has(r pageRequest) bool {
	version, found := s.versions[r.name()]
	return found && suffices(version, r.head, r.ref)
}

// isPartOf reports whether all that is in the sum is still listed. Nothing can be taken out of it.
func (s *cohortSum) isPartOf(listed []pageRequest) bool {
	current := 0
	for _, r := range listed {
		if s.has(r) {
			current++
		}
	}
	return current == len(s.versions)
}

// update adds to a sum the pages that it still needs. Updates of different sums may run at once.
func (a *Answerer) update(ctx context.Context, u *cohortUpdate) {
	mayChange := func(id record.PageID) bool { return id.Range().To > a.End()-settlingSeconds }
	for chunk := range slices.Chunk(u.requests, chunkPages) {
		a.get(ctx, chunk, mayChange)
		pages := slices.Clone(u.sum.parts)
		for _, r := range chunk {
			if r.met() {
				pages = append(pages, r.page)
			}
		}
		var unusable []*record.Page
		if len(pages) > len(u.sum.parts) {
			u.sum.parts, unusable = history.Merge(pages)
		}
		for _, r := range chunk {
			switch {
			case !r.met():
				u.lacking = append(u.lacking, r.name())
			case slices.Contains(unusable, r.page):
				u.lacking = append(u.lacking, r.name())
				a.census.cache.rejectPage(r.head.Host, record.ErrDamaged)
			default:
				u.sum.versions[r.name()] = r.page.Version
			}
		}
		clear(chunk)
	}
}
