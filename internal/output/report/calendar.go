package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // containers and Windows have no zones of their own

	"github.com/trailcount/trailcount/internal/buckets/window"
)

const minute, hour, day = 60, 3600, 86400

// Unit is the length of a table's periods. The zero value is all time.
type Unit string

// The units.
const (
	Hour  Unit = "hour"
	Day   Unit = "day"
	Month Unit = "month"
)

// Calendar divides time as the clocks of a zone do.
type Calendar struct {
	Zone *time.Location
	Per  Unit
}

// NewCalendar checks the flags timezone and per.
func NewCalendar(zone, per string) (c Calendar, err error) {
	if c.Per = Unit(strings.ToLower(per)); !slices.Contains([]Unit{"", Hour, Day, Month}, c.Per) {
		return c, fmt.Errorf("per: %.80q is not hour, day or month", per)
	}
	special := map[string]string{"utc": "UTC", "local": "Local"}
	if c.Zone, err = time.LoadLocation(cmp.Or(special[strings.ToLower(zone)], zone)); err != nil {
		return c, fmt.Errorf("timezone: %.80q is not UTC, local or a zone's name with its capitals, such as Europe/Berlin", zone)
	}
	return c, nil
}

// Parse returns the Unix second of a date or a time. With no offset, it is when
// the zone's clocks first show it.
func (c Calendar) Parse(text string) (int64, error) {
	iso := strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	for _, layout := range []string{"2006-01", time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", time.RFC3339} {
		switch t, err := time.Parse(layout, iso); {
		case err != nil:
		case strings.Contains(layout, "Z"):
			return t.Unix(), nil
		default:
			return c.instant(t.Unix()), nil
		}
	}
	return 0, fmt.Errorf("%.80q is not a time such as 2025-03, 2025-03-30, \"2025-03-30 14:05\" or 2025-03-30T14:05:09+02:00", text)
}

func (c Calendar) at(second int64) time.Time { return time.Unix(second, 0).In(c.Zone) }

// offset is what the zone's clocks are ahead of UTC. A second plus its offset is a wall time.
func (c Calendar) offset(second int64) int64 {
	_, offset := c.at(second).Zone()
	return int64(offset)
}

// instant returns when the clocks first show a wall time. [time.Date] may take one
// that they skip, such as some zones' midnight in spring, for the day before.
func (c Calendar) instant(wall int64) int64 {
	before, after := wall-c.offset(wall-day), wall-c.offset(wall+day)
	if early := min(before, after); early+c.offset(early) >= wall {
		return early
	}
	return max(before, after)
}

// period is the wall time at which one starts. An hour has its offset too, since
// the clocks may show it twice.
type period struct{ wall, offset int64 }

func (p period) compare(o period) int {
	return cmp.Or(cmp.Compare(p.wall-p.offset, o.wall-o.offset), cmp.Compare(p.wall, o.wall))
}

func (p period) start() time.Time {
	return time.Unix(p.wall-p.offset, 0).In(time.FixedZone("", int(p.offset)))
}

func (c Calendar) period(second int64) period {
	switch offset := c.offset(second); c.Per {
	case Hour:
		return period{window.Floor(second+offset, hour), offset}
	case Day:
		return period{wall: window.Floor(second+offset, day)}
	case Month:
		return period{wall: window.Floor(second+offset, day) - int64(c.at(second).Day()-1)*day}
	}
	return period{}
}

func (c Calendar) label(p period) string {
	return p.start().Format(map[Unit]string{Hour: "2006-01-02T15:04Z07:00", Day: time.DateOnly, Month: "2006-01"}[c.Per])
}
