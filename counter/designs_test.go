package counter

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

type event struct{ unixNano, n int64 }

// eventList keeps every event and sums on demand. It is also the tests' oracle.
type eventList []event

func (l *eventList) add(at time.Time, n int64) { *l = append(*l, event{at.UnixNano(), n}) }

func (l *eventList) since(start time.Time) (sum int64) {
	from := start.UnixNano()
	for _, e := range *l {
		if e.unixNano >= from {
			sum += e.n
		}
	}
	return sum
}

func (l *eventList) Add(now time.Time, n int64)    { l.add(now, n) }
func (l *eventList) HourCount(now time.Time) int64 { return l.since(now.Add(-time.Hour)) }

// eventConveyor moves each event through a minute stage and then an hour stage.
// The stages are two stretches of one slice.
type eventConveyor struct {
	events             []event
	minuteStart        int
	minuteSum, hourSum int64
}

func (c *eventConveyor) Add(now time.Time, n int64) {
	c.shift(now)
	c.events = append(c.events, event{now.UnixNano(), n})
	c.minuteSum += n
	c.hourSum += n
}

func (c *eventConveyor) HourCount(now time.Time) int64 {
	c.shift(now)
	return c.hourSum
}

func (c *eventConveyor) shift(now time.Time) {
	nano := now.UnixNano()
	for ; c.minuteStart < len(c.events) && c.events[c.minuteStart].unixNano < nano-int64(time.Minute); c.minuteStart++ {
		c.minuteSum -= c.events[c.minuteStart].n
	}
	for ; c.minuteStart > 0 && c.events[0].unixNano < nano-int64(time.Hour); c.minuteStart-- {
		c.hourSum -= c.events[0].n
		c.events = c.events[1:]
	}
}

// BenchmarkDesigns fills each design for an hour, then times a read. The two
// designs that keep events need 6 GB each at the higher rate.
func BenchmarkDesigns(b *testing.B) {
	type design interface {
		Add(now time.Time, n int64)
		HourCount(now time.Time) int64
	}
	designs := []struct {
		name string
		make func(events int) design
	}{
		{"list", func(events int) design { l := make(eventList, 0, events); return &l }},
		{"conveyor", func(events int) design { return &eventConveyor{events: make([]event, 0, events)} }},
		{"buckets", func(int) design { return NewMinuteHour() }},
	}
	heapBytes := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc)
	}
	for _, perSecond := range []int{100, 100_000} {
		for _, d := range designs {
			b.Run(fmt.Sprintf("%s/%d", d.name, perSecond), func(b *testing.B) {
				before := heapBytes()
				c, now := d.make(3600*perSecond), noon
				for i := range 3600 * perSecond {
					now = noon.Add(time.Duration(i) * (time.Second / time.Duration(perSecond)))
					c.Add(now, 1)
				}
				held := heapBytes() - before
				var got int64
				for b.Loop() {
					got = c.HourCount(now)
				}
				require.EqualValues(b, 3600*perSecond, got)
				b.ReportMetric(held, "B-held")
			})
		}
	}
}
