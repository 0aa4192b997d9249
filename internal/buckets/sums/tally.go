package sums

import (
	"maps"
	"slices"
	"sync"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
)

// Tally works out the answer to one query. Whoever has the pages asks it which it needs,
// hands those to its [Adder]s, says which could not be had, and then calls [Answers].
// Until then it is safe for concurrent use.
type Tally struct {
	query     Query
	maxSeries int
	filter    filter
	earliest  int64
	// everyone is the writers that pass the filter. They are copies, which take on the evidence of this query.
	everyone *hostGroup
	members  map[record.WriterID]*member
	// stretches has those of the kinds that are wanted, counted and kept.
	stretches [record.KindLimit]*coverage.Stretch
	// needsFolds is set if any figure depends on tags.
	needsFolds bool
	omissions  []Omission

	mu         sync.Mutex
	adders     []*Adder
	totals     map[string]*amounts // by counter
	breakdowns []*breakdown
	eachSeries *seriesList // nil unless it is asked for
	// splits has the sets of tags that each counter's series were seen to have, and routes the values of that tag.
	splits map[kindOfCounter][]record.Topic
	routes map[string]bool
}

// kindOfCounter is a counter's counts, or its latency.
type kindOfCounter struct {
	kind    record.Kind
	counter string
}

// member is a writer that passes the filter.
type member struct {
	coverage.Writer
	folds folds
	// groups has its group in each breakdown.
	groups []*hostGroup
}

// amounts is what has been added up for one counter or series.
type amounts struct {
	counts    ByClass
	durations *summary.Histogram // nil until there are any
}

// addition is one writer's amounts of one kind for one series.
type addition struct {
	counts ByClass
	// durations is an encoded histogram, or nil if the addition is of counts.
	durations []byte
}

func (a *amounts) add(more addition) {
	if more.durations == nil {
		a.counts.add(more.counts)
		return
	}
	if a.durations == nil {
		a.durations = new(summary.Histogram)
	}
	a.durations.Merge(more.durations)
}

// NewTally begins an answer. The fleet's heads must not change until it is given. Past
// maxSeries, the smallest of a counter's series are listed as "other". The error is a [*question.Error].
func NewTally(q Query, fleet coverage.Fleet, maxSeries int) (*Tally, error) {
	f, err := newFilter(&q)
	if err != nil {
		return nil, err
	}
	t := &Tally{
		query:      q,
		maxSeries:  maxSeries,
		filter:     f,
		earliest:   fleet.Earliest(q.Window),
		members:    map[record.WriterID]*member{},
		needsFolds: q.EachSeries || len(f.tags) > 0,
		totals:     map[string]*amounts{},
		splits:     map[kindOfCounter][]record.Topic{},
		routes:     map[string]bool{},
	}
	t.chooseWriters(fleet)
	for _, kind := range q.Kinds {
		t.chooseStretch(kind)
	}
	for _, g := range q.Groupings {
		b, err := newBreakdown(g, &t.filter, t.everyone)
		if err != nil {
			return nil, err
		}
		if b.hasLatency() && t.stretches[record.Latency] != nil {
			b.room = MaxTimedRows
		}
		t.breakdowns = append(t.breakdowns, b)
		t.needsFolds = t.needsFolds || len(b.tags) > 0
	}
	if q.EachSeries {
		t.eachSeries = newSeriesList(maxSeries)
	}
	return t, nil
}

func (t *Tally) chooseWriters(fleet coverage.Fleet) {
	t.everyone = &hostGroup{fleet: fleet}
	t.everyone.fleet.Writers = nil
	t.everyone.fleet.ExpectedHosts = t.query.ExpectedHosts
	if t.filter.hasRole(t.filter.writerNames, isHost, isLabel) {
		t.everyone.fleet.ExpectedHosts = 0
	}
	t.everyone.fleet.ChosenBy(t.filter.writerNames, fleet.Writers)
	for _, w := range fleet.Writers {
		if t.filter.allowsWriter(w, fleet.Origin) {
			m := &member{Writer: *w}
			m.Lacking = nil
			t.members[w.Head.Writer] = m
			t.everyone.include(m)
		}
	}
}

// chooseStretch settles which buckets of a kind to read, if any.
func (t *Tally) chooseStretch(kind record.Kind) {
	fleet := t.everyone.fleet
	isCounted := kind == record.Counts || len(activeTopics(t.everyone.heard, kind)) > 0
	if len(fleet.Writers) == 0 || !isCounted {
		return
	}
	s, kept := fleet.Choose(kind, t.query.Window, t.query.End)
	switch {
	case kept:
		t.stretches[kind] = &s
	case kind.Serves(t.query.Window):
		t.omit(Omission{Kind: kind, Cause: NotKept})
	default:
		t.omit(Omission{Kind: kind, Cause: NotWholeBuckets})
	}
	if kept && !t.mayPassFilter(kind) {
		t.stretches[kind] = nil
		t.omitWhole(kind)
	}
}

