package show

import (
	"encoding/binary"
	"iter"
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
	windows := map[string]*counter.Sliding{}
	for _, page := range pages {
		if page.ID.Kind != record.Counts || page.ID.Width != t.width {
			continue
		}
		for _, d := range t.digests.of(page) {
			if windows[d.counter] == nil {
				windows[d.counter] = new(counter.Sliding)
				windows[d.counter].Move(t.span.From, t.span.To, noBlocks)
			}
			windows[d.counter].Add(stepped{&t, page.ID.Start, d.encoded})
		}
	}
	added := map[string]int64{}
	for name, w := range windows {
		steps := t.of(name)
		for i := range steps {
			steps[i], added[name] = counter.Plus(steps[i], w.Total(i)), counter.Plus(added[name], w.Total(i))
		}
	}
	return added
}

func noBlocks(_, _ int64) iter.Seq[counter.Block] { return slices.Values([]counter.Block(nil)) }

// stepped is a digest of counts as a [counter.Block], whose columns are a trend's steps.
type stepped struct {
	trend *trend
	start int64
	rows  []byte
}

func (s stepped) Counts(from, to int64, add func(step int, n int64)) {
	for second, rows := s.start, s.rows; len(rows) > 0 && second < to; second += s.trend.width {
		n, size := binary.Uvarint(rows)
		if rows = rows[size:]; second >= from {
			add(int(s.trend.stepAt[second-s.trend.span.From]), int64(n))
		}
	}
}
