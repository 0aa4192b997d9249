package coverage

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// The windows of these tests end at noon.
const noon = 1741608000

var (
	countedMinute = Window(record.Counts, 60, noon)
	timedMinute   = Window(record.Latency, 60, noon)

	timing     = record.Topic{Kind: record.Latency, Counter: "requests"}
	threshold  = timing.Within(int64(time.Second))
	topClients = record.Topic{Kind: record.Top, Detail: "client"}
	checkout   = series.Key("requests").With("route", "/checkout")
	byRoute    = record.Topic{}.ByTags(checkout)
)

func healthyWriter(host string) *Writer {
	w := &Writer{Heard: noon + 2}
	h := &w.Head
	h.Origin, h.Host, h.Version = record.Log, host, 1
	h.Began, h.Through, h.BeatMilli = noon-3600, noon+1, (noon+2)*1000
	h.Pages = []record.PageRef{{ID: record.Counts.PageAt(1, noon-1)}}
	for _, t := range []record.Topic{record.Sizes, timing, threshold, topClients, byRoute, record.Routing(1)} {
		h.Abilities = append(h.Abilities, record.Ability{Topic: t, Active: true})
	}
	return w
}

func fleetOf(writers ...*Writer) Fleet {
	return Fleet{Origin: record.Log, Writers: writers, Now: noon + 2}
}

// requireRowForEach fails unless a test's table has a row for each rule.
func requireRowForEach[E, Row any](t *testing.T, rules []rule[E], rows map[string]Row) {
	t.Helper()
	require.Len(t, rows, len(rules))
	for _, r := range rules {
		require.Contains(t, rows, r.name)
	}
}

func TestHealthyFleetIsComplete(t *testing.T) {
	v := fleetOf(healthyWriter("a"), healthyWriter("b")).Verdicts()
	for _, f := range []Figure{
		{Stretch: countedMinute, Series: "bytes"},
		{Stretch: countedMinute, Series: checkout},
		{Stretch: timedMinute, Series: "requests"},
		{Stretch: Window(record.Top, 60, noon), Series: "errors", Topic: topClients},
	} {
		assert.Equal(t, Coverage{End: noon, Seconds: 60, Hosts: 2}, v.Of(f))
	}
	v.NameAbsent(countedMinute)
	assert.Empty(t, v.Absences())
}

func TestWriterRules(t *testing.T) {
	rows := map[string]struct {
		reason Reason
		change func(w *Writer)
	}{
		"its head is gone":                       {Lost, func(w *Writer) { w.Head.Version = 0 }},
		"its origin is a later release's":        {Unsupported, func(w *Writer) { w.Head.Origin = 99 }},
		"replaced before it had finished":        {Lost, func(w *Writer) { w.Succeeded, w.Head.Through = noon+9, noon-5 }},
		"its successor counted the same seconds": {Lost, func(w *Writer) { w.Succeeded = noon - 30 }},
		"stopped before the end":                 {Stopped, func(w *Writer) { w.Head.Stopped, w.Head.Through = true, noon-1 }},
		"its clock is wrong":                     {Clock, func(w *Writer) { w.BadClock = true }},
		"silent since before the end":            {Silent, func(w *Writer) { w.Head.BeatMilli, w.Head.Through = (noon-1)*1000, noon-1 }},
		"cannot read its source":                 {Unreadable, func(w *Writer) { w.Head.Unreadable, w.Head.LostBefore = true, noon }},
		"has not counted to the end":             {Behind, func(w *Writer) { w.Head.Through = noon - 1 }},
		"lost counts in the stretch":             {Lost, func(w *Writer) { w.Head.LostBefore = noon - 59 }},
		"a page is not at hand":                  {Lost, func(w *Writer) { w.Lacking = append(w.Lacking, record.Latency.PageAt(1, noon-60)) }},
		"keeps no buckets that far back":         {Unsupported, func(w *Writer) { w.Head.SummariesFrom[0] = noon - 59 }},
		"does not say what latency it folded":    {Unsupported, func(w *Writer) { w.Head.KeptFrom[0] = noon - 59 }},
	}
	requireRowForEach(t, writerRules, rows)
	for name, row := range rows {
		t.Run(name, func(t *testing.T) {
			w := healthyWriter("ill")
			row.change(w)
			require.Equal(t, name, firstBroken(writerRules, writerIn{Writer: w, stretch: timedMinute}).name)
			v := fleetOf(healthyWriter("well"), w).Verdicts()
			assert.Equal(t, 1, v.Of(Figure{Stretch: timedMinute, Series: "requests"}).Missing)
			assert.Equal(t, []Absence{{Window: 60, Host: "ill", Reason: row.reason, Lag: w.Lag(noon + 2)}}, v.Absences())
		})
	}
}

