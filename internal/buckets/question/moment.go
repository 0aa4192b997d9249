package question

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day = 24 * time.Hour
	// maxDuration is far beyond any log, and far from overflowing.
	maxDuration = 36500 * day
)

var leadingDays = regexp.MustCompile(`^([0-9]{1,5})d`)

// ParseDuration reads whole seconds, written as 90s, 20m, 1h30m or 7d. A bare number is
// seconds, as in Telegraf's configuration.
func ParseDuration(text string) (time.Duration, error) {
	duration, ok := readDuration(strings.ToLower(text))
	switch {
	case !ok:
		return 0, Errorf("it is not a duration, such as 90s, 20m, 1h30m or 7d")
	case duration < 0:
		return 0, Errorf("it must not be negative: 20m is 20 minutes back")
	case duration > maxDuration:
		return 0, Errorf("it is more than 100 years")
	case duration%time.Second != 0:
		return 0, Errorf("%v is not a whole number of seconds", duration)
	}
	return duration, nil
}

func readDuration(text string) (time.Duration, bool) {
	if _, err := strconv.Atoi(text); err == nil {
		text += "s"
	}
	var days time.Duration
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		n, _ := strconv.Atoi(match[1]) // they are digits
		days = time.Duration(n) * day
		text = "0s" + text[len(match[0]):]
	}
	rest, err := time.ParseDuration(text)
	return days + min(rest, maxDuration+time.Second), err == nil
}

// FormatDuration returns the shortest text that [ParseDuration] reads back: 20m, 1h30m, 24h.
func FormatDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// Moment is the value of --at. The zero value is the present.
type Moment struct {
	form momentForm
	// ago is set for a time that is relative, and clock for the other forms.
	ago   time.Duration
	clock time.Time
}

type momentForm int

const (
	present momentForm = iota
	relative
	timeOfDay
	// localTime has a date, and is in the question's zone.
	localTime
	instant
)

const localLayout = "2006-01-02T15:04:05"

var momentLayouts = []struct {
	layout string
	form   momentForm
}{
	{layout: "15:04", form: timeOfDay},
	{layout: time.TimeOnly, form: timeOfDay},
	{layout: time.RFC3339, form: instant},
	{layout: "2006-01-02T15:04Z07:00", form: instant},
	{layout: localLayout, form: localTime},
	{layout: "2006-01-02T15:04", form: localTime},
}

// Instant returns the moment that means one time, whenever it is asked.
func Instant(t time.Time) Moment {
	return Moment{form: instant, clock: t.Truncate(time.Second).UTC()}
}

// ParseMoment reads a duration before the present, a time of day, or a date and time.
func ParseMoment(text string) (Moment, error) {
	if strings.EqualFold(text, "now") {
		return Moment{}, nil
	}
	if strings.Contains(text, ":") {
		return parseClock(text)
	}
	// A bare number could be a year, a time of day or Unix seconds.
	_, err := strconv.Atoi(text)
	isBareNumber := err == nil
	text = strings.TrimSuffix(text, " ago")
	if _, ok := readDuration(strings.ToLower(text)); !ok || isBareNumber {
		return Moment{}, errNoMoment
	}
	ago, err := ParseDuration(text)
	if err != nil || ago == 0 {
		return Moment{}, err
	}
	return Moment{form: relative, ago: ago}, nil
}

var errNoMoment = Errorf("write how long ago (20m), a time of day (14:05) or RFC 3339 (2026-03-01T14:05:00Z)")

func parseClock(text string) (Moment, error) {
	text = strings.Replace(strings.ToUpper(text), " UTC", "Z", 1)
	text = strings.Replace(text, " ", "T", 1)
	for _, candidate := range momentLayouts {
		clock, err := time.Parse(candidate.layout, text)
		if err == nil {
			return Moment{form: candidate.form, clock: clock.Truncate(time.Second)}, nil
		}
	}
	return Moment{}, errNoMoment
}

// IsNow reports whether the moment is the present.
func (m Moment) IsNow() bool { return m.form == present }

// Time returns the time that the moment means. A time of day is the latest such in a zone.
func (m Moment) Time(now time.Time, zone *time.Location) time.Time {
	switch m.form {
	case relative:
		return now.Add(-m.ago)
	case timeOfDay:
		return m.latest(now.In(zone))
	case localTime:
		return m.on(m.clock, zone)
	case instant:
		return m.clock
	default:
		return now
	}
}

// latest returns the last time, up to now, at which the clocks in now's zone showed the moment.
func (m Moment) latest(now time.Time) time.Time {
	// Where clocks are set back, a time of day comes twice, and time.Date may give either.
	shifts := []time.Duration{time.Hour, 30 * time.Minute, 0, -30 * time.Minute, -time.Hour}
	for date := now; ; date = date.AddDate(0, 0, -1) {
		for _, shift := range shifts {
			candidate := m.on(date, now.Location()).Add(shift)
			if !candidate.After(now) && candidate.Format(time.TimeOnly) == m.clock.Format(time.TimeOnly) {
				return candidate
			}
		}
	}
}

func (m Moment) on(date time.Time, zone *time.Location) time.Time {
	return time.Date(date.Year(), date.Month(), date.Day(), m.clock.Hour(), m.clock.Minute(), m.clock.Second(), 0, zone)
}

// String returns the moment as --at takes it.
func (m Moment) String() string {
	switch m.form {
	case relative:
		return FormatDuration(m.ago)
	case timeOfDay:
		return strings.TrimSuffix(m.clock.Format(time.TimeOnly), ":00")
	case localTime:
		return m.clock.Format(localLayout)
	case instant:
		return m.clock.Format(time.RFC3339)
	default:
		return "now"
	}
}

// NotKeptError means that a question is about a time that the agents no longer have.
type NotKeptError struct {
	// Asked is when the window would end, and Earliest the first time at which it can.
	Asked, Earliest time.Time
	Now             time.Time
	// IsYoung is set if the agents still have all that they ever counted.
	IsYoung bool
}

func (e *NotKeptError) Error() string {
	const layout = time.DateTime + " MST"
	back := max(e.Now.Sub(e.Earliest), 0).Truncate(time.Second)
	reach := fmt.Sprintf("this window can go back %s, to %s", FormatDuration(back), e.Earliest.Format(layout))
	if e.IsYoung {
		return fmt.Sprintf("%s is not kept, as the agents had not begun to count: %s. "+
			"For earlier times, run trailcount report on the logs", e.Asked.Format(layout), reach)
	}
	return fmt.Sprintf("%s is no longer kept: %s. "+
		"For earlier times, give the agents longer --windows, or run trailcount report on the logs",
		e.Asked.Format(layout), reach)
}
