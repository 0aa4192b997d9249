package sums

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/trailcount/trailcount/internal/buckets/coverage"
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

var minute = window.Set{Lengths: []window.Length{60}}

// writerOf returns a Go service that has counted 1 under each of some keys at noon, and has gone on for a minute.
func writerOf(id record.WriterID, maxSeries int, keys ...series.Key) *history.Snapshot {
	head := history.FirstHead(record.App, fmt.Sprint("host-", id), time.Unix(noon, 0))
	head.Writer = id
	h := history.New(head, minute, maxSeries)
	h.SetCounters(counters)
	for _, key := range keys {
		h.Add(key, 0, noon, 1)
	}
	h.Advance(noon + 60)
	return h.Seal(time.Unix(noon+60, 0))
}

// tallyOf begins the answer to a query about the minute after noon.
func tallyOf(t *testing.T, q Query, writers ...*history.Snapshot) *Tally {
	fleet := coverage.Fleet{Origin: record.App, Now: noon + 60}
	for _, s := range writers {
		fleet.Writers = append(fleet.Writers, &coverage.Writer{Head: s.Head, Heard: noon + 60})
	}
	q.Origin, q.End, q.Window, q.Kinds = record.App, noon+60, 60, []record.Kind{record.Counts}
	tally, err := NewTally(q, fleet, 100)
	require.NoError(t, err)
	return tally
}

func answerOf(t *testing.T, q Query, writers ...*history.Snapshot) Answer {
	return finish(t, tallyOf(t, q, writers...), writers...)
}

func finish(t *testing.T, tally *Tally, writers ...*history.Snapshot) Answer {
	adder := tally.NewAdder()
	for _, s := range writers {
		require.NoError(t, adder.Add(s.Head.Writer, s.Pages))
	}
	return Answers([]*Tally{tally})[0]
}

func describe(c *Count) string { return fmt.Sprintf("%d missing=%d", c.ByClass.Sum(), c.Missing) }

func rowsOf(b Breakdown) map[string]string {
	rows := map[string]string{}
	for _, row := range b.Rows {
		rows[strings.Join(row.Values, " ")] = describe(row.Figures["n"].Count)
	}
	return rows
}

func byTag(name string) []Grouping { return []Grouping{{By: []string{name}, Counters: []string{"n"}}} }

func TestOnlyWhatMayHaveBeenFoldedIsMarked(t *testing.T) {
	folding := writerOf(1, 1, tagged(1), tagged(1), tagged(2))
	roomy := writerOf(2, 10, tagged(2), "n")
	a := answerOf(t, Query{Groupings: byTag("v")}, folding, roomy)
	assert.Equal(t, "5 missing=0", describe(a.Counter("n").Count))
	assert.Equal(t, map[string]string{
		"1": "2 missing=0", "2": "1 missing=1", series.Other: "1 missing=1", "": "1 missing=0",
	}, rowsOf(a.Breakdowns[0]))

	for where, want := range map[string]string{"v=1": "2 missing=0", "v=2": "0 missing=1", "v!=2": "3 missing=1"} {
		condition, err := question.ParseCondition(where)
		require.NoError(t, err)
		a = answerOf(t, Query{Where: question.Filter{condition}}, folding)
		assert.Equal(t, want, describe(a.Counter("n").Count), where)
	}
}

func TestAValueThatIsOtherByNatureMarksNothing(t *testing.T) {
	w := writerOf(1, 10, tagged(1), tagged(2), tagged(1).Folded())
	notOne := question.Condition{Name: "v", Value: "1", Negated: true}
	assert.Equal(t, "2 missing=0", describe(answerOf(t, Query{Where: question.Filter{notOne}}, w).Counter("n").Count))
}

func TestAWriterThatDoesNotSayWhatItFoldedMarksEveryTag(t *testing.T) {
	w := writerOf(1, 1, tagged(1), tagged(1), tagged(2))
	w.Head.FoldsUnmarked = true
	a := answerOf(t, Query{Groupings: byTag("v")}, w)
	assert.Equal(t, "3 missing=0", describe(a.Counter("n").Count))
	assert.Equal(t, "2 missing=1", rowsOf(a.Breakdowns[0])["1"])
}

func TestRowsPastTheLimitGoToOther(t *testing.T) {
	w := writerOf(1, 10, tagged(1), tagged(2), tagged(3), tagged(4), tagged(1))
	tally := tallyOf(t, Query{Groupings: byTag("v")}, w)
	tally.breakdowns[0].room = 2
	a := finish(t, tally, w)
	assert.Equal(t, map[string]string{"1": "2 missing=0", "2": "1 missing=0", series.Other: "2 missing=0"}, rowsOf(a.Breakdowns[0]))
	assert.Equal(t, []Omission{{Cause: TooManyRows, Names: []string{"v"}}}, a.Omissions)
}

func TestATagWinsOverABuiltInName(t *testing.T) {
	w := writerOf(1, 10, series.Key("n").With("status", "paid"), series.Key("n").With("status", "open"))
	q := Query{Where: question.Filter{question.Is("status", "paid")}}
	q.Names.Tags = map[record.Origin]map[string][]string{record.App: {"n": {"status"}}}
	assert.Equal(t, "1 missing=0", describe(answerOf(t, q, w).Counter("n").Count))
}

func TestStepsCoverASpanOnceInWholeBuckets(t *testing.T) {
	for _, width := range []int64{1, 60} {
		for buckets := int64(1); buckets <= 70; buckets++ {
			span := window.Range{From: noon, To: noon + buckets*width}
			d := divide(span, width, 30)
			next := span.From
			for i := range int(d.steps) {
				step := d.step(i)
				require.Equal(t, next, step.From)
				require.Zero(t, step.To%width)
				require.Equal(t, []int{i, i}, []int{d.stepAt(step.From), d.stepAt(step.To - 1)})
				next = step.To
			}
			require.Equal(t, span.To, next)
		}
	}
}

func TestTrend(t *testing.T) {
	pages := slices.Concat(writerOf(1, 10, tagged(1), tagged(2)).Pages, writerOf(2, 10, "n").Pages)
	trends := Trend(pages, window.Range{From: noon - 40, To: noon + 40}, window.Fine, 4)
	assert.Equal(t, map[string][]int64{"n": {0, 0, 3, 0}}, trends)
}
