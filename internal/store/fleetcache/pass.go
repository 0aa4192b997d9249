package fleetcache

import (
	"context"
	"slices"
	"sync"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
)

// pass hands the pages that some tallies need to them.
type pass struct {
	answerer *Answerer
	tallies  []*sums.Tally
	// adders are by worker, and then by tally.
	adders [][]*sums.Adder
	// pooled has, for each tally, the cohorts whose sums stand in for their writers' pages.
	pooled [][]*cohort
	// inCohort has, for each tally, the writers of those cohorts.
	inCohort []map[record.WriterID]bool
	progress progress
}

func newPass(a *Answerer, tallies []*sums.Tally) *pass {
	p := &pass{
		answerer: a,
		tallies:  tallies,
		pooled:   make([][]*cohort, len(tallies)),
		inCohort: make([]map[record.WriterID]bool, len(tallies)),
	}
	p.progress.tell = a.cfg.Progress
	for range workerCount() {
		var adders []*sums.Adder
		for _, t := range tallies {
			adders = append(adders, t.NewAdder())
		}
		p.adders = append(p.adders, adders)
	}
	return p
}

func (p *pass) run(ctx context.Context) {
	writers := p.answerer.sortedWriters()
	if p.answerer.cfg.Keep {
		p.pool(writers)
	}
	requests := p.requests(writers)
	p.progress.expect(len(requests))
	p.answerer.stream(ctx, requests, p.addChunk)
	for tally := range p.tallies {
		p.addCohorts(ctx, tally)
	}
}

// pool finds the cohorts of each tally that does not tell hosts apart.
func (p *pass) pool(writers []*knownWriter) {
	for i, t := range p.tallies {
		if t.TellsHostsApart() {
			continue
		}
		taken := slices.DeleteFunc(slices.Clone(writers), func(w *knownWriter) bool { return !t.Takes(w.Head.Writer) })
		p.pooled[i] = cohortsOf(taken)
		p.inCohort[i] = map[record.WriterID]bool{}
		for _, c := range p.pooled[i] {
			for _, w := range c.writers {
				p.inCohort[i][w.Head.Writer] = true
			}
		}
	}
}

// takesOwnPages reports whether a tally is given a writer's own pages.
func (p *pass) takesOwnPages(tally int, writer record.WriterID) bool {
	return p.tallies[tally].Takes(writer) && !p.inCohort[tally][writer]
}

// requests returns the writers' own pages that any tally needs, by writer.
func (p *pass) requests(writers []*knownWriter) []pageRequest {
	var requests []pageRequest
	var takers []*sums.Tally
	for _, w := range writers {
		takers = takers[:0]
		for i, t := range p.tallies {
			if p.takesOwnPages(i, w.Head.Writer) {
				takers = append(takers, t)
			}
		}
		for _, ref := range w.Head.Pages {
			if slices.ContainsFunc(takers, func(t *sums.Tally) bool { return t.Needs(ref.ID) }) {
				requests = append(requests, w.request(ref))
			}
		}
	}
	return requests
}

func (p *pass) addChunk(worker int, chunk []pageRequest) {
	for rest := chunk; len(rest) > 0; {
		end := 1
		for end < len(rest) && rest[end].head == rest[0].head {
			end++
		}
		p.addWriter(worker, rest[:end])
		rest = rest[end:]
	}
	p.progress.advance(len(chunk))
}

// addWriter adds some pages of one writer. One of an older version is added too, and is lacking all the same.
func (p *pass) addWriter(worker int, requests []pageRequest) {
	head := requests[0].head
	var pages []*record.Page
	var lacking []record.PageID
	for _, r := range requests {
		if r.page != nil {
			pages = append(pages, r.page)
		}
		if !r.met() {
			lacking = append(lacking, r.ref.ID)
		}
	}
	for i, t := range p.tallies {
		if !p.takesOwnPages(i, head.Writer) {
			continue
		}
		if err := p.adders[worker][i].Add(head.Writer, pages); err != nil {
			p.answerer.census.cache.rejectPage(head.Host, err)
		}
		for _, id := range lacking {
			t.Lack(head.Writer, id)
		}
	}
}

// addCohorts brings the sums of a tally's cohorts up to date, and adds them.
func (p *pass) addCohorts(ctx context.Context, tally int) {
	t := p.tallies[tally]
	cohorts := p.pooled[tally]
	needed := make([][]*cohortUpdate, len(cohorts))
	var updates []*cohortUpdate
	for i, c := range cohorts {
		needed[i] = p.answerer.cohorts.plan(c, t.Needs, p.answerer.Now().Unix())
		updates = append(updates, needed[i]...)
	}
	for _, u := range updates {
		p.progress.expect(len(u.requests))
	}
	share(ctx, len(updates), func(_, i int) {
		p.answerer.update(ctx, updates[i])
		p.progress.advance(len(updates[i].requests))
	})
	share(ctx, len(cohorts), func(worker, i int) {
		var pages []*record.Page
		for _, u := range needed[i] {
			pages = append(pages, u.sum.parts...)
			for _, page := range u.lacking {
				t.Lack(page.writer, page.id)
			}
		}
		first := &cohorts[i].writers[0].Head
		if err := p.adders[worker][tally].Add(first.Writer, pages); err != nil {
			p.answerer.census.cache.rejectPage(first.Host, err)
		}
	})
}

// progress counts pages. It is safe for concurrent use.
type progress struct {
	tell func(done, total int) // may be nil

	mu          sync.Mutex
	done, total int
}

func (p *progress) expect(pages int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.total += pages
}

func (p *progress) advance(pages int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done += pages
	if p.tell != nil && pages > 0 {
		p.tell(p.done, p.total)
	}
}