// mayPassFilter reports whether reading a kind's pages can give anything under the filter.
func (t *Tally) mayPassFilter(kind record.Kind) bool {
	writers := t.everyone.heard
	if isMergedAfresh(kind) {
		return slices.ContainsFunc(activeTopics(writers, kind), t.canFilterSummary)
	}
	if kind == record.Latency && t.filter.byStatus {
		return false
	}
	if len(t.filter.tags) == 0 || t.query.Origin != record.Log {
		return true // only its pages say which tags a Go service has
	}
	return slices.ContainsFunc(writers, func(w *coverage.Writer) bool {
		return slices.ContainsFunc(w.Head.Abilities, func(a record.Ability) bool {
			return a.Kind == kind && a.SplitsBy(t.filter.tags)
		})
	})
}

// omitWhole notes that nothing of a kind can be filtered.
func (t *Tally) omitWhole(kind record.Kind) {
	var subjects []string
	writers := t.everyone.heard
	switch kind {
	case record.Counts:
		for _, c := range countersOf(writers) {
			subjects = append(subjects, c.Name)
		}
	case record.Latency:
		subjects = timersOf(writers)
	default:
		for _, topic := range activeTopics(writers, kind) {
			t.omitSummary(topic)
		}
	}
	for _, name := range subjects {
		if t.filter.allowsCounter(name) {
			t.omit(Omission{Kind: kind, Subject: name, Cause: CannotFilter, Names: t.filter.seriesNames()})
		}
	}
}

func (t *Tally) omit(o Omission) { t.omissions = append(t.omissions, o) }

// Takes reports whether a writer passes the filter.
func (t *Tally) Takes(writer record.WriterID) bool { return t.members[writer] != nil }

// Needs reports whether a page, of a writer that it takes, has anything for the answer.
func (t *Tally) Needs(id record.PageID) bool {
	if id.Kind == record.Folds {
		return t.hasFoldsFor(record.Counts, id) || t.hasFoldsFor(record.Latency, id)
	}
	if !id.Kind.Windowed() {
		return false
	}
	s := t.stretches[id.Kind]
	return s != nil && id.Width == s.Width && id.Range().Overlaps(s.Span)
}

// hasFoldsFor reports whether a page of folds is needed for the series of a kind.
func (t *Tally) hasFoldsFor(kind record.Kind, id record.PageID) bool {
	s := t.stretches[kind]
	return t.needsFolds && s != nil && id.Width == s.FoldWidth && id.Range().Overlaps(s.Span)
}

// TellsHostsApart reports whether it needs each writer's own pages. If not, the
// pages of writers with the same labels may be added up before it is given them.
func (t *Tally) TellsHostsApart() bool {
	if t.filter.hasRole(t.filter.writerNames, isHost, isWriter) {
		return true
	}
	isByHost := func(b *breakdown) bool { return t.filter.hasRole(b.By, isHost, isWriter) }
	return slices.ContainsFunc(t.breakdowns, isByHost)
}

// Lack says that a writer's page could not be had, or could not be used.
func (t *Tally) Lack(writer record.WriterID, id record.PageID) {
	m := t.members[writer]
	if m == nil || !t.Needs(id) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	m.Lacking = append(m.Lacking, id)
}

// add takes in what a writer has for a series. The caller holds the lock.
func (t *Tally) add(m *member, s *seriesSum, more addition) {
	total := t.totals[s.counter]
	if total == nil {
		total = new(amounts)
		t.totals[s.counter] = total
	}
	total.add(more)
	for i, b := range t.breakdowns {
		b.add(m.groups[i], s.targets[i], more)
	}
	if t.eachSeries != nil {
		t.eachSeries.add(s.key, more)
	}
}

// noteSeries keeps what a series that has counts says about the names there are, and about folding.
// It need not pass the filter. The caller holds the lock.
func (t *Tally) noteSeries(m *member, s *seriesSum) {
	of := kindOfCounter{kind: s.kind, counter: s.counter}
	if !s.noted {
		s.noted = true
		t.splits[of] = appendNew(t.splits[of], s.split)
		if s.route != "" && len(t.routes) < MaxRows {
			t.routes[s.route] = true
		}
	}
	if s.folded {
		m.folds.noteFolded(of, s.key)
	}
	if !m.Head.FoldsUnmarked {
		return
	}
	m.Splits = appendNew(m.Splits, s.split)
	if s.folded {
		m.FoldedBefore = record.Never
	}
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// PinRoutes returns the tallies' queries, in which a pattern that is itself one of the routes
// they have seen means only that route. It reports whether that changes what any has added up,
// in which case those queries must be asked instead.
func PinRoutes(tallies []*Tally) (pinned []Query, askAgain bool) {
	var routes []string
	for _, t := range tallies {
		t.noteRankedRoutes()
		routes = slices.AppendSeq(routes, maps.Keys(t.routes))
	}
	for _, t := range tallies {
		q := t.query
		q.Where = q.Where.AmongRoutes(routes)
		for route := range t.routes {
			askAgain = askAgain || q.Where.Allows(series.Route, route) != t.query.Where.Allows(series.Route, route)
		}
		t.filter.where = q.Where
		pinned = append(pinned, q)
	}
	return pinned, askAgain
}
