package appcount

import (
	"encoding/binary"

	"github.com/trailcount/trailcount/counter"
	"github.com/trailcount/trailcount/internal/buckets/history"
	"github.com/trailcount/trailcount/internal/buckets/record"
	"github.com/trailcount/trailcount/internal/buckets/series"
	"github.com/trailcount/trailcount/internal/buckets/summary"
)

// Memory is reckoned in bytes, from the length of a series' key and these rough sizes.
const (
	cellBytes      = 300
	histogramBytes = 4000
	sumBytes       = 200

	// Past maxCellBytes the cells are forgotten, and made again as values come.
	maxCellBytes = 12 << 20
	// While more than foldFromBytes of sums wait for a Drain, new series have their
	// tags folded. Past dropFromBytes, values are dropped.
	foldFromBytes = 6 << 20
	dropFromBytes = 32 << 20
)

// cell is what one series has had in the buffer's present second.
type cell struct {
	name *name
	// series is used only by whoever drains the buffer.
	series *history.Series

	events int64
	whole  int64
	// histogram is nil for a counter.
	histogram *summary.Histogram
	// owed is the fractions that the series has had, less the units that it was given for them.
	owed float64
	// touched is set while the cell is in the list of that name.
	touched bool
}

// cells finds a series' cell from its name and tags as they were sent, which spares each value their cleaning.
type cells struct {
	byText  map[string]*cell
	bytes   int
	touched []*cell
	text    []byte // scratch
}

// sum is what one series had in one second.
type sum struct {
	series         *history.Series
	second, events int64
	amount         int64
	// histogram is encoded, and nil for a counter.
	histogram []byte
}

// cellOf returns the cell that a value of a second is to be added to.
func (buf *Buffer) cellOf(table *names, s Series, second int64) (*cell, error) {
	if second != buf.second {
		buf.closeSecond()
		buf.second = second
	}
	if buf.readyBytes > dropFromBytes {
		buf.faults.dropped = second + 1
		return nil, ErrNoRoom
	}
	c := buf.cells.find(table.kind, s)
	if c == nil && buf.readyBytes > foldFromBytes && len(s.Tags) > 0 {
		buf.faults.folded = second + 1
		s = folded(s)
		c = buf.cells.find(table.kind, s)
	}
	if c == nil {
		var err error
		c, err = buf.newCell(table, s)
		if err != nil {
			return nil, err
		}
	}
	buf.cells.touch(c)
	return c, nil
}

func folded(s Series) Series {
	tags := make([]Tag, len(s.Tags))
	for i, tag := range s.Tags {
		tags[i] = Tag{Name: tag.Name, Value: []byte(series.Other)}
	}
	return Series{Name: s.Name, Tags: tags}
}

// find returns nil if the series has no cell. Either way, it leaves the series' text in cs.text.
func (cs *cells) find(kind record.Kind, s Series) *cell {
	text := cs.text[:0]
	text = append(text, byte(kind))
	text = appendText(text, s.Name)
	for _, tag := range s.Tags {
		text = appendText(text, tag.Name)
		// No more of a value than this is kept.
		text = appendText(text, tag.Value[:min(len(tag.Value), 2*maxNameBytes)])
	}
	cs.text = text
	return cs.byText[string(text)]
}

func appendText[T string | []byte](to []byte, text T) []byte {
	to = binary.AppendUvarint(to, uint64(len(text)))
	return append(to, text...)
}

func (cs *cells) touch(c *cell) {
	if !c.touched {
		c.touched = true
		cs.touched = append(cs.touched, c)
	}
}

// newCell makes the cell of the series that was last looked for.
func (buf *Buffer) newCell(table *names, s Series) (*cell, error) {
	text, err := printable(s.Name)
	if err != nil {
		return nil, err
	}
	admitted, isNew := table.admit(text, buf.second)
	if admitted == nil {
		buf.faults.crowded = buf.second + 1
		return nil, ErrNoRoom
	}
	if isNew {
		// It may be one of those that found no room before.
		buf.faults.readmitted = buf.faults.crowded
	}
	if buf.cells.bytes > maxCellBytes {
		buf.forgetCells()
	}

	key := series.Key(admitted.text)
	for _, tag := range s.Tags {
		key = key.With(tag.Name, string(tag.Value))
	}
	c := &cell{name: admitted, series: &history.Series{Key: key}}
	buf.cells.bytes += cellBytes + len(key) + len(buf.cells.text)
	if table.kind == record.Latency {
		c.histogram = summary.NewHistogram(buf.thresholds)
		c.owed = 0.5 // so that the weights are rounded to the nearest
		buf.cells.bytes += histogramBytes
	}
	buf.cells.byText[string(buf.cells.text)] = c
	return c, nil
}

// closeSecond moves what the cells have to the sums that are ready.
func (buf *Buffer) closeSecond() {
	for _, c := range buf.cells.touched {
		c.name.carry.pay(buf.give)
	}
	for _, c := range buf.cells.touched {
		s := sum{series: c.series, second: buf.second, events: max(c.events, 1), amount: c.whole}
		if c.histogram != nil {
			s.histogram = c.histogram.AppendTo(nil)
			c.histogram.Reset()
		}
		buf.ready = append(buf.ready, s)
		buf.readyBytes += sumBytes + len(c.series.Key) + len(s.histogram)

		c.name.lastSecond = max(c.name.lastSecond, buf.second)
		c.events = 0
		c.whole = 0
		c.touched = false
	}
	clear(buf.cells.touched)
	buf.cells.touched = buf.cells.touched[:0]
}

// give adds the whole units that a series' fractions have earned.
func (buf *Buffer) give(c *cell, units int64) {
	c.whole = counter.Plus(c.whole, units)
	buf.cells.touch(c)
}

// forgetCells frees their memory. A counter keeps its fractions, but not which series they are owed to.
func (buf *Buffer) forgetCells() {
	buf.closeSecond()
	for _, c := range buf.cells.byText {
		c.name.carry.creditors = nil
	}
	clear(buf.cells.byText)
	buf.cells.bytes = 0
}
