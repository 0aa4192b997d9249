package show

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/trailcount/trailcount/internal/agent"
	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
	"github.com/trailcount/trailcount/internal/output/screen"
	"github.com/trailcount/trailcount/internal/store/fleetcache"
	"github.com/trailcount/trailcount/internal/store/inquiry"
)

// look is the answering of one question.
type look struct {
	inquiry  *inquiry.Inquiry
	options  Options
	block    *agent.Config
	answerer *fleetcache.Answerer
	keys     *keyReader
}

// exchange is a query and, once it has been asked, its answer.
type exchange struct {
	query  sums.Query
	answer sums.Answer
}

func (l *look) answer(ctx context.Context) (Fleet, error) {
	now := l.planWindow(l.inquiry.End)
	var before []*originPlan
	if l.inquiry.Compare > 0 {
		before = l.planWindow(l.inquiry.EndBefore())
	}
	for _, plan := range now {
		l.planLongerWindows(plan)
	}

	first := mainExchanges(slices.Concat(now, before))
	later := laterExchanges(now)
	hasEarlyPart := l.options.Early != nil && l.hasLongerWindows()
	if !hasEarlyPart {
		first = append(first, later...)
	}
	if err := l.ask(ctx, first); err != nil {
		return Fleet{}, err
	}
	if err := l.checkKept(now, before); err != nil {
		return Fleet{}, err
	}
	if hasEarlyPart {
		early := l.fleets(now, before, l.trafficOnly)
		early.isEarly = true
		l.options.Early(early)
		if err := l.ask(ctx, later); err != nil {
			return Fleet{}, err
		}
	}

	f := l.fleets(now, before, func(end int64, plans []*originPlan) Fleet { return l.whole(ctx, end, plans) })
	return f, ctx.Err()
}

// ask answers some queries in one pass over the pages.
func (l *look) ask(ctx context.Context, exchanges []*exchange) error {
	queries := make([]sums.Query, len(exchanges))
	for i, e := range exchanges {
		queries[i] = e.query
	}
	answers, err := l.answerer.Ask(ctx, queries...)
	if err != nil {
		return err
	}
	for i, e := range exchanges {
		e.answer = answers[i]
	}
	return nil
}

func (l *look) checkKept(now, before []*originPlan) error {
	if err := l.inquiry.CheckKept(l.inquiry.End, mainAnswers(now)); err != nil {
		return fmt.Errorf("--at %v: %w", l.inquiry.At, err)
	}
	if l.inquiry.Compare == 0 {
		return nil
	}
	if err := l.inquiry.CheckKept(l.inquiry.EndBefore(), mainAnswers(before)); err != nil {
		return fmt.Errorf("--compare %s: %w", question.FormatDuration(l.inquiry.Compare), err)
	}
	return nil
}

// fleets describes the window that is asked about, and the one that it is compared with.
func (l *look) fleets(now, before []*originPlan, describe func(end int64, plans []*originPlan) Fleet) Fleet {
	f := describe(l.inquiry.End, now)
	if l.inquiry.Compare > 0 {
		f.setBefore(describe(l.inquiry.EndBefore(), before))
	}
	return f
}

// trafficOnly describes what the main queries say of the requests in a window.
func (l *look) trafficOnly(end int64, plans []*originPlan) Fleet {
	f := Fleet{
		Prefix:   string(l.block.Prefix),
		Question: l.sentence(end),
		Time:     l.time(end),
		Window:   l.inquiry.Window.String(),
		Notes:    []string{},
		Missing:  []Absence{},
		Traffic:  []Traffic{},
		Counters: []Counter{},
		Timers:   []Timer{},
		Keys:     []Key{},
		order:    l.options.Order,
		unknown:  l.inquiry.Unknown,
	}
	if earliest, known := l.inquiry.Earliest(mainAnswers(plans)); known && earliest <= l.answerer.End() {
		f.Earliest = l.time(earliest)
	}
	writers := l.writers(end)
	f.Writers = l.describeWriters(writers, end)
	f.Note(l.inquiry.Notes()...)
	for _, plan := range plans {
		if !l.concerns(plan.main.answer) {
			continue
		}
		traffic := l.traffic(plan, writers)
		f.Traffic = append(f.Traffic, traffic)
		f.addAbsences(plan.main.answer.Absences)
		f.Note(l.trafficNotes(plan, traffic)...)
		if hasTraffic(plan) && l.inquiry.Partial(plan.main.answer) != "" {
			f.isPartial = true
		}
	}
	f.Note(exclusionNote(writers))
	return f
}

// concerns reports whether the question is about any of an origin's hosts and counters.
func (l *look) concerns(answer sums.Answer) bool {
	picksOtherCounters := l.inquiry.Where.Has(question.Counter) && len(answer.Counters)+len(answer.Omissions) == 0
	return answer.Writers > 0 && !picksOtherCounters
}

// whole adds to the traffic the counters, timers, keys, timelines and requirements.
func (l *look) whole(ctx context.Context, end int64, plans []*originPlan) Fleet {
	f := l.trafficOnly(end, plans)
	for _, plan := range plans {
		l.addCounters(&f, plan)
		l.addTimers(&f, plan)
		l.addSplits(&f, plan)
		l.addShares(&f, plan)
		l.addTrafficTimeline(&f, plan)
	}
	keyTotals := l.addKeys(ctx, &f, end, plans)
	f.Note(l.emptyNote(&f))
	if end == l.inquiry.End && len(l.inquiry.Require) > 0 {
		f.Require = l.inquiry.Check(mainAnswers(plans), keyTotals)
	}
	return f
}

// time returns a second in the question's zone. That of a question with no times in it is the machine's.
func (l *look) time(second int64) time.Time {
	if l.inquiry.At.IsNow() && l.inquiry.Zone == nil {
		return time.Unix(second, 0)
	}
	return time.Unix(second, 0).In(l.inquiry.Location())
}

// sentence returns the whole question about the window that ends at a second.
func (l *look) sentence(end int64) string {
	q := l.inquiry.Question
	endText := l.time(end).Format(time.DateTime + " MST")
	sentence := fmt.Sprintf("the last %v, as of %s", q.Window, endText)
	if !l.inquiry.IsPresent(end) {
		ago := screen.Seconds(l.answerer.Now().Unix() - end)
		sentence = fmt.Sprintf("the %v up to %s (%s ago)", q.Window, endText, ago)
	}
	if end != l.inquiry.End {
		q.Compare = 0
	}
	if rest := q.Sentence(); rest != "" {
		sentence += ", " + rest
	}
	return sentence
}

// windows returns those that the counters have at a time: the one that is asked about
// and, at the present, the block's.
func (l *look) windows(end int64) []window.Length {
	if l.options.OneWindow || !l.inquiry.IsPresent(end) {
		return []window.Length{l.inquiry.Window}
	}
	return withLength(l.block.Windows.Lengths, l.inquiry.Window)
}

func withLength(lengths []window.Length, added window.Length) []window.Length {
	return slices.Compact(slices.Sorted(slices.Values(append([]window.Length{added}, lengths...))))
}

func (l *look) hasLongerWindows() bool {
	return slices.Max(l.windows(l.inquiry.End)) > l.inquiry.Window
}
