package show

import (
	"encoding/binary"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/summary"
)

// digest is what one counter has in a page, over all tags and classes.
type digest struct {
	counter string
	// encoded is a varint for each row of counts, or one histogram.
	encoded []byte
}

// digests remembers those of the last look's pages. Few pages change between two
// looks, and a digest is far quicker to read than its page.
type digests struct {
	now, last map[*record.Page][]digest
	layouts   map[record.Table][]counterColumns
	scratch   summary.Histogram
}

// counterColumns are those that a counter has in a page.
type counterColumns struct {
	counter string
	columns []int
}

// turn begins a look.
func (d *digests) turn() {
	d.last, d.now, d.layouts = d.now, make(map[*record.Page][]digest, len(d.now)), map[record.Table][]counterColumns{}
}

// merge adds a counter's durations in some pages to a histogram, which keeps its
// own thresholds: only some of the pages may have any other.
func (d *digests) merge(h *summary.Histogram, name string, pages []*record.Page) {
	thresholds := len(h.Within)
	for _, page := range pages {
		for _, one := range d.of(page) {
			if one.counter == name {
				h.Merge(one.encoded)
			}
		}
	}
	h.Within = h.Within[:thresholds]
}

func (d *digests) of(page *record.Page) []digest {
	list, known := d.last[page]
	switch {
	case known:
	case page.ID.Kind == record.Latency:
		list = d.latency(page)
	default:
		list = d.counts(page)
	}
	d.now[page] = list
	return list
}

func (d *digests) layout(page *record.Page) []counterColumns {
	layout, known := d.layouts[page.Table()]
	if known {
		return layout
	}
	columns, err := page.Columns()
	if err != nil {
		return nil // the reader reports a page that is unusable
	}
	byCounter := map[string][]int{}
	for i, c := range columns {
		byCounter[c.Series.Counter()] = append(byCounter[c.Series.Counter()], i)
	}
	for name, list := range byCounter {
		layout = append(layout, counterColumns{name, list})
	}
	d.layouts[page.Table()] = layout
	return layout
}

func (d *digests) counts(page *record.Page) []digest {
	layout := d.layout(page)
	list, counts := make([]digest, len(layout)), make([]int64, page.Width())
	for row := range page.Height() {
		clear(counts)
		page.Row(row).AddTo(counts)
		for i, s := range layout {
			var sum int64
			for _, column := range s.columns {
				sum = counter.Plus(sum, counts[column])
			}
			list[i] = digest{s.counter, binary.AppendUvarint(list[i].encoded, uint64(sum))}
		}
	}
	return list
}

func (d *digests) latency(page *record.Page) (list []digest) {
	histograms := make([][]byte, page.Width())
	for column, encoded := range page.Summaries() {
		histograms[column] = encoded
	}
	for _, s := range d.layout(page) {
		d.scratch.Reset()
		d.scratch.Within = d.scratch.Within[:0] // hosts may differ in their thresholds
		for _, column := range s.columns {
			d.scratch.Merge(histograms[column])
		}
		list = append(list, digest{s.counter, d.scratch.AppendTo(nil)})
	}
	return list
}
