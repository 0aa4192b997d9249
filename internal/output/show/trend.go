package show

import (
	"slices"
	"time"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/sums"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// trend sums pages into equal steps, for each counter.
type trend struct {
	span   window.Range
	length window.Length
	steps  map[string][]int64
}

func (v *Viewer) newTrend(now time.Time) trend {
	length := v.cfg.Windows.Longest()
	if i := slices.IndexFunc(v.cfg.Windows.Lengths, func(l window.Length) bool { return l.Duration() >= time.Hour }); i >= 0 {
		length = v.cfg.Windows.Lengths[i]
	}
	span := length.Ending(v.cfg.Windows.End(now))
	return trend{window.Range{From: max(span.From, span.To-3600), To: span.To}, length, map[string][]int64{}}
}

func (t trend) of(name string) []int64 {
	if t.steps[name] == nil {
		t.steps[name] = make([]int64, min(30, t.span.To-t.span.From))
	}
	return t.steps[name]
}

// add returns what the pages added to each counter.
func (t trend) add(pages []*record.Page) map[string]int64 {
	table, added := sums.New([]window.Length{t.length}, 1), map[string]int64{}
	_ = table.Set(slices.DeleteFunc(slices.Clone(pages), func(p *record.Page) bool { return p.ID.Kind != record.Counts })) // the reader has reported any that is unusable
	for name, steps := range table.Steps(t.span, min(30, t.span.To-t.span.From)) {
		for i, n := range steps {
			t.of(name)[i], added[name] = counter.Plus(t.of(name)[i], n), counter.Plus(added[name], n)
		}
	}
	return added
}
