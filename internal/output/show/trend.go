package show

import (
	"time"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// trend sums pages into equal steps, for each counter.
type trend struct {
	span  window.Range
	width int64
	steps map[string][]int64
}

func (v *Viewer) newTrend(now time.Time) trend {
	length := v.cfg.Windows.Longest()
	for _, l := range v.cfg.Windows.Lengths {
		if l.Duration() >= time.Hour {
			length = l
			break
		}
	}
	span := length.Ending(v.cfg.Windows.End(now))
	span.From = max(span.From, span.To-3600)
	return trend{span, length.Width(), map[string][]int64{}}
}

func (t trend) of(name string) []int64 {
	if t.steps[name] == nil {
		t.steps[name] = make([]int64, min(30, t.span.To-t.span.From))
	}
	return t.steps[name]
}

// add returns what the pages added to each counter.
func (t trend) add(pages []*record.Page) map[string]int64 {
	sums := map[string]int64{}
	for _, page := range pages {
		if page == nil || page.ID.Width != t.width {
			continue
		}
		columns, err := page.Columns()
		if err != nil {
			continue // the reader has reported it
		}
		counts, lines := make([]int64, len(columns)), make([][]int64, len(columns))
		for i, c := range columns {
			lines[i] = t.of(c.Series.Counter())
		}
		own := make([]int64, len(columns))
		for row := range record.Rows {
			second := page.ID.Start + int64(row)*t.width
			if second < t.span.From || second >= t.span.To {
				continue
			}
			clear(counts)
			page.Row(row).AddTo(counts)
			for i, n := range counts {
				step := &lines[i][(second-t.span.From)*int64(len(lines[i]))/(t.span.To-t.span.From)]
				*step, own[i] = counter.Plus(*step, n), counter.Plus(own[i], n)
			}
		}
		for i, c := range columns {
			sums[c.Series.Counter()] = counter.Plus(sums[c.Series.Counter()], own[i])
		}
	}
	return sums
}
