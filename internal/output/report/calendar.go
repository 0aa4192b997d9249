package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // containers and Windows have no zones of their own

	"github.com/trailcount/trailcount/internal/buckets/question"
	"github.com/trailcount/trailcount/internal/buckets/window"
)

// These are seconds.
const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour
)

// Unit is the length of a table's periods. The zero value is all time.
type Unit string

// The units.
const (
	Minute Unit = "minute"
	Hour   Unit = "hour"
	Day    Unit = "day"
	Month  Unit = "month"
)

// Calendar divides time as the clocks of a zone do.
//
// A wall time is what the clocks show, in seconds since they showed 1970: a Unix second plus the zone's offset.
type Calendar struct {
	Zone *time.Location
	Per  Unit
}

// NewCalendar checks the flags timezone and per.
func NewCalendar(zone, per string) (Calendar, error) {
	unit := Unit(strings.ToLower(per))
	if !slices.Contains([]Unit{"", Minute, Hour, Day, Month}, unit) {
		return Calendar{}, fmt.Errorf("per: %.80q is not minute, hour, day or month", per)
	}
	location, err := question.LoadZone(zone)
	if err != nil {
		return Calendar{}, fmt.Errorf(
			"timezone: %.80q is not UTC, local or a zone's name with its capitals, such as Europe/Berlin", zone)
	}
	return Calendar{Zone: location, Per: unit}, nil
}

const (
	monthLayout      = "2006-01"
	withOffsetLayout = "2006-01-02T15:04Z07:00"
)

// Parse returns the Unix second of a date or a time. With no offset, it is when
// the zone's clocks first show it.
func (c Calendar) Parse(text string) (int64, error) {
	iso := strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	for _, layout := range []string{withOffsetLayout, time.RFC3339} {
		if t, err := time.Parse(layout, iso); err == nil {
			return t.Unix(), nil
		}
	}
	for _, layout := range []string{monthLayout, time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04:05"} {
		if wall, err := time.Parse(layout, iso); err == nil {
			return c.firstShowing(wall.Unix()), nil
		}
	}
	const examples = `2025-03, 2025-03-30, "2025-03-30 14:05" or 2025-03-30T14:05:09+02:00`
	return 0, fmt.Errorf("%.80q is not a time such as %s", text, examples)
}

func (c Calendar) at(second int64) time.Time { return time.Unix(second, 0).In(c.Zone) }

// offset returns how far the zone's clocks are ahead of UTC.
func (c Calendar) offset(second int64) int64 {
	_, offset := c.at(second).Zone()
	return int64(offset)
}

// firstShowing returns the second at which the clocks first show a wall time. [time.Date]
// may take one that they skip, such as some zones' midnight in spring, for the day before.
func (c Calendar) firstShowing(wall int64) int64 {
	byOldOffset := wall - c.offset(wall-day)
	byNewOffset := wall - c.offset(wall+day)
	early := min(byOldOffset, byNewOffset)
	if early+c.offset(early) >= wall {
		return early
	}
	return max(byOldOffset, byNewOffset)
}

// period is one of a table, named by the wall time at which it starts. A minute or an
// hour has its offset too, since the clocks may show it twice.
type period struct{ wall, offset int64 }

func (p period) compare(o period) int {
	return cmp.Or(cmp.Compare(p.wall-p.offset, o.wall-o.offset), cmp.Compare(p.wall, o.wall))
}

// period returns the one that holds a second.
func (c Calendar) period(second int64) period {
	offset := c.offset(second)
	wall := second + offset
	switch c.Per {
	case Minute:
		return period{wall: window.Floor(wall, minute), offset: offset}
	case Hour:
		return period{wall: window.Floor(wall, hour), offset: offset}
	case Day:
		return period{wall: window.Floor(wall, day)}
	case Month:
		earlierDays := int64(c.at(second).Day() - 1)
		return period{wall: window.Floor(wall, day) - earlierDays*day}
	}
	return period{}
}

// middle returns a second near the middle of a period.
func (c Calendar) middle(p period) int64 {
	switch c.Per {
	case Minute:
		return p.wall - p.offset + minute/2
	case Hour:
		return p.wall - p.offset + hour/2
	case Day:
		return c.firstShowing(p.wall + day/2)
	}
	return c.firstShowing(p.wall + 15*day)
}

// label returns a period's name, which is empty for all time.
func (c Calendar) label(p period) string {
	start := time.Unix(p.wall-p.offset, 0).In(time.FixedZone("", int(p.offset)))
	switch c.Per {
	case Minute, Hour:
		return start.Format(withOffsetLayout)
	case Day:
		return start.Format(time.DateOnly)
	case Month:
		return start.Format(monthLayout)
	}
	return ""
}
