package show

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

const trendSteps, trendSeconds = 30, 3600

// trend sums pages into equal steps, for each counter.
type trend struct {
	digests *digests
	span    window.Range
	width   int64   // of the buckets that it is made of
	stepAt  []uint8 // by second of the span
	steps   map[string][]int64
}

func (v *Viewer) newTrend(now time.Time) trend {
	length := v.cfg.Windows.Longest()
	if i := slices.IndexFunc(v.cfg.Windows.Lengths, func(l window.Length) bool { return l >= trendSeconds }); i >= 0 {
		length = v.cfg.Windows.Lengths[i]
	}
	to, seconds := length.Ending(v.cfg.Windows.End(now)).To, min(int64(length), trendSeconds)
	t := trend{&v.digests, window.Range{From: to - seconds, To: to}, length.Width(), make([]uint8, seconds), map[string][]int64{}}
	for i := range seconds {
		t.stepAt[i] = uint8(((i+1)*min(trendSteps, seconds) - 1) / seconds)
	}
	return t
}

func (t trend) of(name string) []int64 {
	if t.steps[name] == nil {
		t.steps[name] = make([]int64, min(trendSteps, len(t.stepAt)))
	}
	return t.steps[name]
}

// add returns what the pages added to each counter.
func (t trend) add(pages []*record.Page) map[string]int64 {
	added := map[string]int64{}
	for _, page := range pages {
		if page.ID.Kind != record.Counts || page.ID.Width != t.width {
			continue
		}
		for _, d := range t.digests.of(page) {
			steps, sum := t.of(d.counter), added[d.counter]
			for second, rows := page.ID.Start, d.encoded; len(rows) > 0 && second < t.span.To; second += t.width {
				n, size := binary.Uvarint(rows)
				if rows = rows[size:]; second >= t.span.From {
					step := &steps[t.stepAt[second-t.span.From]]
					*step, sum = counter.Plus(*step, int64(n)), counter.Plus(sum, int64(n))
				}
			}
			added[d.counter] = sum
		}
	}
	return added
}