func TestWhatIsNoFault(t *testing.T) {
	for name, change := range map[string]func(w *Writer){
		"retired in the window":     func(w *Writer) { w.Head.Retired, w.Head.Through = true, noon-30 },
		"a service that has closed": func(w *Writer) { w.Head.Origin, w.Head.Stopped, w.Head.Through = record.App, true, noon-30 },
		"a loss before the window":  func(w *Writer) { w.Head.LostBefore = noon - 60 },
		"began in the window":       func(w *Writer) { w.Head.Began, w.Head.KeptFrom[0] = noon-30, noon-30 },
		"lacks another kind's page": func(w *Writer) { w.Lacking = append(w.Lacking, record.Top.PageAt(10, noon-1)) },
	} {
		w := healthyWriter("a")
		change(w)
		assert.Empty(t, w.Fault(countedMinute), name)
	}
}

func TestFigureRules(t *testing.T) {
	since := func(topic record.Topic) func(*Writer) {
		return func(w *Writer) { w.Head.Ability(topic).Since = noon - 59 }
	}
	route := Figure{Stretch: countedMinute, Series: checkout}
	latency := Figure{Stretch: timedMinute, Series: "requests"}
	top := Figure{Stretch: Window(record.Top, 60, noon), Series: "requests", Topic: topClients}
	rows := map[string]struct {
		figure Figure
		change func(w *Writer)
		named  bool
	}{
		"its log has no sizes":                {Figure{Stretch: countedMinute, Series: "bytes"}, since(record.Sizes), true},
		"does not time the counter":           {latency, since(timing), true},
		"lacks a threshold that another has":  {latency, since(threshold), true},
		"does not keep the summary":           {top, since(topClients), true},
		"splits by other tags":                {route, since(byRoute), true},
		"does not split by a tag":             {Figure{Stretch: countedMinute, Series: "requests", Tags: []string{"route"}}, since(byRoute), true},
		"keeps other tags of what it is sent": {route, keeping("vhost"), true},
		"has other routes than another":       {route, since(record.Routing(1)), true},
		"folded series without saying which":  {route, func(w *Writer) { w.FoldedBefore = noon }, false},
	}
	requireRowForEach(t, figureRules, rows)
	for name, row := range rows {
		t.Run(name, func(t *testing.T) {
			w := healthyWriter("ill")
			row.change(w)
			v := fleetOf(healthyWriter("well"), w).Verdicts()
			assert.Zero(t, v.Of(Figure{Stretch: countedMinute, Series: "requests"}).Missing, "the plain total")
			assert.Equal(t, 1, v.Of(row.figure).Missing)
			assert.Equal(t, row.named, len(v.Absences()) == 1)
		})
	}
}

func TestFleetRules(t *testing.T) {
	rows := map[string]struct {
		missing int
		change  func(f *Fleet)
	}{
		"fewer hosts than expected":         {3, func(f *Fleet) { f.ExpectedHosts = 4 }},
		"a writer may have been overlooked": {1, func(f *Fleet) { f.Unsure = noon - 60 }},
		"a host had another label":          {1, func(f *Fleet) { f.RelabelledBefore = noon - 59 }},
	}
	require.Len(t, rows, len(fleetRules))
	for _, rule := range fleetRules {
		require.Contains(t, rows, rule.name)
		f := fleetOf(healthyWriter("a"))
		rows[rule.name].change(&f)
		got := f.Verdicts().Of(Figure{Stretch: countedMinute, Series: "requests"})
		assert.Equal(t, rows[rule.name].missing, got.Missing, rule.name)
	}
}

func TestFoldingRules(t *testing.T) {
	rows := map[string]Folding{
		"a writer may have folded it":   {Series: checkout, Hits: 2, Spared: 1},
		"the reader may have folded it": {Series: checkout, Crowded: noon - 59},
	}
	requireRowForEach(t, foldingRules, rows)
	spared := Folding{Series: series.Key("requests").With("route", "/"), Hits: 2, Spared: 2}
	for name, folding := range rows {
		all := []Folding{{Series: "requests"}, spared, folding, {Series: checkout.Folded()}}
		var missing []int
		for _, c := range fleetOf(healthyWriter("a")).Verdicts().OfSeries(countedMinute, all) {
			missing = append(missing, c.Missing)
		}
		assert.Equal(t, []int{0, 0, 1, 1}, missing, name)
	}
}

func TestHostSilentForAWholeWindowIsNamedAndNotMissing(t *testing.T) {
	gone := healthyWriter("gone")
	gone.Heard, gone.Head.Through, gone.Head.BeatMilli = noon-100, noon-100, (noon-100)*1000
	v := fleetOf(healthyWriter("a"), gone).Verdicts()
	assert.Equal(t, Coverage{End: noon, Seconds: 60, Hosts: 1}, v.Of(Figure{Stretch: countedMinute, Series: "requests"}))
	v.NameAbsent(countedMinute)
	assert.Equal(t, []Absence{{Window: window.Length(60), Host: "gone", Reason: Silent, Lag: 102}}, v.Absences())
}

func TestSelectionRules(t *testing.T) {
	rows := map[string]Selection{
		"any folded series may belong to it": {Unlisted: true},
		"one of its series may be folded":    {Series: []Folding{{Series: checkout, Hits: 1}}},
	}
	requireRowForEach(t, selectionRules, rows)
	figure := Figure{Stretch: countedMinute, Series: "requests", Tags: []string{"route"}}
	spared := Selection{Series: []Folding{{Series: checkout, Hits: 1, Spared: 1}}}
	missing := func(all ...Selection) (each []int) {
		for _, c := range fleetOf(healthyWriter("a")).Verdicts().OfSelections(figure, all) {
			each = append(each, c.Missing)
		}
		return each
	}
	assert.Equal(t, []int{0, 0}, missing(spared, Selection{Rest: true}))
	for name, selection := range rows {
		assert.Equal(t, []int{0, 1, 1}, missing(spared, selection, Selection{Rest: true}), name)
	}
}

func TestDamagedSummaryIsMissing(t *testing.T) {
	figure := Figure{Stretch: Window(record.Top, 60, noon), Series: "requests", Topic: topClients, Damaged: true}
	assert.Equal(t, 1, fleetOf(healthyWriter("a")).Verdicts().Of(figure).Missing)
}

func TestAssumedTagIsDisprovedByThePages(t *testing.T) {
	w := healthyWriter("a")
	w.Head.Ability(byRoute).Assumed = true
	figure := Figure{Stretch: countedMinute, Series: "requests", Tags: []string{"route"}}
	w.Splits = []record.Topic{byRoute}
	assert.Zero(t, fleetOf(w).Verdicts().Of(figure).Missing)
	w.Splits = []record.Topic{record.Topic{}.ByTags("requests")}
	assert.Equal(t, 1, fleetOf(w).Verdicts().Of(figure).Missing)
}

func TestPastWindowHasTheHostsOfItsTime(t *testing.T) {
	retired := healthyWriter("retired since")
	retired.Head.Retired = true
	later := healthyWriter("came later")
	later.Head.Began = noon - 100
	later.Head.Abilities = nil
	f := fleetOf(retired, later)
	f.End = noon
	got := f.Verdicts().Of(Figure{Stretch: Window(record.Counts, 60, noon-600), Series: checkout})
	assert.Equal(t, Coverage{End: noon - 600, Seconds: 60, Hosts: 1}, got)
}

func TestStepsAfterAHostFellSilentAreMissing(t *testing.T) {
	gone := healthyWriter("gone")
	gone.Heard, gone.Head.Through, gone.Head.BeatMilli = noon-35, noon-35, (noon-35)*1000
	v := fleetOf(healthyWriter("a"), gone).Verdicts()
	var missing []int
	for from := int64(noon - 60); from < noon; from += 10 {
		step := countedMinute.Step(window.Range{From: from, To: from + 10})
		missing = append(missing, v.Of(Figure{Stretch: step, Series: "requests"}).Missing)
	}
	assert.Equal(t, []int{0, 0, 1, 1, 1, 1}, missing)
}

func TestChoiceOfBuckets(t *testing.T) {
	keeping := func(host string, beat int64) *Writer {
		w := healthyWriter(host)
		w.Heard, w.Head.BeatMilli = beat, beat*1000
		w.Head.Began = noon - 86400
		w.Head.KeptFrom = [2]int64{beat - 3900, record.Never}
		w.Head.SummariesFrom = [2]int64{beat - 92, beat - 3900}
		return w
	}
	retired := keeping("retired", noon-250) // its head still lists short buckets, which have expired
	retired.Head.Retired = true
	young := keeping("young", noon+2)
	young.Head.Began = noon - 20
	f := fleetOf(keeping("a", noon+2), retired, young)
	for _, c := range []struct {
		kind   record.Kind
		length window.Length
		end    int64
		width  int64 // 0 if none are kept
	}{
		{record.Latency, 60, noon, 1},
		{record.Latency, 300, noon, 60},
		{record.Latency, 290, noon, 0},
		{record.Latency, 60, noon - 1200, 60},
		{record.Top, 60, noon, 10},
		{record.Top, 45, noon, 0},
		{record.Counts, 290, noon, 1},
		{record.Counts, 60, noon - 7200, 0},
		{record.Counts, 7200, noon, 0},
	} {
		s, kept := f.Choose(c.kind, c.length, c.end)
		assert.Equal(t, c.width != 0, kept, "%+v", c)
		assert.Equal(t, c.width, s.Width, "%+v", c)
	}
	assert.EqualValues(t, noon+2-3900+60, fleetOf(keeping("a", noon+2)).Earliest(60))
}
